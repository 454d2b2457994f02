package admin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shoal/shoal/client/wire"
)

// A verdict is a status whose conclusions are being filled in.
type verdict struct{ *wire.ClusterStatus }

func (s verdict) problem(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(s.Problems, text) {
		s.Problems = append(s.Problems, text)
	}
}

func (s verdict) note(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

// judge fills in the conclusions of a status from its members' reports.
func judge(status *wire.ClusterStatus) {
	s, up := verdict{status}, map[string]bool{}
	for _, m := range s.Members {
		up[m.Name], s.Epoch = m.Up, max(s.Epoch, m.Epoch)
		s.Changing = s.Changing || m.State != wire.MemberStatus_ACTIVE || m.Up && (m.Misplaced || m.ConfigVersion != s.ConfigVersion || m.FormerPartitions > 0 && !m.Counting)
	}
	s.AllUp = true
	for _, m := range s.Members {
		if m.State == wire.MemberStatus_LOST {
			s.note("%s is lost, and the others are taking over its keys", m.Name)
			continue
		}
		if !m.Up || m.Epoch < s.Epoch || !m.Swept || m.UnsurePartitions > 0 || s.Changing && !m.Settled {
			s.EpochHeldBy = append(s.EpochHeldBy, m.Name)
		}
		if m.Up {
			s.judgeHealth(m, up)
			s.judgeChange(m)
			s.judgeLoad(m)
			continue
		}
		s.AllUp = false
		s.problem("%s is down, and no tombstone is reclaimed until it is back: %s", m.Name, m.Error)
		if s.Changing {
			s.problem(`the change of layout may wait for %s; if it is gone for good, run "shoal node remove %s"`, m.Name, m.Name)
		}
	}
	s.judgeShape()
	s.judgeQuotas()
	s.judgeKeys()
}

func (s verdict) judgeHealth(m *wire.MemberStatus, up map[string]bool) {
	cutOff := slices.DeleteFunc(slices.Clone(m.Unreachable), func(other string) bool { return !up[other] })
	if len(cutOff) > 0 {
		s.AllUp = false
		s.problem("%s has no contact with %s; if that lasts, check the network between them", m.Name, strings.Join(cutOff, ", "))
	}
	for _, p := range m.Problems {
		s.problem("%s: %s", m.Name, p)
	}
	if m.UnsurePartitions > 0 {
		s.note("%s may have lost data in %d partitions, and is refilling them from the other owners", m.Name, m.UnsurePartitions)
	} else if m.Counters.GetDamageFound() > 0 {
		s.note("%s found damaged or missing data and has mended it; its log says more, and its disk may be failing", m.Name)
	}
	if m.Hints > 0 {
		s.note("%s holds %d hints, which it delivers as their owners answer", m.Name, m.Hints)
	}
}

func (s verdict) judgeChange(m *wire.MemberStatus) {
	switch {
	case m.State == wire.MemberStatus_JOINING && m.FillPartitions == 0:
		s.note("%s is joining, and is about to take its share", m.Name)
	case m.State == wire.MemberStatus_JOINING:
		s.note("%s is joining, and has filled %d of %d partitions", m.Name, m.FilledPartitions, m.FillPartitions)
	case m.State == wire.MemberStatus_LEAVING:
		s.note("%s is leaving, and stops by itself once the others have its keys", m.Name)
	case m.FilledPartitions < m.FillPartitions:
		s.note("%s has filled %d of %d partitions whose owners are changing", m.Name, m.FilledPartitions, m.FillPartitions)
	case m.FormerPartitions > 0 && !m.Counting:
		s.note("%s is handing over %d partitions that it no longer owns", m.Name, m.FormerPartitions)
	}
	for _, c := range m.Candidates {
		s.problem(`a blank node at %s has the name of the member %s; to put it in that one's place, run "shoal node replace %s"`, c.Address, c.Name, c.Name)
	}
}

// unevenLoad is how many times as much as another a member may hold, for its
// weight, before unequal zones are worth a word.
const unevenLoad = 1.15

// judgeShape warns of a cluster that is too small, or whose zones do not suit it.
func (s verdict) judgeShape() {
	members, weights, loads := 0, map[string]uint32{}, []float64{}
	for _, m := range s.Members {
		if m.State == wire.MemberStatus_ACTIVE || m.State == wire.MemberStatus_JOINING {
			members++
		}
		if m.Share > 0 {
			weights[cmp.Or(m.Zone, "(none)")] += m.Weight
			loads = append(loads, m.Share/float64(m.Weight))
		}
	}
	for _, b := range s.Buckets {
		if int(b.N) > members {
			s.note("bucket %s asks for %d replicas, but a cluster of %d keeps only that many", b.Name, b.N, members)
		}
	}
	if len(weights) < 2 {
		return
	}
	var zones []string
	for _, zone := range slices.Sorted(maps.Keys(weights)) {
		zones = append(zones, fmt.Sprintf("%s has %d", zone, weights[zone]))
	}
	if sizes := slices.Sorted(maps.Values(weights)); sizes[0] != sizes[len(sizes)-1] && slices.Max(loads) > unevenLoad*slices.Min(loads) {
		s.note("the zones are unequal in weight (%s), so the members of the small ones hold more than their share", strings.Join(zones, ", "))
	}
	if len(weights) == 2 {
		s.note("with two zones, losing one of them leaves some keys with no quorum; three avoid that")
	}
}

// judgeKeys tells whether a step in the rotation of the key has reached every member.
func (s verdict) judgeKeys() {
	holders := map[string][]string{}
	for _, m := range s.Members {
		if len(m.KeyIds) > 0 {
			keys := "key " + strings.Join(m.KeyIds, " is in use and key ") + " is accepted"
			if len(m.KeyIds) == 1 {
				keys = "only " + keys
			}
			holders[keys] = append(holders[keys], m.Name)
		}
	}
	var groups []string
	for _, keys := range slices.Sorted(maps.Keys(holders)) {
		groups = append(groups, fmt.Sprintf("on %s, %s", strings.Join(holders[keys], ", "), keys))
	}
	if len(groups) > 1 {
		s.problem("the members' key files differ (%s); restart each with the newest before the next step of the rotation", strings.Join(groups, "; "))
	}
}
