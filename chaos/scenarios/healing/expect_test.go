package healing

import (
	"errors"
	"slices"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

var (
	hintsStored      = (*wire.Counters).GetHintsStored
	hintsDelivered   = (*wire.Counters).GetHintsDelivered
	hintsDropped     = (*wire.Counters).GetHintsDropped
	exchanges        = (*wire.Counters).GetExchanges
	recordsExchanged = (*wire.Counters).GetRecordsExchanged
	readRepairs      = (*wire.Counters).GetReadRepairs
	recordsPurged    = (*wire.Counters).GetRecordsPurged
	damageFound      = (*wire.Counters).GetDamageFound
)

// sum adds up a figure over the running nodes.
func (s *story) sum(figure func(*wire.MemberStatus) int64) (total int) {
	for _, i := range s.all() {
		if s.Node(i) != nil {
			total += int(figure(s.Status(i)))
		}
	}
	return total
}

func (s *story) count(counter func(*wire.Counters) uint64) int {
	return s.sum(func(m *wire.MemberStatus) int64 { return int64(counter(m.Counters)) })
}

func (s *story) hintsHeld() int { return s.sum((*wire.MemberStatus).GetHints) }

// hintHolder returns one of the given nodes that holds a hint, once one does.
func (s *story) hintHolder(among []int) (holder int) {
	s.t.Helper()
	s.await("a hint to be stored", func() bool {
		at := slices.IndexFunc(among, func(i int) bool { return s.Status(i).Hints > 0 })
		holder = among[max(at, 0)]
		return at >= 0
	})
	return holder
}

func (s *story) wantEqual(what string, got, want int) {
	s.t.Helper()
	if got != want {
		s.t.Fatalf("%s: %d, want %d", what, got, want)
	}
}

func (s *story) wantAtLeast(what string, got, least int) {
	s.t.Helper()
	if got < least {
		s.t.Fatalf("%s: %d, want at least %d", what, got, least)
	}
}

func (s *story) wantAtMost(what string, got, most int) {
	s.t.Helper()
	if got > most {
		s.t.Fatalf("%s: %d, want at most %d", what, got, most)
	}
}

// wantRefused expects a failure of a class, and one that changed nothing.
func (s *story) wantRefused(err, class error) {
	s.t.Helper()
	if !errors.Is(err, class) || errors.Is(err, client.ErrIndeterminate) {
		s.t.Fatalf("got the error %v, want %q", err, class)
	}
}

func (s *story) wantGetRefused(via int, key string, class error, options ...client.ReadOption) {
	s.t.Helper()
	_, err := s.via(via).Get(s.t.Context(), key, options...)
	s.wantRefused(err, class)
}

// wantLine expects one of the lines to hold all the phrases.
func (s *story) wantLine(lines []string, phrases ...string) {
	s.t.Helper()
	if len(matching(lines, phrases...)) == 0 {
		s.t.Fatalf("none of %q says %q", lines, phrases)
	}
}

func (s *story) wantValues(e client.Entry, want ...string) {
	s.t.Helper()
	if got := texts(e.Values); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		s.t.Fatalf("%q reads as %.40q, want %.40q", e.Key, got, want)
	}
}

// wantHeld looks at one node's own copy, and repairs nothing.
func (s *story) wantHeld(i int, key string, want ...string) {
	s.t.Helper()
	if held := s.Replica(i, bucket, key); !slices.Equal(texts(held.Values), slices.Sorted(slices.Values(want))) {
		s.t.Fatalf("for %q, %s holds %v, want %.40q", key, s.Name(i), held, want)
	}
}

func (s *story) wantOnOwners(key string, want ...string) {
	s.t.Helper()
	for _, i := range s.Owners(bucket, key) {
		s.wantHeld(i, key, want...)
	}
}

// wantFilled expects every owner to hold what fill wrote.
func (s *story) wantFilled(keys []string) {
	s.t.Helper()
	for _, key := range keys {
		s.wantOnOwners(key, valueFor(key))
	}
}

// wantNothingLeft expects no trace of any key: no record, count or hint.
func (s *story) wantNothingLeft() {
	s.t.Helper()
	s.wantEqual("keys with a record", len(s.Replicas(bucket)), 0)
	for _, i := range s.all() {
		if m := s.Status(i); m.Keys != 0 || m.Tombstones != 0 || m.Hints != 0 || m.Counting {
			s.t.Fatalf("%s is not empty: %v", m.Name, m)
		}
	}
}

// repair runs a whole repair, and returns its totals.
func (s *story) repair() (total *wire.RepairProgress) {
	s.t.Helper()
	s.must(s.Client(0).Repair(s.t.Context(), func(p *wire.RepairProgress) { total = p }))
	return total
}

// wantQuietRepair expects every exchange of a repair to end at the roots. One
// that goes deeper fetches a tree's leaves, of 4 KiB.
func (s *story) wantQuietRepair() {
	s.t.Helper()
	const rootsBytes = 160
	if p := s.repair(); p.RecordsExchanged > 0 || p.HintsDelivered > 0 || p.ExchangeBytes > uint64(p.Steps)*rootsBytes {
		s.t.Fatalf("a repair found differences: %v", p)
	}
}

func (s *story) clusterStatus(via int) *wire.ClusterStatus {
	s.t.Helper()
	status, err := s.Client(via).Status(s.t.Context())
	s.must(err)
	return status
}
