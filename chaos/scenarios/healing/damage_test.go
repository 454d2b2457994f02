package healing

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/node"
	"github.com/shoal/shoal/store/storetest"
)

func TestAPowerCutOfEveryNodeLosesNoAcknowledgedWrite(t *testing.T) {
	run(t, 3, func(s *story) {
		each(s.all(), func(i int) { s.SlowDisk(i, time.Duration(1+4*i)*time.Millisecond) })
		var keys []string
		for _, level := range []client.Level{client.One, client.Quorum, client.All} {
			written := numbered(level.String(), 300)
			s.fill(0, written, level)
			// Crash takes time, in which the other disks would catch up.
			each(s.all(), func(i int) { s.Disk(i).PowerCut() })
			each(s.all(), s.Crash)
			each(s.all(), s.Restart)
			keys = append(keys, written...)
		}
		s.Converge()
		s.wantFilled(keys)
	})
}

// journalOf returns the first segment of node i's journal, and the offset of a text in it.
func (s *story) journalOf(i int, text string) (path string, offset int64) {
	for _, path := range s.Disk(i).Paths() {
		f, err := s.Disk(i).Files().Open(path)
		s.must(err)
		size, err := f.Size()
		s.must(err)
		data := make([]byte, size)
		_, err = f.ReadAt(data, 0)
		s.must(errors.Join(err, f.Close()))
		if at := bytes.Index(data, []byte(text)); at >= 0 {
			return path, int64(at)
		}
	}
	s.t.Fatalf("the journal of %s does not hold %q", s.Name(i), text)
	return "", 0
}

// editTable changes the Badger table of node i that holds a text.
func (s *story) editTable(i int, text string, edit func(data []byte, at int) []byte) {
	paths, err := filepath.Glob(filepath.Join(node.StoreDir(s.dirs[i]), "*", "*.sst"))
	s.must(err)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		s.must(err)
		if at := bytes.Index(data, []byte(text)); at >= 0 {
			s.must(os.WriteFile(path, edit(data, at), 0o600))
			return
		}
	}
	s.t.Fatalf("no table of %s holds %q", s.Name(i), text)
}

// Each harm costs node i the key, and leaves it running.
var harms = map[string]func(s *story, i int, key string){
	"record": func(s *story, i int, key string) { s.Corrupt(i, bucket, key) },
	"record gone": func(s *story, i int, key string) {
		item, err := s.Node(i).Record(bucket, key)
		s.must(err)
		s.Stop(i)
		s.must(storetest.Lose(node.StoreDir(s.dirs[i]), item.Key))
		s.Restart(i)
	},
	"table bit": func(s *story, i int, key string) {
		s.Stop(i)
		s.editTable(i, valueFor(key), func(data []byte, at int) []byte { data[at] ^= 1; return data })
		s.Restart(i)
	},
	"table cut short": func(s *story, i int, key string) {
		s.Stop(i)
		s.editTable(i, valueFor(key), func(data []byte, at int) []byte { return data[:at] })
		s.Restart(i)
	},
	"journal bit": func(s *story, i int, key string) {
		s.Crash(i)
		path, at := s.journalOf(i, valueFor(key))
		s.must(s.Disk(i).FlipBit(path, at, 0))
		s.Restart(i)
	},
	"journal cut short": func(s *story, i int, key string) {
		s.Crash(i)
		s.must(s.Disk(i).Truncate(s.journalOf(i, valueFor(key))))
		s.Restart(i)
	},
	"wipe": func(s *story, i int, _ string) { s.Wipe(i) },
}

// The victim and one other hold the key. While that other is away, a quorum of
// the victim and the third would say that there is no such key.
func TestDamageIsReportedCountsForNoReadAndIsMended(t *testing.T) {
	for name, harm := range harms {
		t.Run(name, func(t *testing.T) {
			run(t, 3, func(s *story) {
				const victim, good, stale = 0, 1, 2
				keys := numbered("k", 50)
				key := keys[len(keys)/2]
				s.Stop(stale)
				for _, key := range keys {
					s.put(good, key, valueFor(key))
				}
				s.Stop(good)
				harm(s, victim, key)
				s.Restart(stale)
				s.await("the victim to serve", func() bool { return s.Status(victim).Up })
				for range 2 { // the mark outlasts a crash
					s.wantGetRefused(victim, key, client.ErrUnavailable)
					s.wantGetRefused(stale, key, client.ErrUnavailable)
					for _, via := range []int{victim, stale} {
						if found, err := s.scan(via); !errors.Is(err, client.ErrUnavailable) {
							s.t.Fatalf("a scan through %s gave %d keys and %v", s.Name(via), len(found), err)
						}
					}
					s.wantLine(s.clusterStatus(stale).Notes, "n0 may have lost data")
					time.Sleep(30 * time.Second)
					s.Crash(victim)
					s.Restart(victim)
				}
				s.wantLine(s.logged(victim), "refilling")
				s.write(victim, "taken while unsure", "v", "")

				s.Restart(good)
				s.Converge()
				s.wantFilled(keys)
				s.wantEqual("damage on the others", len(s.logged(good, "refilling"))+len(s.logged(stale, "refilling")), 0)
				s.Stop(good)
				found, err := s.scan(victim)
				if s.must(err); !slices.Equal(found, append(keys, "taken while unsure")) {
					s.t.Errorf("once mended, a scan gives %q", found)
				}
			}, hintsOff)
		})
	}
}

func TestDamageIsMendedThoughNoOneReads(t *testing.T) {
	for name, harm := range harms {
		t.Run(name, func(t *testing.T) {
			run(t, 3, func(s *story) {
				keys := numbered("k", 20)
				for _, key := range keys {
					s.put(0, key, valueFor(key), client.All)
				}
				harm(s, 2, keys[10])
				s.await("the damage to be found", func() bool { return s.count(damageFound) > 0 })
				s.Converge()
				s.wantFilled(keys)
				s.wantLine(s.clusterStatus(0).Notes, "n2 found damaged or missing data and has mended it")
				s.wantQuietRepair()
			})
		})
	}
}

func TestAFullDiskAcknowledgesNothingAndRecoversUnaided(t *testing.T) {
	run(t, 3, func(s *story) {
		const full = 2
		before, during := numbered("before", 50), numbered("during", 50)
		s.fill(0, before, client.All)
		s.FillDisk(full)
		for range 2 {
			for _, via := range []int{0, full} {
				if err := s.via(via).Put(s.t.Context(), "all", []byte("v"), client.All); err == nil {
					s.t.Fatal("a full disk acknowledged a write")
				}
				s.fill(via, during)
			}
			s.wantEqual("keys on the full disk", int(s.Status(full).Keys), len(before))
			s.wantValues(s.read(full, before[0], client.All), valueFor(before[0]))
			s.wantLine(s.clusterStatus(0).Problems, "n2", "disk is nearly full")
			time.Sleep(time.Minute)
			s.Crash(full)
			s.Restart(full)
		}
		s.delete(full, before[0], client.All)
		s.FreeDisk(full)
		s.Converge()
		s.wantFilled(append(before[1:], during...))
		s.wantOnOwners(before[0])
		s.wantAtLeast("hints delivered", s.count(hintsDelivered), len(during))
		s.wantEqual("problems", len(s.clusterStatus(0).Problems), 0)
	})
}
