package main

import (
	"os"
	"time"

	"github.com/shoal/shoal/cmd/internal/procs"
)

const meterInterval = 100 * time.Millisecond

// footprint is what the processes used during a workload and its warm-up.
type footprint struct {
	PeakAnonBytes    int64   `json:"peak_anon_bytes"`    // of any one node
	NodeCPUSeconds   float64 `json:"node_cpu_seconds"`   // of all nodes together
	DriverCPUSeconds float64 `json:"driver_cpu_seconds"` // of the driver and the system's client
}

// meter watches the nodes and this process while work runs. Linux keeps no peak
// of anonymous memory, so it is sampled. A node that ends keeps its last figures.
func meter(nodes procs.Group, work func()) (f footprint, err error) {
	first, last := make([]time.Duration, len(nodes)), make([]time.Duration, len(nodes))
	observe := func() {
		for i, node := range nodes {
			if usage, err := node.Usage(); err == nil {
				f.PeakAnonBytes, last[i] = max(f.PeakAnonBytes, usage.AnonBytes), usage.CPU
			}
		}
	}
	before, err := procs.UsageOf(os.Getpid())
	if err != nil {
		return f, err
	}
	observe()
	copy(first, last)
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	for working := true; working; observe() {
		select {
		case <-done:
			working = false
		case <-time.After(meterInterval):
		}
	}
	for i := range nodes {
		f.NodeCPUSeconds += (last[i] - first[i]).Seconds()
	}
	after, err := procs.UsageOf(os.Getpid())
	f.DriverCPUSeconds = (after.CPU - before.CPU).Seconds()
	return f, err
}
