package proxy

import (
	"bytes"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"
)

// maxDelayedPackets is how many packets may be on their way to one host. More
// are dropped, as by a full queue.
const maxDelayedPackets = 256

func (p *Proxy) relayPackets(r Route) {
	var delayed errgroup.Group
	delayed.SetLimit(maxDelayedPackets)
	defer func() { _ = delayed.Wait() }() // a lost packet is no error
	buffer := make([]byte, 1<<16)
	for {
		n, sender, err := p.fronts[r.Front.Addr()].ReadFromUDPAddrPort(buffer)
		if err != nil {
			return
		}
		link, _ := p.link(pair{sender.Addr(), r.Front.Addr()})
		from := p.fronts[sender.Addr()]
		if from == nil || link.Cut || rand.Float64() < link.Loss {
			continue
		}
		packet, due := bytes.Clone(buffer[:n]), time.Now().Add(link.Delay)
		delayed.TryGo(func() (err error) {
			if sleepUntil(p.ctx, due) {
				_, err = from.WriteToUDPAddrPort(packet, r.Back)
			}
			return err
		})
	}
}
