package node_test

import (
	"archive/zip"
	"cmp"
	"flag"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/store/journal"
)

// Each testdata/stored*.zip has the data directories of two members, which every
// later release must open. Never make one anew; when a format changes, add another:
//
//	go test ./node -run TestToday -store-as testdata/stored2.zip
var storeAs = flag.String("store-as", "", "a new `file` in which to keep what TestTodaysDataOpens writes")

var storedExpiry = time.Date(2090, 1, 1, 0, 0, 0, 0, time.UTC)

// pair describes the members a and b, with their data under dir.
func (s *site) pair(dir string) (a, b node.Config) {
	a, b = s.config("a", "127.0.1.1"), s.config("b", "127.0.1.2")
	a.Dir, b.Dir = filepath.Join(dir, "a"), filepath.Join(dir, "b")
	a.RepairInterval, b.RepairInterval = -1, -1 // so that only the hint can bring b what it missed
	return a, b
}

// A crampedDisk has so little room, once cramped, that a store leaves its changes in the journal.
type crampedDisk struct {
	journal.OS
	cramped chan struct{}
}

func (d crampedDisk) Free(string) (int64, error) {
	select {
	case <-d.cramped:
		return store.HaltMarkBytes / 2, nil
	default:
		return 1 << 40, nil
	}
}

// writeStored leaves the records of a in Badger, and those of b in its journal.
func (s *site) writeStored(dir string) {
	t, ctx := s.t, s.t.Context()
	configA, configB := s.pair(dir)
	disk := crampedDisk{cramped: make(chan struct{})}
	configB.Files = disk
	a, b := start(t, configA), start(t, configB)
	s.form(a, b)
	c := s.dial(a.Addr(), client.Prefer("a"))
	must(t, c.CreateBucket(ctx, "sessions", client.BucketConfig{N: 2, TTL: time.Hour, Newest: true, MaxBytes: 1 << 20}))
	keys := c.Bucket(wire.DefaultBucket).With(client.All)
	must(t, keys.Put(ctx, "plain", []byte("value"), client.ContentType("text/plain"), client.ExpiresAt(storedExpiry)))
	must(t, keys.Put(ctx, "large\xff", []byte(strings.Repeat("0123456789", 2000))))
	must(t, keys.Put(ctx, "deleted", []byte("gone")))
	must(t, keys.Delete(ctx, "deleted"))
	must(t, errorOf(keys.Write(ctx, "cart", []byte("tea"), "")))
	cart, err := keys.Write(ctx, "cart", []byte("milk"), "")
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "version"), []byte(cart.Version), 0o600))
	must(t, errorOf(keys.Incr(ctx, "hits", 50)))
	must(t, errorOf(s.bucket(b).Incr(ctx, "hits", -8, client.All)))
	must(t, c.Bucket("sessions").Put(ctx, "plain", []byte("other bucket"), client.TTL(0), client.All))
	close(disk.cramped)
	must(t, b.Close())
	must(t, keys.Put(ctx, "hinted", []byte("late"), client.One))
	time.Sleep(10 * time.Second)
	must(t, a.Close())
}

func (s *site) checkStored(dir string) {
	t, ctx := s.t, s.t.Context()
	configA, configB := s.pair(dir)
	// Each member is read alone, so that neither can make up for the other.
	alone := func(config node.Config, keys, hints int64) *node.Node {
		n := start(t, config)
		c := s.dial(n.Addr(), client.Prefer(config.Name))
		b := c.Bucket(wire.DefaultBucket).With(client.One)
		wantValue(t, b, "large\xff", strings.Repeat("0123456789", 2000))
		wantValue(t, b, "hits", "42")
		wantValue(t, c.Bucket("sessions").With(client.One), "plain", "other bucket")
		wantWords(t, errorOf(b.Get(ctx, "deleted")), "not found")
		if e, err := b.Read(ctx, "cart"); err != nil || !slices.Equal(sortedTexts(e.Values), []string{"milk", "tea"}) {
			t.Errorf("the cart on %s is %q, %v", config.Name, e.Values, err)
		}
		item, err := n.Record(wire.DefaultBucket, "plain")
		must(t, err)
		if v := item.Record.Versions; len(v) != 1 || string(v[0].Value) != "value" || v[0].ContentType != "text/plain" || int64(v[0].Expires) != storedExpiry.UnixMilli() {
			t.Errorf("the plain key on %s is %v", config.Name, v)
		}
		cluster, err := c.Status(ctx)
		must(t, err)
		buckets := cluster.Buckets
		if b := buckets[len(buckets)-1]; len(buckets) != 2 || b.N != 2 || b.TtlMs != time.Hour.Milliseconds() || !b.Newest || b.MaxBytes != 1<<20 {
			t.Errorf("the buckets on %s are %v", config.Name, buckets)
		}
		time.Sleep(5 * time.Second) // for the count
		if status, err := n.Status(); err != nil || status.Keys != keys || status.Tombstones != 1 || status.Hints != hints || status.Counters.DamageFound > 0 {
			t.Errorf("%s reports %v, %v", config.Name, status, err)
		}
		return n
	}
	must(t, alone(configB, 5, 0).Close())
	a, b := alone(configA, 6, 1), start(t, configB)

	time.Sleep(10 * time.Second)
	if item, err := b.Record(wire.DefaultBucket, "hinted"); err != nil || item.Record.Values() != 1 {
		t.Errorf("the hint was not delivered: %v, %v", item, err)
	}
	keys := s.bucket(a).With(client.All)
	version, err := os.ReadFile(filepath.Join(dir, "version"))
	must(t, err)
	must(t, errorOf(keys.Write(ctx, "cart", []byte("both"), client.Version(version))))
	wantValue(t, keys, "cart", "both")
	must(t, errorOf(keys.Incr(ctx, "hits", 1)))
	wantValue(t, keys, "hits", "43")
}

func sortedTexts(values [][]byte) (texts []string) {
	for _, v := range values {
		texts = append(texts, string(v))
	}
	slices.Sort(texts)
	return texts
}

func TestTodaysDataOpens(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		dir := t.TempDir()
		s.writeStored(dir)
		if *storeAs != "" {
			file, err := os.OpenFile(*storeAs, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
			must(t, err)
			archive := zip.NewWriter(file)
			must(t, cmp.Or(archive.AddFS(os.DirFS(dir)), archive.Close(), file.Close()))
		}
		s.checkStored(dir)
	})
}

func unzip(t *testing.T, name string) (dir string) {
	archive, err := zip.OpenReader(name)
	must(t, err)
	defer archive.Close()
	dir = t.TempDir()
	must(t, os.CopyFS(dir, archive))
	return dir
}

const firstStored = "testdata/stored1.zip"

func TestTheDataOfEveryEarlierReleaseOpens(t *testing.T) {
	names, err := filepath.Glob("testdata/stored*.zip")
	if !slices.Contains(names, firstStored) {
		t.Fatalf("found only %q: %v", names, err)
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(t *testing.T, s *site) { s.checkStored(unzip(t, name)) })
		})
	}
}

// The input gets a right checksum, which a fuzzer would never find.
func FuzzANodeStartsOrRefusesWithAnyStateFile(f *testing.F) {
	files := []string{"identity", "config", "addresses", "vote", "trees", "store/epoch", "store/unsure", "store/counter-actor", "store/FORMAT"}
	archive, err := zip.OpenReader(firstStored)
	if err != nil {
		f.Fatal(err)
	}
	defer archive.Close()
	const trailer = "\n%08x\n"
	for i, name := range files {
		content, _ := fs.ReadFile(archive, "a/"+name) // some are usually absent
		if name != "store/FORMAT" {
			content = content[:max(len(content)-len(fmt.Sprintf(trailer, 0)), 0)]
		}
		f.Add(uint8(i), content)
	}
	f.Fuzz(func(t *testing.T, which uint8, content []byte) {
		onSite(t, func(t *testing.T, s *site) {
			name := files[int(which)%len(files)]
			if name != "store/FORMAT" {
				content = fmt.Appendf(slices.Clip(content), trailer, crc32.Checksum(content, crc32.MakeTable(crc32.Castagnoli)))
			}
			config, _ := s.pair(unzip(t, firstStored))
			must(t, os.WriteFile(filepath.Join(config.Dir, name), content, 0o600))
			n, err := node.Start(t.Context(), config)
			if err != nil {
				wantWords(t, err, config.Dir)
				return
			}
			_, _ = s.bucket(n).Incr(within(t, time.Second), "hits", 1, client.One)
			_, _ = n.Status()
			must(t, n.Close())
		})
	})
}
