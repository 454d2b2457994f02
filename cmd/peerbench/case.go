package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/cmd/internal/load"
)

const (
	// readsAtOne is "reads" with Shoal at level One. The peers read as they always do.
	readsAtOne = "reads-one"

	noFault, kill, freeze = "none", "kill", "freeze"

	usualValueBytes = 100
	// requestTimeout is Shoal's own. At a fixed rate every system gets it.
	requestTimeout = wire.DefaultTimeout
)

// A setting is what a cluster is started and preloaded with.
type setting struct {
	Nodes      int    `json:"nodes"`
	Keys       int    `json:"keys"`
	ValueBytes int    `json:"value_bytes"`
	Kind       string `json:"values"`
	Fault      string `json:"fault"`
}

// A benchCase is one measurement, which every system makes in every round.
type benchCase struct {
	Suite string `json:"suite,omitempty"`
	setting
	Workload     string        `json:"workload"`
	Distribution string        `json:"distribution,omitempty"` // if not the workload's own
	Callers      int           `json:"callers"`
	Rate         int           `json:"rate,omitempty"`
	Warmup       time.Duration `json:"warmup_ns"`
	Duration     time.Duration `json:"duration_ns"`
}

func (c benchCase) usualKeys() int { return max(min(50_000, (256<<20)/max(c.ValueBytes, 1)), 1) }

func (c benchCase) usualRate() int {
	if c.Fault == noFault {
		return 0
	}
	return 2000
}

// usualCallers lets every request start when it is due, even if all time out.
func (c benchCase) usualCallers() int {
	if c.Rate <= 0 {
		return 256
	}
	return min(c.Rate*int(requestTimeout/time.Second), 10_000)
}

func (c benchCase) usualTimes() (warmup, duration time.Duration) {
	warmup, duration = time.Second, 5*time.Second
	if c.Suite != "" {
		warmup, duration = time.Second/2, 2*time.Second
	}
	if c.Fault != noFault {
		duration = 10 * time.Second
	}
	return warmup, duration
}

func (c benchCase) check() error {
	switch {
	case c.Nodes != 3 && c.Nodes != 5:
		return fmt.Errorf("%d nodes: use 3 or 5", c.Nodes)
	case !slices.Contains([]string{noFault, kill, freeze}, c.Fault):
		return fmt.Errorf("unknown fault %q: choose %s, %s or %s", c.Fault, noFault, kill, freeze)
	case c.Fault != noFault && c.Rate == 0:
		return fmt.Errorf("the fault %s needs a fixed rate: give --rates above 0", c.Fault)
	case c.ValueBytes > wire.MaxValueBytes:
		return fmt.Errorf("values of %d bytes are more than Shoal takes: use at most %d", c.ValueBytes, wire.MaxValueBytes)
	}
	_, err := c.plan()
	return cmp.Or(err, load.CheckDataset(load.Kind(c.Kind), c.Keys, c.ValueBytes))
}

func (c benchCase) plan() (load.Plan, error) {
	name := c.Workload
	if name == readsAtOne {
		name = "reads"
	}
	workload, err := load.ParseWorkload(name)
	workload.Distribution = cmp.Or(load.Distribution(c.Distribution), workload.Distribution)
	plan := load.Plan{Workload: workload, Callers: c.Callers, Rate: float64(c.Rate), Warmup: c.Warmup, Duration: c.Duration}
	if c.Rate > 0 {
		plan.Timeout = requestTimeout
	}
	return plan, cmp.Or(err, plan.Validate())
}

// grows reports whether the case leaves more keys than it found.
func (c benchCase) grows() bool {
	plan, _ := c.plan() // check has passed it
	return plan.Workload.InsertPercent > 0
}

// admits reports whether the case has a place for the system.
func (c benchCase) admits(sys system) bool {
	switch {
	case sys.Name == "valkey":
		return c.Fault == noFault && (c.Suite == "" || c.Suite == cachedSuite)
	case sys.versus != "": // a bare interface, tied to one node at the default level
		return c.Fault == noFault && c.Workload != readsAtOne
	}
	return true
}

// String names the workload, and whatever else is unusual.
func (c benchCase) String() string {
	parts := []string{c.Workload}
	add := func(unusual bool, text string) {
		if unusual {
			parts = append(parts, text)
		}
	}
	add(c.Distribution != "", c.Distribution)
	add(c.ValueBytes != usualValueBytes || c.Kind != string(load.Random), strings.Replace(humanize.IBytes(uint64(c.ValueBytes)), ".0 ", " ", 1)+" "+c.Kind)
	add(c.Keys != c.usualKeys(), humanize.Comma(int64(c.Keys))+" keys")
	add(c.Callers == 1, "1 caller")
	add(c.Callers != 1 && c.Callers != c.usualCallers(), fmt.Sprint(c.Callers, " callers"))
	add(c.Nodes != replicas, fmt.Sprint(c.Nodes, " nodes"))
	add(c.Rate > 0, humanize.Comma(int64(c.Rate))+"/s")
	add(c.Fault != noFault, c.Fault)
	return strings.Join(parts, ", ")
}
