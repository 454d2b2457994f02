package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/roster"
	"github.com/shoal/shoal/ring"
)

// OwnStatus is this member's report on itself.
func (a *Admin) OwnStatus(context.Context, *peerwire.Empty) (*wire.MemberStatus, error) {
	disk, hints, trees, healed := a.Store.Stats(), a.Hints.Stats(), a.Trees.Stats(), a.Healer.Stats()
	unsure, losses := a.Marks.Unsure()
	epoch, swept := a.Epochs.Swept()
	v := a.Roster.View()
	self, _ := v.Member(a.Self.ID)
	s := &wire.MemberStatus{
		Name: self.Name, Address: a.Self.Addr, Up: true, State: self.State(), ConfigVersion: v.Version,
		Keys: trees.Keys, Tombstones: trees.Tombstones, Counting: !a.Trees.Built(), DiskBytes: disk.DiskBytes, DiskFull: disk.Full, FreeBytes: disk.FreeBytes,
		Hints: hints.Hints, HintBytes: hints.Bytes,
		Epoch: uint64(epoch), Swept: swept, SkewMs: a.Clock.Skew().Milliseconds(), UnsurePartitions: uint32(unsure.Len()),
		Counters: &wire.Counters{
			HintsStored: hints.Stored, HintsDelivered: hints.Delivered, HintsDropped: hints.Dropped,
			Exchanges: healed.Exchanges, RecordsExchanged: healed.Records, ExchangeBytes: healed.Bytes, Scrubs: healed.Scrubs,
			SiblingsMade: trees.SiblingsMade, RecordsPurged: trees.Purged, DamageFound: losses,
			RecordsMoved: healed.Shifted.Records, MoveBytes: healed.Shifted.Bytes,
		},
	}
	a.AddCounters(s.Counters)
	a.Guard.Report(s)
	s.Traffic = a.Traffic.Report()
	if !healed.LastRepair.IsZero() {
		s.LastRepairAgoMs = new(time.Since(healed.LastRepair).Milliseconds())
	}
	for _, p := range v.Peers.All() {
		if !p.Alive() || p.Suspect() {
			s.Unreachable = append(s.Unreachable, p.Name())
		}
	}
	s.Holdings, s.HotKeys, s.Overloaded = a.holdings(v.Layout()), uint32(a.Keys.Hot()), a.Traffic.Overloaded()
	for _, m := range a.Roster.Candidates() {
		s.Candidates = append(s.Candidates, &wire.MemberStatus_Candidate{
			Id: m.ID.String(), Name: m.Name, Address: m.Addr, GossipAddress: m.Gossip, Zone: m.Zone, Weight: uint32(m.Weight),
		})
	}
	problem := func(format string, args ...any) { s.Problems = append(s.Problems, fmt.Sprintf(format, args...)) }
	if err := a.Mover.Report(s); err != nil && len(s.Unreachable) == 0 {
		problem("it cannot do its part in the change of layout: %s", reason(err))
	}
	if a.Links.Draining() && self.Exit == cluster.Staying {
		s.Up, s.Error = false, wire.Stopping().Message
	}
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

func (a *Admin) holdings(l *ring.Layout) (all []*wire.MemberStatus_Holding) {
	for id, held := range a.Trees.Holdings(l, a.Self.ID) {
		all = append(all, &wire.MemberStatus_Holding{BucketId: id, Keys: held.Keys, Bytes: held.Bytes})
	}
	slices.SortFunc(all, func(a, b *wire.MemberStatus_Holding) int { return cmp.Compare(a.BucketId, b.BucketId) })
	return all
}

// reports returns each member's report, in the order of the config.
func (a *Admin) reports(ctx context.Context, v *roster.View) []*wire.MemberStatus {
	reports := make([]*wire.MemberStatus, len(v.Members))
	final := v.Tables
	if v.Joint() {
		final = v.Next
	}
	a.eachMember(ctx, v, func(ctx context.Context, i int, m cluster.Member) {
		report, err := ask(ctx, a, m, peerwire.MethodStatus, a.OwnStatus, new(peerwire.Empty))
		if p := v.Peers.Get(m.ID); m.Exit == cluster.Lost {
			report = &wire.MemberStatus{Address: m.Addr, Error: "it was removed while no member could reach it"}
		} else if err != nil {
			report = &wire.MemberStatus{Address: p.Addr(), Error: reason(err)}
		}
		report.Id, report.Name, report.Zone, report.Weight, report.State = m.ID.String(), m.Name, m.Zone, uint32(m.Weight), m.State()
		for _, t := range final {
			report.Partitions += uint32(t.Load(m.ID))
		}
		report.Share = float64(final[0].Load(m.ID)) / float64(ring.Partitions*final[0].Width())
		reports[i] = report
	})
	return reports
}

// Status gathers every member's report, and says what they add up to.
func (a *Admin) Status(ctx context.Context) *wire.ClusterStatus {
	v := a.Roster.View()
	s := &wire.ClusterStatus{Cluster: v.Cluster, ConfigVersion: v.Version, Changing: v.Joint(), Members: a.reports(ctx, v)}
	for i := range v.Buckets {
		s.Buckets = append(s.Buckets, measure(v.Config, &v.Buckets[i], s.Members))
	}
	judge(s)
	return s
}
