package load

import (
	"fmt"
	"strings"
)

// Workload is a mix of reads and overwrites of uniformly chosen keys.
type Workload struct {
	Name        string
	ReadPercent int
}

// Workloads lists the named mixes.
func Workloads() []Workload {
	return []Workload{{"writes", 0}, {"50/50", 50}, {"reads", 100}}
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
