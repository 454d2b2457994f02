package node_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/node"
	"github.com/shoal/shoal/node/internal/statefile"
)

// filled returns the config of a stopped cluster of one, in which "k" is "v".
func filled(t *testing.T, s *site, ip string) node.Config {
	c := s.config("a", ip)
	n := start(t, c)
	s.form(n)
	must(t, s.bucket(n).Put(t.Context(), "k", []byte("v")))
	wantWords(t, startError(t, s.moved(c, "127.0.1.99")), c.Dir, "in use")
	wantValue(t, s.bucket(n), "k", "v")
	must(t, n.Close())
	return c
}

func TestAWrongDataDirectoryIsRefusedAndLeftWhole(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		c, foreign := filled(t, s, "127.0.1.1"), filled(t, s, "127.0.1.2")
		renamed := c
		renamed.Name = "b"
		wantWords(t, startError(t, renamed), c.Dir, `"a"`, `"b"`)

		damage := func(path string) error { return os.WriteFile(path, []byte("{}\n00000000\n"), 0o600) }
		newer := func(path string) error { return statefile.Write(path, []byte(`{"format": 9, "id": []}`)) }
		swap := func(path string) error {
			b, err := os.ReadFile(filepath.Join(foreign.Dir, filepath.Base(path)))
			return errors.Join(err, os.WriteFile(path, b, 0o600))
		}
		for _, test := range []struct {
			file  string
			spoil func(path string) error
			words []string
		}{
			{"identity", damage, []string{"identity", "damaged"}},
			{"identity", os.Remove, []string{"identity"}},
			{"identity", newer, []string{"format 9", "upgrade"}},
			{"identity", swap, []string{"identity", "of cluster"}},
			{"config", damage, []string{"config", "damaged", "put back"}},
			{"config", os.Remove, []string{"config", "missing", "put back"}},
			{"config", newer, []string{"format 9", "upgrade"}},
			{"config", swap, []string{"config", "of cluster"}},
		} {
			path := filepath.Join(c.Dir, test.file)
			good, err := os.ReadFile(path)
			must(t, err)
			must(t, test.spoil(path))
			wantWords(t, startError(t, c), append(test.words, c.Dir)...)
			must(t, os.WriteFile(path, good, 0o600))
		}

		// These can be made again.
		for _, file := range []string{"trees", "store/unsure", "addresses", "store/epoch"} {
			must(t, damage(filepath.Join(c.Dir, file)))
		}
		n := start(t, c)
		time.Sleep(time.Minute)
		wantValue(t, s.bucket(n), "k", "v")
	})
}

func TestAMemberThatLostItsRecordsNeverSaysNotFound(t *testing.T) {
	for name, lose := range map[string]func(dir string) error{
		"the folder is gone": func(dir string) error { return os.RemoveAll(node.StoreDir(dir)) },
		"the folder is empty": func(dir string) error {
			return errors.Join(os.RemoveAll(node.StoreDir(dir)), os.Mkdir(node.StoreDir(dir), 0o700))
		},
		"only the identity is left": func(dir string) error {
			return errors.Join(os.RemoveAll(node.StoreDir(dir)), os.Remove(filepath.Join(dir, "config")), os.RemoveAll(filepath.Join(dir, "trees")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(t *testing.T, s *site) {
				c := s.config("a", "127.0.1.1")
				a, b := start(t, c), start(t, s.config("b", "127.0.1.2"))
				s.form(a, b)
				must(t, s.bucket(a).Put(t.Context(), "k", []byte("v"), client.All))
				must(t, a.Close())
				must(t, lose(c.Dir))

				s.network.Cut(s.network.Host("127.0.1.1"), s.network.Host("127.0.1.2"))
				a = start(t, c)
				s.form(a, b)
				time.Sleep(5 * time.Second) // a node that has just started holds requests back
				if v, err := s.bucket(a).Get(t.Context(), "k", client.One); string(v) != "v" && !errors.Is(err, client.ErrUnavailable) {
					t.Errorf("before the refill, the key is %q, %v", v, err)
				}
				s.network.Heal()
				time.Sleep(time.Minute)
				if item, err := a.Record("default", "k"); err != nil || item.Record.Empty() {
					t.Errorf("the record did not come back: %v", err)
				}
			})
		})
	}
}

func TestTreesSavedBeforeALossAreNotTrustedAfterAFailedStart(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		c := s.config("a", "127.0.1.1")
		a, b := start(t, c), start(t, s.config("b", "127.0.1.2"))
		s.form(a, b)
		must(t, s.bucket(a).Put(t.Context(), "k", []byte("v"), client.All))
		time.Sleep(2 * time.Second)
		must(t, errors.Join(a.Close(), os.RemoveAll(node.StoreDir(c.Dir))))
		squatter, err := c.Network.Listen(c.Listen)
		must(t, err)
		wantWords(t, startError(t, c), "in use")
		must(t, squatter.Close())

		a = start(t, c)
		time.Sleep(time.Minute)
		if item, err := a.Record("default", "k"); err != nil || item.Record.Empty() {
			t.Errorf("the record did not come back: %v", err)
		}
		// The first scrub also mends stale trees, if it beats the exchange, and counts a loss.
		if status, err := a.Status(); err != nil || status.Counters.DamageFound != 0 {
			t.Errorf("the stale trees were loaded: %v, %v", status, err)
		}
	})
}

func TestAClientKeepsToItsFirstCluster(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		first := start(t, s.config("a", "127.0.1.1"))
		s.form(first)
		b := s.bucket(first)
		must(t, errors.Join(b.Put(t.Context(), "k", []byte("v")), first.Close()))
		s.form(start(t, s.config("b", "127.0.1.1")))
		for range 3 {
			if _, err := b.Get(t.Context(), "k"); !errors.Is(err, client.ErrUnavailable) {
				t.Fatalf("with another cluster at its address, the client got %v", err)
			}
		}
	})
}

func TestAMemberAloneServesAgainAfterLosingItsRecords(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		c := filled(t, s, "127.0.1.1")
		must(t, os.RemoveAll(node.StoreDir(c.Dir)))
		b := s.bucket(start(t, c))
		time.Sleep(time.Minute)
		must(t, b.Put(t.Context(), "k", []byte("new")))
		wantValue(t, b, "k", "new")
	})
}
