package coord

import (
	"context"
	"time"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/work"
)

// When a layout change ends, a key may get another first owner. Members hear of
// that at different moments, and the old one may have conditional writes in
// flight that a read would miss. So the new one lets a little time pass before it
// checks any. If that is too little, it is a failover: both values are kept.

// handover returns how long a conditional write should wait before this member checks it.
func (p *plan) handover() time.Duration {
	if !p.inOrder || p.waited {
		return 0
	}
	first := p.owners[0]
	if next := p.bucket.Placement().Next; next != nil && first != p.Self.ID && next.Owners(p.partition)[0] == p.Self.ID &&
		p.forwarded && !p.view.Peers.Get(first).Suspect() {
		return loyalty // the sender has probably seen the change end
	}
	left := loyalty - time.Since(p.view.LastChange.At)
	if left <= 0 || first != p.Self.ID {
		return 0
	}
	if former := p.view.LastChange.Layout.Buckets[p.bucket.ID]; former == nil || former.Settled.Owners(p.partition)[0] == first {
		return 0
	}
	return left
}

// postpone starts the request again after d, or after half of the time that it has left.
func (p *plan) postpone(d time.Duration) {
	p.tasks.Go(p.request, 0, func(ctx context.Context) {
		if work.Sleep(ctx, min(d, time.Until(p.request.Deadline)/2)) != nil {
			p.request.Reply(nil, wire.Stopping())
			return
		}
		p.waited = true
		p.restart()
	})
}
