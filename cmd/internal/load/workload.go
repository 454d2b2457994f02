package load

import (
	"fmt"
	"strings"
)

// Workload is a mix of operations. What the percentages leave is overwrites.
type Workload struct {
	Name          string
	ReadPercent   int
	InsertPercent int // writes of new keys
	ScanPercent   int
	ModifyPercent int // a read and then a write of the same key, as one operation
	Distribution  Distribution
}

// Workloads lists the named mixes.
func Workloads() []Workload {
	return []Workload{
		{Name: "writes", Distribution: Uniform},
		{Name: "50/50", ReadPercent: 50, Distribution: Uniform},
		{Name: "reads", ReadPercent: 100, Distribution: Uniform},
		{Name: "inserts", InsertPercent: 100, Distribution: Uniform},
		{Name: "ycsb-a", ReadPercent: 50, Distribution: Zipfian},
		{Name: "ycsb-b", ReadPercent: 95, Distribution: Zipfian},
		{Name: "ycsb-c", ReadPercent: 100, Distribution: Zipfian},
		{Name: "ycsb-d", ReadPercent: 95, InsertPercent: 5, Distribution: Latest},
		{Name: "ycsb-e", ScanPercent: 95, InsertPercent: 5, Distribution: Zipfian},
		{Name: "ycsb-f", ReadPercent: 50, ModifyPercent: 50, Distribution: Zipfian},
	}
}

func (w Workload) validate() error {
	switch w.Distribution {
	case "", Uniform, Zipfian, Latest:
		return nil
	}
	return fmt.Errorf("unknown distribution %q: choose %s, %s or %s", w.Distribution, Uniform, Zipfian, Latest)
}

// ParseWorkload finds one of Workloads by its name.
func ParseWorkload(name string) (Workload, error) {
	var known []string
	for _, w := range Workloads() {
		if w.Name == name {
			return w, nil
		}
		known = append(known, w.Name)
	}
	return Workload{}, fmt.Errorf("unknown workload %q: choose from %s", name, strings.Join(known, ", "))
}
