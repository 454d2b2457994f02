package admin

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/roster"
	"github.com/shoal/shoal/ring"
)

// probeTimeout is how long a member has to answer a ping. It is below askTimeout.
const probeTimeout = 1500 * time.Millisecond

// Probe returns those of some members that this one can reach, itself included,
// and says how much its own copies are worth.
func (a *Admin) Probe(ctx context.Context, q *peerwire.Members) (*peerwire.Members, error) {
	out, peers := &peerwire.Members{Ids: []uint64{uint64(a.Self.ID)}}, a.Roster.View().Peers
	unsure, _ := a.Marks.Unsure()
	out.Unsure, out.Refusal = unsure[:], a.Epochs.Refusal().GetMessage()
	var mu sync.Mutex
	var wg sync.WaitGroup
	for _, p := range peers.All() {
		if !slices.Contains(q.Ids, uint64(p.ID)) {
			continue
		}
		wg.Go(func() {
			p.Link.Revive()
			if _, f := p.Link.Do(ctx, link.Call{Method: wire.MethodPing, Deadline: time.Now().Add(probeTimeout)}); f == nil {
				mu.Lock()
				defer mu.Unlock()
				out.Ids = append(out.Ids, uint64(p.ID))
			}
		})
	}
	wg.Wait()
	return out, nil
}

// reach returns the members that answer this one, and those of the suspects that
// answer any of them. It also returns the answers, by member.
func (a *Admin) reach(ctx context.Context, v *roster.View, suspects []ring.ID) (reached map[ring.ID]bool, answers map[ring.ID]*peerwire.Members) {
	q := new(peerwire.Members)
	for _, id := range suspects {
		q.Ids = append(q.Ids, uint64(id))
	}
	var mu sync.Mutex
	reached, answers = map[ring.ID]bool{}, map[ring.ID]*peerwire.Members{}
	a.eachMember(ctx, v, func(ctx context.Context, _ int, m cluster.Member) {
		theirs, _ := ask(ctx, a, m, peerwire.MethodProbe, a.Probe, q)
		mu.Lock()
		defer mu.Unlock()
		answers[m.ID] = theirs
		for _, id := range theirs.GetIds() {
			reached[ring.ID(id)] = true
		}
	})
	return reached, answers
}

// Remove begins to take members out of the cluster.
func (a *Admin) Remove(ctx context.Context, q *wire.RemoveRequest) (*wire.Removal, error) {
	if len(q.Names) == 0 {
		return nil, wire.Fail(wire.Code_INVALID, "name a member to remove")
	}
	return a.remove(ctx, q.Names, cluster.Removal{Force: q.Force})
}

// Replace removes a member, and admits the blank node that waits under its name.
func (a *Admin) Replace(ctx context.Context, q *wire.ReplaceRequest) (*wire.Removal, error) {
	if _, f := a.Roster.Config().Named(q.Name); f != nil {
		return nil, f
	}
	heirs := map[string]*wire.MemberStatus_Candidate{}
	for _, m := range a.Status(ctx).Members {
		for _, c := range m.Candidates {
			if c.Name == q.Name {
				heirs[c.Id] = c
			}
		}
	}
	var waiting []*cluster.Member
	for c := range maps.Values(heirs) {
		heir := &cluster.Member{Name: c.Name, Zone: c.Zone, Weight: int(c.Weight), Addr: c.Address, Gossip: c.GossipAddress}
		if heir.ID.UnmarshalText([]byte(c.Id)) == nil && a.Roster.Vet(ctx, *heir) == nil {
			waiting = append(waiting, heir)
		}
	}
	switch len(waiting) {
	case 0:
		return nil, wire.Fail(wire.Code_PRECONDITION, `no blank node named %q is waiting; start one with "shoal serve --name %s --join ADDR" on an empty data directory`, q.Name, q.Name)
	case 1:
		return a.remove(ctx, []string{q.Name}, cluster.Removal{Force: q.Force, Heir: waiting[0]})
	}
	return nil, wire.Fail(wire.Code_PRECONDITION, "blank nodes named %q wait at both %s and %s; stop all but one", q.Name, waiting[0].Addr, waiting[1].Addr)
}

func (a *Admin) remove(ctx context.Context, names []string, removal cluster.Removal) (*wire.Removal, error) {
	noMajority := a.Roster.Refresh(ctx)
	v, out := a.Roster.View(), new(wire.Removal)
	var named []ring.ID
	for _, name := range names {
		m, f := v.Named(name)
		if f != nil {
			return nil, f
		}
		named, out.Ids = append(named, m.ID), append(out.Ids, m.ID.String())
	}
	suspects := named
	if removal.Overrule = noMajority != nil; removal.Overrule {
		suspects = v.Layout().Members
	}
	reached, answers := a.reach(ctx, v, suspects)
	if err := ctx.Err(); err != nil {
		return nil, wire.Fail(wire.Code_UNAVAILABLE, "%v", err) // silence then says nothing
	}
	removal.Exits, removal.Unsure = map[ring.ID]cluster.Exit{}, map[ring.ID]ring.Set{}
	var unnamed []string
	for _, m := range v.Members {
		if unsure := answers[m.ID].GetUnsure(); len(unsure) == len(ring.Set{}) {
			removal.Unsure[m.ID] = ring.Set(unsure)
		}
		switch isNamed, refusal := slices.Contains(named, m.ID), answers[m.ID].GetRefusal(); {
		case isNamed && refusal != "" && m.Stage == cluster.Joined:
			return nil, wire.Fail(wire.Code_PRECONDITION, "%s cannot hand over its keys, so stop it before you remove it: %s", m.Name, refusal)
		case isNamed && reached[m.ID]:
			removal.Exits[m.ID] = cluster.Leaving
		case isNamed:
			removal.Exits[m.ID], out.Lost = cluster.Lost, append(out.Lost, m.Name)
		case !reached[m.ID] && m.Exit != cluster.Lost:
			unnamed = append(unnamed, m.Name)
		}
	}
	change := a.Roster.Propose
	switch {
	case !removal.Overrule:
	case v.Majority(func(id ring.ID) bool { return reached[id] }):
		return nil, wire.Fail(wire.Code_UNAVAILABLE, "%v; others can, so ask one of them", noMajority)
	case len(unnamed) > 0:
		return nil, wire.Fail(wire.Code_PRECONDITION, "no majority of the members is left, and there is no answer from %s either; "+
			`bring members back if you can, or else name all that are gone in one "shoal node remove --force"`, strings.Join(unnamed, ", "))
	default:
		change = a.Roster.Overrule
	}
	config, err := change(ctx, removal.Change)
	if err != nil {
		return nil, err
	}
	out.Risks, out.ConfigVersion = removal.Risks(v.Config), config.Version
	return out, nil
}

// OkToStop fails if some key would have no quorum without the named member.
func (a *Admin) OkToStop(ctx context.Context, q *wire.OkToStopRequest) (*wire.OkToStopReply, error) {
	v := a.Roster.View()
	target, f := v.Named(q.Name)
	if f != nil {
		return nil, f
	}
	reports := a.reports(ctx, v)
	serving, why := map[ring.ID]bool{}, []string{}
	for i, m := range v.Members {
		// A member that another has yet to find is of no use to that one.
		unseen := slices.ContainsFunc(reports, func(r *wire.MemberStatus) bool {
			return r.Up && r.Name != q.Name && slices.Contains(r.Unreachable, m.Name)
		})
		switch r := reports[i]; {
		case m.ID == target.ID:
		case !r.Up:
			why = append(why, m.Name+" is down")
		case r.UnsurePartitions > 0:
			why = append(why, m.Name+" is being refilled")
		case unseen:
			why = append(why, m.Name+" is not in contact with all the others")
		default:
			serving[m.ID] = true
		}
	}
	for i := range v.Buckets {
		if short := withoutQuorum(v.Buckets[i].Placement(), target.ID, serving); short > 0 {
			if len(why) == 0 {
				why = append(why, "its keys have too few owners to spare one")
			}
			return nil, wire.Fail(wire.Code_UNAVAILABLE, "without %s, %d of the %d partitions of bucket %s would have no quorum: %s",
				q.Name, short, ring.Partitions, v.Buckets[i].Name, strings.Join(why, "; "))
		}
	}
	return new(wire.OkToStopReply), nil
}

// withoutQuorum counts the partitions of target that lack a quorum of serving owners.
func withoutQuorum(placement *ring.Placement, target ring.ID, serving map[ring.ID]bool) (short int) {
	for p := range ring.Partition(ring.Partitions) {
		lacks := func(t *ring.Table) bool {
			if t == nil {
				return false
			}
			up := slices.DeleteFunc(slices.Clone(t.Owners(p)), func(id ring.ID) bool { return !serving[id] })
			return len(up) < wire.Level_QUORUM.Of(t.Width())
		}
		if placement.Owns(target, p) && (lacks(placement.Settled) || lacks(placement.Next)) {
			short++
		}
	}
	return short
}
