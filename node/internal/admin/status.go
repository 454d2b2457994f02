package admin

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/cluster"
)

// OwnStatus is this member's report on itself.
func (a *Admin) OwnStatus(context.Context, *peerwire.Empty) (*wire.MemberStatus, error) {
	disk, hints, trees, healed := a.Store.Stats(), a.Hints.Stats(), a.Trees.Stats(), a.Healer.Stats()
	unsure, losses := a.Marks.Unsure()
	epoch, swept := a.Epochs.Swept()
	s := &wire.MemberStatus{
		Name: a.Self.Name, Address: a.Self.Addr, Up: true,
		Keys: trees.Keys, Tombstones: trees.Tombstones, Counting: !a.Trees.Built(), DiskBytes: disk.DiskBytes, DiskFull: disk.Full,
		Hints: hints.Hints, HintBytes: hints.Bytes,
		Epoch: uint64(epoch), Swept: swept, SkewMs: a.Clock.Skew().Milliseconds(), UnsurePartitions: uint32(unsure.Len()),
		Counters: &wire.Counters{
			HintsStored: hints.Stored, HintsDelivered: hints.Delivered, HintsDropped: hints.Dropped,
			Exchanges: healed.Exchanges, RecordsExchanged: healed.Records, ExchangeBytes: healed.Bytes, Scrubs: healed.Scrubs,
			SiblingsMade: trees.SiblingsMade, RecordsPurged: trees.Purged, DamageFound: losses,
		},
	}
	a.AddCounters(s.Counters)
	if !healed.LastRepair.IsZero() {
		s.LastRepairAgoMs = new(time.Since(healed.LastRepair).Milliseconds())
	}
	for _, p := range a.Peers.All() {
		if !p.Alive() || p.Suspect() {
			s.Unreachable = append(s.Unreachable, p.Name)
		}
	}
	problem := func(format string, args ...any) { s.Problems = append(s.Problems, fmt.Sprintf(format, args...)) }
	if f := a.Epochs.Refusal(); f != nil {
		s.Up, s.Error = false, f.Message
	}
	if err := a.Store.Err(); err != nil {
		s.Up, s.Error = false, reason(err)
	}
	if disk.Full {
		problem("its disk is nearly full, so it refuses writes; free some space")
	}
	if a.Clock.Off() {
		problem("its clock is off by %v, which may put off the removal of expired values; set it right", a.Clock.Skew().Round(time.Second))
	}
	if err := a.Epochs.Stuck(); err != nil && len(s.Unreachable) == 0 {
		problem("its sweep keeps failing, so nothing deleted or expired is reclaimed: %s", reason(err))
	}
	if a.RepairOff {
		problem("its repair is turned off, so no tombstone is ever reclaimed; restart it with repair on")
	}
	return s, nil
}

// Status gathers every member's report, and says what they add up to.
func (a *Admin) Status(ctx context.Context) *wire.ClusterStatus {
	s := &wire.ClusterStatus{Cluster: a.Config.Cluster, ConfigVersion: a.Config.Version, Members: make([]*wire.MemberStatus, len(a.Config.Members))}
	a.eachMember(ctx, func(ctx context.Context, i int, m cluster.Member) {
		report, err := ask(ctx, a, m, peerwire.MethodStatus, a.OwnStatus, new(peerwire.Empty))
		if err != nil {
			report = &wire.MemberStatus{Name: m.Name, Address: a.Peers.Get(m.ID).Addr(), Error: reason(err)}
		}
		report.Id, report.Zone, report.Weight = m.ID.String(), m.Zone, uint32(m.Weight)
		for _, t := range a.Config.Tables {
			report.Partitions += uint32(t.Load(m.ID))
		}
		s.Members[i] = report
	})
	for _, b := range a.Config.Buckets {
		s.Buckets = append(s.Buckets, &wire.Bucket{Name: b.Name, N: uint32(b.N)})
	}
	judge(s)
	return s
}

// judge fills in the conclusions of a status from its members' reports.
func judge(s *wire.ClusterStatus) {
	problem := func(format string, args ...any) { s.Problems = append(s.Problems, fmt.Sprintf(format, args...)) }
	note := func(format string, args ...any) { s.Notes = append(s.Notes, fmt.Sprintf(format, args...)) }
	up := map[string]bool{}
	for _, m := range s.Members {
		up[m.Name], s.Epoch = m.Up, max(s.Epoch, m.Epoch)
	}
	s.AllUp = true
	for _, m := range s.Members {
		if !m.Up || m.Epoch < s.Epoch || !m.Swept || m.UnsurePartitions > 0 {
			s.EpochHeldBy = append(s.EpochHeldBy, m.Name)
		}
		if !m.Up {
			s.AllUp = false
			problem("%s is down, and no tombstone is reclaimed until it is back: %s", m.Name, m.Error)
			continue
		}
		var cutOff []string
		for _, other := range m.Unreachable {
			if up[other] {
				cutOff = append(cutOff, other)
			}
		}
		if len(cutOff) > 0 {
			s.AllUp = false
			problem("%s has no contact with %s; if that lasts, check the network between them", m.Name, strings.Join(cutOff, ", "))
		}
		for _, p := range m.Problems {
			problem("%s: %s", m.Name, p)
		}
		if m.UnsurePartitions > 0 {
			note("%s may have lost data in %d partitions, and is refilling them from the other owners", m.Name, m.UnsurePartitions)
		} else if m.Counters.GetDamageFound() > 0 {
			note("%s found damaged or missing data and has mended it; its log says more, and its disk may be failing", m.Name)
		}
		if m.Hints > 0 {
			note("%s holds %d hints, which it delivers as their owners answer", m.Name, m.Hints)
		}
	}
	for _, b := range s.Buckets {
		if int(b.N) > len(s.Members) {
			note("bucket %s asks for %d replicas, but a cluster of %d keeps only that many", b.Name, b.N, len(s.Members))
		}
	}
}
