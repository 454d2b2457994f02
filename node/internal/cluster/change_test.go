package cluster

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/ring"
)

func apply(t *testing.T, c *Config, changes ...Change) *Config {
	t.Helper()
	for _, change := range changes {
		var err error
		if c, err = c.Apply("", change); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

func blank(name string) Member { return Member{ID: ring.ID(name[0]), Name: name, Weight: 1} }

func exit(how Exit, ids ...ring.ID) Removal {
	r := Removal{Exits: map[ring.ID]Exit{}}
	for _, id := range ids {
		r.Exits[id] = how
	}
	return r
}

func drawChange(t *rapid.T, c *Config) (Change, string) {
	m := rapid.SampledFrom(c.Members).Draw(t, "member")
	fresh := Member{ID: ring.ID(1000 + c.Version), Name: fmt.Sprint("m", c.Version), Weight: 1}
	kind := rapid.SampledFrom([]string{"admit", "place", "place", "finish", "finish", "leave", "lose", "replace", "overrule", "depart", "create", "drop"}).Draw(t, "change")
	removal := exit(Lost, m.ID)
	removal.Force = true
	switch kind {
	case "admit":
		return Admit(fresh), kind
	case "place":
		return Place(m.ID, rapid.SampledFrom([]string{"", "x"}).Draw(t, "zone"), rapid.IntRange(1, 2).Draw(t, "weight")), kind
	case "finish":
		return Finish(c.Since), kind
	case "leave":
		removal = exit(Leaving, m.ID)
	case "replace":
		fresh.Name, removal.Heir = m.Name, &fresh
	case "overrule":
		removal.Overrule = true
	case "depart":
		return Depart(m.ID), kind
	case "create":
		return CreateBucket(&wire.Bucket{Name: fmt.Sprint("b", c.Version%3), N: uint32(rapid.IntRange(1, 3).Draw(t, "n"))}, false), kind
	case "drop":
		return DropBucket(rapid.SampledFrom(c.Buckets).Draw(t, "bucket").ID), kind
	}
	return removal.Change, kind
}

// Data is only ever known to be on the settled owners, so those may change only
// by a finish, and whatever changes who owns what must close the gate.
func TestEveryChangeKeepsTheDataOwned(t *testing.T) {
	three := newConfig(t, 3, "a", "b", "c")
	rapid.Check(t, func(t *rapid.T) {
		c, usedIDs := three, map[uint32]bool{1: true}
		for range 12 {
			change, kind := drawChange(t, c)
			next, err := c.Apply("request", change)
			if err != nil {
				continue
			}
			if next.Version != c.Version+1 || (next.Generation != c.Generation) != (kind == "overrule") {
				t.Fatalf("%s led from version %d to %d, of generation %s", kind, c.Version, next.Version, next.Generation)
			}
			for _, b := range next.Buckets {
				was, is := c.layout.Buckets[b.ID], b.placement
				if was == nil && usedIDs[b.ID] {
					t.Fatalf("the bucket id %d came back", b.ID)
				} else if usedIDs[b.ID] = true; was == nil {
					continue
				}
				if want := map[bool]*ring.Table{false: was.Settled, true: was.Next}[kind == "finish"]; !reflect.DeepEqual(is.Settled, want) {
					t.Fatalf("%s changed the settled owners of %s", kind, b.Name)
				}
				for p := range ring.Partition(ring.Partitions) {
					if len(is.Owners(p)) == 0 || slices.ContainsFunc(is.Owners(p), func(id ring.ID) bool { return !slices.Contains(next.layout.StandIns, id) }) {
						t.Fatalf("after %s, partition %d has the owners %v among %v", kind, p, is.Owners(p), next.Members)
					}
					if (!slices.Equal(was.Owners(p), is.Owners(p)) || was.Changes(p) != is.Changes(p)) && next.Gate(c.Version) == nil {
						t.Fatalf("%s changed the owners of partition %d, and the gate stayed open", kind, p)
					}
				}
			}
			for _, m := range c.Members {
				if m.Exit == Lost && next.Serves(m.ID) {
					t.Fatalf("%s brought back the lost member %s", kind, m.Name)
				}
			}
			c = next
		}
	})
}

func TestRemovingAJoinerUndoesItsChange(t *testing.T) {
	old := newConfig(t, 3, "a", "b", "c", "e")
	joint := apply(t, old, Admit(blank("d")), Place('d', "", 1))
	if !joint.Joint() || slices.Contains(joint.Voters(), 'd') {
		t.Fatalf("with a joiner, the voters are %v", joint.Voters())
	}
	undone := apply(t, joint, exit(Lost, 'd').Change)
	if undone.Joint() || !reflect.DeepEqual(undone.Tables, old.Tables) || len(undone.Members) != 4 || undone.Gate(joint.Version) == nil {
		t.Errorf("the undone config is %s", undone.Encode())
	}
}

func TestAnHeirTakesJustItsForebearsPlaces(t *testing.T) {
	old, removal := newConfig(t, 3, "a", "b", "c", "d", "e"), exit(Lost, 'c')
	removal.Heir = &Member{ID: 'z', Name: "c", Weight: 1}
	placement := apply(t, old, removal.Change).Layout().Placements[0]
	moved := 0
	for p := range ring.Partition(ring.Partitions) {
		for _, id := range placement.Next.Owners(p) {
			if !placement.Settled.Owns(id, p) {
				moved++
			}
		}
	}
	if least := old.Tables[0].Load('c'); moved > least*11/10 {
		t.Errorf("%d replicas move, for the %d that were lost", moved, least)
	}
}

func TestARemovalThatMayLoseDataNeedsForce(t *testing.T) {
	five := newConfig(t, 3, "a", "b", "c", "d", "e")
	single := apply(t, five, CreateBucket(&wire.Bucket{Name: "once", N: 1}, false))
	for _, c := range []struct {
		config  *Config
		removal Removal
		words   string
	}{
		{five, exit(Lost, 'a'), ""},
		{five, exit(Leaving, 'a', 'b', 'c'), ""},
		{single, exit(Leaving, 'a'), ""},
		{five, exit(Lost, 'a', 'b'), "of default lose a majority"},
		{apply(t, five, exit(Lost, 'a').Change), exit(Lost, 'b'), "of default lose a majority"},
		{single, exit(Lost, 'a'), "of once lose all their owners"},
	} {
		_, err := c.config.Apply("", c.removal.Change)
		if (err == nil) != (c.words == "") || err != nil && !strings.Contains(err.Error(), c.words) {
			t.Errorf("removing %v gave %v, want %q", c.removal.Exits, err, c.words)
		}
		c.removal.Force = true
		apply(t, c.config, c.removal.Change)
	}
}

func TestBucketChangesAreChecked(t *testing.T) {
	create := func(name string, n uint32, ttlMs int64, mayExist bool) Change {
		return CreateBucket(&wire.Bucket{Name: name, N: n, TtlMs: ttlMs}, mayExist)
	}
	joint := apply(t, newConfig(t, 3, "a"), create("b", 0, 5, false), Admit(blank("b")), Place('b', "", 1))
	for words, change := range map[string]Change{
		"already exists":       create("b", 3, 5, false),
		"a TTL of 5ms":         create("b", 3, 6, true),
		ErrUnchanged.Error():   create("b", 3, 5, true),
		"members join or":      create("c", 2, 0, false),
		"from 1 to 7":          create("c", 8, 0, false),
		"bucket name":          create("a/b", 3, 0, false),
		"TTL of -1":            SetBucket(&wire.SetBucketRequest{Name: "b", TtlMs: new(int64(-1))}),
		"no bucket":            SetBucket(&wire.SetBucketRequest{Name: "c"}),
		"cannot be dropped":    DropBucket(1),
		"shoal node replace b": Admit(Member{ID: 9, Name: "b", Weight: 1}),
	} {
		if _, err := joint.Apply("", change); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("want %q, got %v", words, err)
		}
	}
	if _, err := joint.Apply("", Depart('a')); !errors.Is(err, ErrUnchanged) {
		t.Errorf("an owner departed: %v", err)
	}
}
