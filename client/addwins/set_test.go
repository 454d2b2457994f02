package addwins_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client/addwins"
)

type fataler interface{ Fatal(...any) }

func encode[T any](t fataler, v T) []byte {
	encoded, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

// reread returns s as the next reader of its key gets it.
func reread[T any](t fataler, s T) (out T) {
	if err := json.Unmarshal(encode(t, s), &out); err != nil {
		t.Fatal(err)
	}
	return out
}

// An event is an add or a removal, with everything that came before it.
type event struct {
	item int
	add  bool
	seen history
}

type history map[*event]bool

// items is the definition: an item is present if no removal has seen some add of it.
func (h history) items() (items []int) {
	events := slices.Collect(maps.Keys(h))
	for _, e := range events {
		if e.add && !slices.ContainsFunc(events, func(r *event) bool { return !r.add && r.item == e.item && r.seen[e] }) {
			items = append(items, e.item)
		}
	}
	slices.Sort(items)
	return slices.Compact(items)
}

// Any state may be changed or merged again, as stale reads, retries and siblings do.
func TestASetAgreesWithItsWholeHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sets, histories := []addwins.Set[int]{{}}, []history{{}}
		pick := func(label string) int { return len(sets) - 1 - rapid.IntRange(0, len(sets)-1).Draw(t, label) }
		for range rapid.IntRange(1, 60).Draw(t, "steps") {
			i := pick("from")
			s, h := reread(t, sets[i]), maps.Clone(histories[i])
			switch op, item := rapid.SampledFrom([]string{"add", "remove", "merge"}).Draw(t, "op"), rapid.IntRange(0, 2).Draw(t, "item"); op {
			case "add":
				s.Add(item)
				h[&event{item, true, histories[i]}] = true
			case "remove":
				s.Remove(item)
				h[&event{item, false, histories[i]}] = true
			case "merge":
				j := pick("with")
				s = s.Merge(sets[j])
				maps.Copy(h, histories[j])
			}
			want := h.items()
			if got := s.Items(); !slices.Equal(got, want) || s.Len() != len(want) || s.Has(1) != slices.Contains(want, 1) {
				t.Fatalf("the set has %v, want %v", got, want)
			}
			sets, histories = append(sets, s), append(histories, h)
		}
	})
}

func TestMergeIsLawful(t *testing.T) {
	random, sets := rand.New(rand.NewPCG(1, 2)), []addwins.Set[int]{{}}
	for range 14 {
		s := sets[random.IntN(len(sets))].Merge(sets[random.IntN(len(sets))])
		s.Add(random.IntN(3))
		s.Remove(random.IntN(3))
		sets = append(sets, s)
	}
	chaos.CheckMerge(t, addwins.Set[int].Merge, sets...)
}

func TestARemovalIsRememberedForExactlyMemoryRemovals(t *testing.T) {
	var stale addwins.Set[string]
	stale.Add("tea", "kept")
	s := stale.Clone()
	s.Remove("tea")
	churn := func(count int) {
		for range count {
			s.Add("passing")
			s.Remove("passing")
		}
		s = reread(t, s)
	}
	churn(addwins.Memory - 1)
	if got := s.Merge(stale).Items(); !slices.Equal(got, []string{"kept"}) {
		t.Errorf("within the memory, the merge has %q", got)
	}
	churn(1)
	if got := s.Merge(stale).Items(); !slices.Equal(got, []string{"kept", "tea"}) {
		t.Errorf("past the memory, the merge has %q", got)
	}
	churn(20 * addwins.Memory)
	if size := len(encode(t, s)); size > 12*addwins.Memory+100 {
		t.Errorf("a set of one item takes %d bytes", size)
	}
}

func TestWhatIsNotASetIsRefused(t *testing.T) {
	for _, text := range []string{
		`["tea"]`, `{"tea":true}`, `{"items":["tea"]}`, `{"items":["tea"],"tags":["AAAA"]}`, `{"items":["tea"],"tags":[""]}`,
		`{"retired":"AQ=="}`, `{"retired":"AAAAAAAAAAAB"}`,
	} {
		if err := json.Unmarshal([]byte(text), new(addwins.Set[string])); err == nil || !strings.Contains(err.Error(), "not a set") {
			t.Errorf("%s gave %v", text, err)
		}
	}
	var s addwins.Set[string]
	s.Add("\xff")
	if _, err := json.Marshal(s); err == nil {
		t.Error("an item that JSON would change was encoded")
	}
}

func FuzzUnmarshal(f *testing.F) {
	var s addwins.Set[string]
	s.Add("tea", "milk", "tea")
	f.Add(encode(f, s))
	f.Add([]byte("null"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var s addwins.Set[string]
		if json.Unmarshal(data, &s) != nil {
			return
		}
		if once, twice := encode(t, s), encode(t, reread(t, s)); string(once) != string(twice) {
			t.Errorf("%s was read back as %s", once, twice)
		}
	})
}

func Example() {
	var phone addwins.Set[string]
	phone.Add("tea", "milk")
	laptop := phone.Clone()

	phone.Remove("tea", "milk")
	laptop.Add("milk", "eggs") // the phone has not seen this add of milk

	fmt.Println(phone.Merge(laptop).Items())
	// Output: [eggs milk]
}
