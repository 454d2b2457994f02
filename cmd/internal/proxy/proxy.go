package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"
)

// A Link is the state of the way from one host to another. The zero Link is sound.
type Link struct {
	Cut   bool
	Delay time.Duration
	// Loss is the share of packets to drop, from 0 to 1. A stream stalls instead.
	Loss float64
	// NoReplies holds back what this host sends on connections that the other opened.
	NoReplies bool
}

// A Route says that what arrives at Front is meant for Back, on the same host.
type Route struct{ Front, Back netip.AddrPort }

type pair struct{ from, to netip.Addr }

func (p pair) reverse() pair { return pair{p.to, p.from} }

// A Proxy passes traffic along its routes. It is safe for concurrent use.
type Proxy struct {
	ctx    context.Context
	cancel context.CancelFunc
	wg     sync.WaitGroup
	// fronts holds each host's packet socket. It does not change after Start.
	fronts  map[netip.Addr]*net.UDPConn
	sockets []interface{ Close() error }

	mu      sync.Mutex
	links   map[pair]Link
	changed chan struct{} // closed and replaced when a link changes
}

// Start listens for TCP at the front of each of streams, and for UDP at the
// front of each of packets. A host may have one packet route.
func Start(streams, packets []Route) (*Proxy, error) {
	p := &Proxy{fronts: map[netip.Addr]*net.UDPConn{}, links: map[pair]Link{}, changed: make(chan struct{})}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	fail := func(err error) (*Proxy, error) {
		p.Close()
		return nil, fmt.Errorf("start the proxy: %w", err)
	}
	for _, r := range packets {
		if p.fronts[r.Front.Addr()] != nil {
			return fail(errors.New("two packet routes for " + r.Front.Addr().String()))
		}
		front, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(r.Front))
		if err != nil {
			return fail(err)
		}
		p.fronts[r.Front.Addr()], p.sockets = front, append(p.sockets, front)
	}
	for _, r := range streams {
		front, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(r.Front))
		if err != nil {
			return fail(err)
		}
		p.sockets = append(p.sockets, front)
		p.wg.Go(func() { p.acceptStreams(front, r) })
	}
	for _, r := range packets {
		p.wg.Go(func() { p.relayPackets(r) })
	}
	return p, nil
}

// Close ends every connection, and waits for the proxy's goroutines.
func (p *Proxy) Close() {
	p.cancel()
	for _, socket := range p.sockets {
		socket.Close()
	}
	p.wg.Wait()
}

// Change alters the link from one host to another, on open connections too.
func (p *Proxy) Change(from, to netip.Addr, change func(*Link)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	link := p.links[pair{from, to}]
	change(&link)
	p.links[pair{from, to}] = link
	p.wake()
}

// Heal makes every link sound. What open connections held back arrives.
func (p *Proxy) Heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.links)
	p.wake()
}

func (p *Proxy) wake() {
	close(p.changed)
	p.changed = make(chan struct{})
}

func (p *Proxy) link(way pair) (link Link, changed <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.links[way], p.changed
}

// sleepUntil reports whether the time came before ctx ended.
func sleepUntil(ctx context.Context, t time.Time) bool {
	if d := time.Until(t); d > 0 {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(d):
		}
	}
	return true
}
