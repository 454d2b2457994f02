package coord

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/handoff"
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
	*Coordinator
	request   *link.Request
	key       store.Key
	keyBytes  []byte
	partition ring.Partition
	owners    []ring.ID
	need      int
	sloppy    bool
	owner     bool // this member is one of the owners
}

func (c *Coordinator) plan(r *link.Request, bucketName string, key []byte, consistency *wire.Consistency) (plan, *wire.Failure) {
	bucket, f := c.Config.Bucket(bucketName)
	if f != nil {
		return plan{}, f
	}
	p := plan{Coordinator: c, request: r, key: replica.Key(bucket.ID, string(key)), keyBytes: key, sloppy: consistency.GetSloppy()}
	if f := wire.CheckKey(p.key.Name); f != nil {
		return p, f
	}
	p.partition, _ = ring.Locate(p.key.Name)
	p.owners = c.Config.Table(bucket.N).Owners(p.partition)
	p.owner = slices.Contains(p.owners, c.Self.ID)
	p.need, f = need(consistency, bucket.N, len(p.owners))
	return p, f
}

// need is quorum.Need, but refuses a count that the cluster is too small for.
func need(consistency *wire.Consistency, n, owners int) (int, *wire.Failure) {
	count, f := quorum.Need(consistency, n, owners)
	if f == nil && count > owners {
		f = wire.Fail(wire.Code_UNAVAILABLE, "a count of %d cannot be met by a cluster of %d", count, owners)
	}
	return count, f
}

func (p *plan) hintKey() handoff.Key { return handoff.Key{Bucket: p.key.Bucket, Name: p.key.Name} }

// otherOwners appends the owners other than this member, healthiest first.
func (p *plan) otherOwners(to []*peer.Peer) []*peer.Peer {
	for _, id := range p.owners {
		if id != p.Self.ID {
			to = append(to, p.Peers.Get(id))
		}
	}
	link.Rank(to, peer.LinkOf)
	return to
}

// standIns returns the other members that may stand in, in their order, except
// that suspects come last.
func (p *plan) standIns() []*peer.Peer {
	var good, suspects []*peer.Peer
	for _, id := range ring.StandIns(p.partition, p.members, p.owners) {
		if s := p.Peers.Get(id); s != nil && s.Suspect() {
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
		if t.Ask(s.ID, true) {
			return s
		}
	}
	return nil
}

// missed explains a count that was not met. If nothing was applied and some
// member was only busy, so is the request.
func (c *Coordinator) missed(code wire.Code, t *quorum.Tally, advice string) *wire.Failure {
	count := t.Count()
	f := &wire.Failure{Code: code, Needed: uint32(t.Need), Answered: uint32(count.Owners + count.StandIns)}
	var reasons []string
	for _, v := range t.Votes() {
		if v.State == quorum.Answered && v.Unsure {
			v.Reason = errUnsure
		} else if v.State == quorum.Answered {
			continue
		}
		m, _ := c.Config.Member(v.Member)
		reason := "no answer yet"
		if v.Reason != nil {
			reason = v.Reason.Message
		}
		if code == wire.Code_UNAVAILABLE && v.Reason.GetCode() == wire.Code_BUSY {
			f.Code = wire.Code_BUSY
		}
		f.Missing = append(f.Missing, &wire.Failure_Missing{Member: m.Name, Reason: reason})
		reasons = append(reasons, m.Name+": "+reason)
	}
	f.Message = fmt.Sprintf("%d of %d required members answered (%s)%s", f.Answered, f.Needed, strings.Join(reasons, "; "), advice)
	return f
}

// unavailable is missed for a request that has changed nothing.
func (p *plan) unavailable(t *quorum.Tally) *wire.Failure {
	if p.sloppy {
		return p.missed(wire.Code_UNAVAILABLE, t, "; retry, or ask for fewer")
	}
	return p.missed(wire.Code_UNAVAILABLE, t, "; retry, ask for fewer, or use Sloppy")
}
