package main

import (
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shoal/shoal/cmd/internal/procs"
)

const meterInterval = 100 * time.Millisecond

// footprint is what the processes used during a workload and its warm-up.
type footprint struct {
	PeakAnonBytes []int64 `json:"peak_anon_bytes"` // of each node
	NodeCores     float64 `json:"node_cores"`      // of all nodes together
	DriverCores   float64 `json:"driver_cores"`    // of the driver and the system's client
}

// meter watches the nodes and this process while work runs. Linux keeps no peak
// of anonymous memory, so it is sampled.
func meter(nodes procs.Group, work func() error) (footprint, error) {
	f := footprint{PeakAnonBytes: make([]int64, len(nodes))}
	start := time.Now()
	nodesBefore, driverBefore, err := f.observe(nodes)
	if err != nil {
		return f, err
	}
	done := make(chan struct{})
	var sampler errgroup.Group
	sampler.Go(func() error {
		for last := false; !last; {
			select {
			case <-done:
				last = true
			case <-time.After(meterInterval):
			}
			nodeCPU, driverCPU, err := f.observe(nodes)
			if err != nil {
				return err
			}
			elapsed := time.Since(start).Seconds()
			f.NodeCores = (nodeCPU - nodesBefore).Seconds() / elapsed
			f.DriverCores = (driverCPU - driverBefore).Seconds() / elapsed
		}
		return nil
	})
	workErr := work()
	close(done)
	if err := sampler.Wait(); err != nil {
		return f, err
	}
	return f, workErr
}

// observe raises the memory peaks, and returns the CPU time used so far.
func (f *footprint) observe(nodes procs.Group) (nodeCPU, driverCPU time.Duration, err error) {
	for i, node := range nodes {
		usage, err := node.Usage()
		if err != nil {
			return 0, 0, err
		}
		f.PeakAnonBytes[i] = max(f.PeakAnonBytes[i], usage.AnonBytes)
		nodeCPU += usage.CPU
	}
	driver, err := procs.UsageOf(os.Getpid())
	return nodeCPU, driver.CPU, err
}
