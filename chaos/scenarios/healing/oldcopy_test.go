package healing

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/node"
)

const restored = 2

// journalInDir puts one node's journal on the real disk, so that a copy of its
// data directory is a whole one.
func journalInDir(i int, config *node.Config) {
	if i == restored {
		config.Files = nil
	}
}

// putBackAnOldCopy leaves a node stopped, with a copy of dir that holds a key
// which the cluster has since deleted and forgotten, and lacks one written since.
func (s *story) putBackAnOldCopy(dir string) {
	backup := filepath.Join(s.t.TempDir(), "backup")
	s.put(0, "deleted", "v", client.All)
	s.put(0, "kept", "v", client.All)
	s.Stop(restored)
	s.must(os.CopyFS(backup, os.DirFS(dir)))
	s.Restart(restored)
	s.delete(0, "deleted")
	s.put(0, "newer", "v")
	s.Reclaim()
	s.wantEqual("keys after the purge", len(s.Replicas(bucket)), 2)
	s.Stop(restored)
	s.must(os.RemoveAll(dir))
	s.must(os.Rename(backup, dir))
}

func TestAnOldCopyServesNothingAndSaysHowToRejoin(t *testing.T) {
	run(t, 3, func(s *story) {
		s.putBackAnOldCopy(s.dirs[restored])
		s.Restart(restored)
		for range 3 {
			s.wantGetRefused(restored, "deleted", client.ErrNotFound, client.One)
			s.wantGetRefused(0, "kept", client.ErrUnavailable, client.All)
			s.wantValues(s.read(restored, "newer", client.One), "v")
			s.put(restored, "meanwhile", "v")
			time.Sleep(time.Minute)
		}
		s.wantHeld(restored, "deleted", "v")
		s.wantHeld(restored, "meanwhile")
		s.wantHeld(0, "deleted")
		s.wantHeld(1, "deleted")
		advice := []string{"old copy", `remove the folder`, "store"}
		s.wantLine(s.clusterStatus(0).Problems, append(advice, "n2")...)
		s.wantLine(s.logged(restored), advice...)

		s.Stop(restored)
		s.must(os.RemoveAll(filepath.Join(s.dirs[restored], "store")))
		s.Restart(restored)
		s.Reclaim()
		s.wantOnOwners("deleted")
		for _, key := range []string{"kept", "newer", "meanwhile"} {
			s.wantOnOwners(key, "v")
			s.wantValues(s.read(restored, key, client.All), "v")
		}
		s.wantEqual("problems", len(s.clusterStatus(0).Problems), 0)
	}, journalInDir)
}

func TestAnOldCopyThatWasFoundOutStaysOutAfterARestart(t *testing.T) {
	run(t, 3, func(s *story) {
		s.putBackAnOldCopy(s.dirs[restored])
		s.Restart(restored)
		s.await("the node to find out", func() bool { return !s.Status(restored).Up })
		s.Partition([]int{restored})
		s.Restart(restored)
		s.wantGetRefused(restored, "deleted", client.ErrUnavailable, client.One)
	}, journalInDir)
}

func TestAnOldCopyThatStartsCutOffBringsNothingBack(t *testing.T) {
	run(t, 3, func(s *story) {
		s.putBackAnOldCopy(s.dirs[restored])
		s.Partition([]int{restored})
		s.Restart(restored)
		// It cannot know yet. The hints of this write carry the deleted value too.
		s.write(restored, "deleted", "sibling", "", client.One)
		s.await("its hints", func() bool { return s.Status(restored).Hints == 2 })
		s.Heal()
		s.await("the node to find out", func() bool { return !s.Status(restored).Up })
		time.Sleep(time.Minute)
		s.wantHeld(0, "deleted")
		s.wantHeld(1, "deleted")
		s.wantHeld(restored, "deleted", "v", "sibling")
	}, journalInDir)
}

func TestAnOldCopyOfTheStoreFolderAloneBringsNothingBack(t *testing.T) {
	for name, crashed := range map[string]bool{"after a clean stop": false, "after a crash": true} {
		t.Run(name, func(t *testing.T) {
			run(t, 3, func(s *story) {
				s.putBackAnOldCopy(node.StoreDir(s.dirs[restored]))
				if crashed { // only a clean stop saves the trees
					s.must(os.Remove(filepath.Join(s.dirs[restored], "trees")))
				}
				s.Restart(restored)
				time.Sleep(time.Minute)
				s.wantHeld(0, "deleted")
				s.wantHeld(1, "deleted")
				s.wantGetRefused(restored, "deleted", client.ErrNotFound)
			}, journalInDir)
		})
	}
}
