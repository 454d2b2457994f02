package coord

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/handoff"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/coord/quorum"
	"github.com/shoal/shoal/node/internal/peer"
	"github.com/shoal/shoal/node/internal/replica"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
)

// hedgeDelay is the least time after which another member is asked in place of
// one that has not answered.
const hedgeDelay = 20 * time.Millisecond

// A plan is a checked request for one key, and where it must go.
type plan struct {
	call
	bucket      *cluster.Bucket
	key         store.Key
	keyBytes    []byte
	consistency *wire.Consistency
	partition   ring.Partition
	owners      []ring.ID // in either table, but for those that are lost
	goal        quorum.Goal
	owner       bool // this member is one of the owners
	// inOrder says that the first owner that answers at all should coordinate.
	inOrder bool
}

func (c call) plan(bucketName string, key []byte, consistency *wire.Consistency) (plan, *wire.Failure) {
	bucket, f := c.view.Bucket(bucketName)
	if f != nil {
		return plan{}, f
	}
	p := plan{call: c, bucket: bucket, key: replica.Key(bucket.ID, string(key)), keyBytes: key, consistency: consistency}
	if f := wire.CheckKey(p.key.Name); f != nil {
		return p, f
	}
	p.partition, _ = ring.Locate(p.key.Name)
	p.owners = bucket.Placement().Owners(p.partition)
	p.owner = slices.Contains(p.owners, c.Self.ID)
	p.goal, f = goalOf(consistency, bucket.Placement(), p.partition)
	return p, f
}

// replan returns the same request on the newest view.
func (p *plan) replan() (plan, *wire.Failure) {
	c := p.call
	c.view = c.Roster.View()
	if c.view.Layout().Buckets[p.bucket.ID] == nil {
		return plan{}, wire.Fail(wire.Code_NO_BUCKET, "the bucket %q has been dropped", p.bucket.Name)
	}
	return c.plan(p.bucket.Name, p.keyBytes, p.consistency)
}

// goalOf works out a level for each of a partition's tables. A lost owner still
// counts towards the size of a quorum.
func goalOf(consistency *wire.Consistency, placement *ring.Placement, p ring.Partition) (g quorum.Goal, f *wire.Failure) {
	g.Sloppy = consistency.GetSloppy()
	if g.Need, f = need(consistency, placement.Settled); f == nil && placement.Changes(p) {
		g.NeedNext, f = need(consistency, placement.Next)
	}
	return g, f
}

// need is quorum.Need, but refuses a count that the cluster is too small for.
func need(consistency *wire.Consistency, table *ring.Table) (int, *wire.Failure) {
	count, f := quorum.Need(consistency, table.N(), table.Width())
	if f == nil && count > table.Width() {
		f = wire.Fail(wire.Code_UNAVAILABLE, "a count of %d cannot be met by a cluster of %d", count, table.Width())
	}
	return count, f
}

// roleOf returns the tables in which a member owns a partition.
func roleOf(id ring.ID, placement *ring.Placement, p ring.Partition) (role quorum.Role) {
	if placement.Settled.Owns(id, p) {
		role = quorum.Settled
	}
	if placement.Fills(id, p) {
		role |= quorum.Next
	}
	return role
}

func (p *plan) role(id ring.ID) quorum.Role { return roleOf(id, p.bucket.Placement(), p.partition) }

// ask enters a member in t, in its role.
func (p *plan) ask(t *quorum.Tally, id ring.ID) { t.Ask(id, p.role(id)) }

func (p *plan) hintKey() handoff.Key { return handoff.Key{Bucket: p.key.Bucket, Name: p.key.Name} }

// otherOwners appends the owners other than this member, healthiest first.
func (p *plan) otherOwners(to []*peer.Peer) []*peer.Peer {
	to = p.others(to)
	link.Rank(to, peer.LinkOf, false)
	return to
}

// nextOwners is otherOwners with equals in the order in which their IDs follow this
// member's, round a circle. So a member's questions gather on few links, in large
// frames, and each owner is still asked as often as any other.
func (p *plan) nextOwners(to []*peer.Peer) []*peer.Peer {
	to = p.others(to)
	slices.SortFunc(to, func(a, b *peer.Peer) int { return cmp.Compare(a.ID-p.Self.ID, b.ID-p.Self.ID) })
	link.Rank(to, peer.LinkOf, true)
	return to
}

func (p *plan) others(to []*peer.Peer) []*peer.Peer {
	for _, id := range p.owners {
		if id != p.Self.ID {
			to = append(to, p.view.Peers.Get(id))
		}
	}
	return to
}

// standIns returns the other members that may stand in, in their order, except
// that suspects come last.
func (p *plan) standIns() []*peer.Peer {
	var good, suspects []*peer.Peer
	for _, id := range ring.StandIns(p.partition, p.view.Layout().StandIns, p.owners) {
		if s := p.view.Peers.Get(id); s != nil && s.Suspect() {
			suspects = append(suspects, s)
		} else if s != nil {
			good = append(good, s)
		}
	}
	return append(good, suspects...)
}

// nextStandIn enters the best stand-in not yet asked in t, and returns it or nil.
func (p *plan) nextStandIn(t *quorum.Tally) *peer.Peer {
	for _, s := range p.standIns() {
		if t.Ask(s.ID, quorum.StandIn) {
			return s
		}
	}
	return nil
}

// missed explains a count that was not met. If nothing was applied and some
// member was only busy, so is the request.
func (c call) missed(code wire.Code, t *quorum.Tally, advice string) *wire.Failure {
	table := quorum.Settled
	if t.OutcomeIn(table) != quorum.Lost && t.OutcomeIn(quorum.Next) != quorum.Won {
		table = quorum.Next
	}
	count := t.Count(table)
	f := &wire.Failure{Code: code, Needed: uint32(t.In(table)), Answered: uint32(count.Owners + count.StandIns)}
	var reasons []string
	for _, v := range t.Votes() {
		if v.State == quorum.Answered && v.Unsure {
			v.Reason = errUnsure
		} else if v.State == quorum.Answered {
			continue
		}
		m, _ := c.view.Member(v.Member)
		reason := "no answer yet"
		if v.Reason != nil {
			reason = v.Reason.Message
		}
		if code == wire.Code_UNAVAILABLE && v.Reason.GetCode() == wire.Code_BUSY {
			f.Code, f.RetryAfterMs = wire.Code_BUSY, max(f.RetryAfterMs, v.Reason.RetryAfterMs)
		}
		f.Missing = append(f.Missing, &wire.Failure_Missing{Member: m.Name, Reason: reason})
		reasons = append(reasons, m.Name+": "+reason)
	}
	for _, m := range c.view.Members {
		if m.Exit == cluster.Lost {
			reasons = append(reasons, m.Name+" is lost, and counts among its keys' owners until they have moved")
		}
	}
	f.Message = fmt.Sprintf("%d of %d required members answered (%s)%s", f.Answered, f.Needed, strings.Join(reasons, "; "), advice)
	return f
}

// unavailable is missed for a request that has changed nothing.
func (p *plan) unavailable(t *quorum.Tally) *wire.Failure {
	if p.goal.Sloppy {
		return p.missed(wire.Code_UNAVAILABLE, t, "; retry, or ask for fewer")
	}
	return p.missed(wire.Code_UNAVAILABLE, t, "; retry, ask for fewer, or use Sloppy")
}
