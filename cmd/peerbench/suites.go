package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A suite is a named set of cases. What its shapes leave out has its default.
type suite struct {
	name   string
	shapes []shape
}

// cachedSuite is the only one in which Valkey, which keeps everything in memory, runs.
const cachedSuite = "cached"

func allSuites() []suite {
	writing := []string{"writes", "50/50"}
	// With many writes, a measurement must be long enough to pay for some flushes
	// and compactions.
	long, longer := new(4*time.Second), new(10*time.Second)
	return []suite{
		{cachedSuite, []shape{{workloads: writing, duration: longer}, {workloads: []string{"reads", readsAtOne}}}},
		{"one-caller", []shape{{callers: []int{1}, workloads: []string{"writes", "reads", readsAtOne}}}},
		{"16-callers", []shape{{callers: []int{16}}}},
		{"zipfian", []shape{{distributions: []string{"zipfian"}, workloads: writing}}},
		{"new-keys", []shape{{workloads: []string{"inserts"}, duration: long}}},
		{"million", []shape{{keys: []int{1_000_000}, workloads: writing, duration: longer}, {keys: []int{1_000_000}, workloads: []string{"reads"}}}},
		{"values", []shape{
			{valueBytes: []int{4 << 10, 64 << 10}, workloads: writing, duration: long},
			{valueBytes: []int{4 << 10, 64 << 10}, kinds: []string{"text"}, workloads: []string{"writes"}, duration: long},
			{valueBytes: []int{1 << 20}, kinds: []string{"random", "text"}, workloads: []string{"50/50"}, callers: []int{16}, duration: long},
		}},
		// YCSB's records are ten fields of 100 bytes.
		{"ycsb", []shape{
			{valueBytes: []int{1000}, workloads: []string{"ycsb-a", "ycsb-f"}, duration: long},
			{valueBytes: []int{1000}, workloads: []string{"ycsb-b", "ycsb-c", "ycsb-d", "ycsb-e"}},
		}},
		{"five-nodes", []shape{{nodes: []int{5}}}},
		{kill, []shape{{faults: []string{kill}, keys: []int{5000}, workloads: []string{"50/50"}}}},
		{freeze, []shape{{faults: []string{freeze}, keys: []int{5000}, workloads: []string{"50/50"}}}},
	}
}

func suiteNames() string {
	var names []string
	for _, s := range allSuites() {
		names = append(names, s.name)
	}
	return strings.Join(names, ", ")
}

func findSuite(name string) (suite, error) {
	suites := allSuites()
	if i := slices.IndexFunc(suites, func(s suite) bool { return s.name == name }); i >= 0 {
		return suites[i], nil
	}
	return suite{}, fmt.Errorf("unknown suite %q: choose all, or from %s", name, suiteNames())
}

// chooseCases lists the cases of the named suites, or of no suite.
func chooseCases(names []string, given shape) (cases []benchCase, err error) {
	suites := []suite{{shapes: []shape{{}}}}
	if slices.Equal(names, []string{"all"}) {
		suites = allSuites()
	} else if names != nil {
		if suites, err = resolve("suites", names, findSuite); err != nil {
			return nil, err
		}
	}
	for _, s := range suites {
		for _, own := range s.shapes {
			for _, c := range own.cases(s.name, given) {
				if err := c.check(); err != nil {
					return nil, err
				}
				// Given workloads can leave two shapes with no difference but their length.
				alike := func(other benchCase) bool {
					other.Duration = c.Duration
					return other == c
				}
				if !slices.ContainsFunc(cases, alike) {
					cases = append(cases, c)
				}
			}
		}
	}
	return cases, nil
}

// A shape lists values for each dimension. Every combination is a case.
type shape struct {
	workloads, kinds, distributions, faults []string
	callers, keys, valueBytes, nodes, rates []int
	warmup, duration                        *time.Duration
}

// cases goes through the dimensions in an order that lets a default depend on
// those before it.
func (s shape) cases(suite string, given shape) []benchCase {
	all := []benchCase{{Suite: suite}}
	all = vary(all, given.nodes, s.nodes, func(c *benchCase) (*int, []int) { return &c.Nodes, []int{replicas} })
	all = vary(all, given.valueBytes, s.valueBytes, func(c *benchCase) (*int, []int) { return &c.ValueBytes, []int{usualValueBytes} })
	all = vary(all, given.kinds, s.kinds, func(c *benchCase) (*string, []string) { return &c.Kind, []string{"random"} })
	all = vary(all, given.keys, s.keys, func(c *benchCase) (*int, []int) { return &c.Keys, []int{c.usualKeys()} })
	all = vary(all, given.faults, s.faults, func(c *benchCase) (*string, []string) { return &c.Fault, []string{noFault} })
	all = vary(all, given.rates, s.rates, func(c *benchCase) (*int, []int) { return &c.Rate, []int{c.usualRate()} })
	all = vary(all, given.callers, s.callers, func(c *benchCase) (*int, []int) { return &c.Callers, []int{c.usualCallers()} })
	all = vary(all, given.distributions, s.distributions, func(c *benchCase) (*string, []string) { return &c.Distribution, []string{""} })
	all = vary(all, given.workloads, s.workloads, func(c *benchCase) (*string, []string) { return &c.Workload, []string{"writes", "50/50", "reads"} })
	for i := range all {
		c := &all[i]
		c.Warmup, c.Duration = c.usualTimes()
		c.Warmup, c.Duration = *cmp.Or(given.warmup, s.warmup, &c.Warmup), *cmp.Or(given.duration, s.duration, &c.Duration)
	}
	return all
}

// vary copies each case for each value of one dimension: those given, or else the
// shape's own, or else the usual ones.
func vary[T any](cases []benchCase, given, own []T, dimension func(*benchCase) (field *T, usual []T)) (varied []benchCase) {
	for _, c := range cases {
		field, values := dimension(&c)
		if len(given) > 0 {
			values = given
		} else if len(own) > 0 {
			values = own
		}
		for _, *field = range values {
			varied = append(varied, c)
		}
	}
	return varied
}
