package main

import (
	"context"
	"sync"
	"time"

	"github.com/shoal/shoal/cmd/internal/procs"
)

const sampleInterval = 50 * time.Millisecond

// peaks samples each node's anonymous memory, of which Linux keeps no peak.
type peaks struct {
	nodes procs.Group
	mu    sync.Mutex
	bytes []int64
}

func newPeaks(nodes procs.Group) *peaks {
	return &peaks{nodes: nodes, bytes: make([]int64, len(nodes))}
}

func (p *peaks) follow(ctx context.Context) {
	for pause(ctx, sampleInterval) == nil {
		p.sample()
	}
}

// sample passes over a node that is down, which has no memory.
func (p *peaks) sample() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, node := range p.nodes {
		if usage, err := node.Usage(); err == nil {
			p.bytes[i] = max(p.bytes[i], usage.AnonBytes)
		}
	}
}

// take returns the peaks since the last take.
func (p *peaks) take() []int64 {
	p.sample()
	p.mu.Lock()
	defer p.mu.Unlock()
	taken := p.bytes
	p.bytes = make([]int64, len(taken))
	return taken
}
