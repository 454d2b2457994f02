package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
)

// report is all that a race has measured so far. The table and the chart are made
// from it alone.
type report struct {
	Rounds   int         `json:"rounds"`
	Cores    int         `json:"cores"`
	Platform string      `json:"platform"`
	Systems  []system    `json:"systems"`
	Cases    []benchCase `json:"cases"`
	Samples  []sample    `json:"samples"`
}

// sample is one system's figures for one case in one round.
type sample struct {
	Case         int     `json:"case"` // an index into Cases
	System       string  `json:"system"`
	Round        int     `json:"round"`
	OpsPerSecond float64 `json:"ops_per_second"`
	P50Millis    float64 `json:"p50_ms"`
	P99Millis    float64 `json:"p99_ms"`
	Attempts     int64   `json:"attempts"`
	Errors       int64   `json:"errors"`
	Wrong        int64   `json:"wrong"`
	Slow         int64   `json:"slow"`
	Misses       int64   `json:"misses"`
	SampleError  string  `json:"sample_error,omitempty"`
	// Failure, if set, is why the round does not count.
	Failure string `json:"failure,omitempty"`
	footprint
}

func (rep *report) save(path string) error {
	if path == "" {
		return nil
	}
	encoded, err := json.MarshalIndent(rep, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(encoded, '\n'), 0o666)
}

func readReport(path string) (*report, error) {
	encoded, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	rep := new(report)
	if err := json.Unmarshal(encoded, rep); err != nil {
		return nil, fmt.Errorf("%s is not a file of --json: %w", path, err)
	}
	if len(rep.Samples) == 0 {
		return nil, fmt.Errorf("%s holds no measurement", path)
	}
	for i, saved := range rep.Systems {
		for _, known := range allSystems() {
			if known.Name == saved.Name {
				rep.Systems[i].versus = known.versus
			}
		}
	}
	return rep, nil
}

// row is one system's rounds of one case.
type row struct {
	benchCase
	system   string
	rounds   []sample // those that count
	failures []string // why the others do not
	// ratio is how many times better Shoal is, by the same kind of interface, or
	// zero if either has no figure.
	ratio float64
}

// rows has a case's rows together.
func (rep *report) rows() (all []row) {
	for index, c := range rep.Cases {
		rows := map[string]row{}
		for _, s := range rep.Samples {
			if s.Case != index {
				continue
			}
			r := rows[s.System]
			r.benchCase, r.system = c, s.System
			if s.Failure == "" {
				r.rounds = append(r.rounds, s)
			} else {
				r.failures = append(r.failures, s.Failure)
			}
			rows[s.System] = r
		}
		for _, sys := range rep.Systems {
			r, ran := rows[sys.Name]
			if shoal := rows[cmp.Or(sys.versus, shoalName)]; shoal.system != r.system && shoal.merit() > 0 && r.merit() > 0 {
				r.ratio = shoal.merit() / r.merit()
			}
			if ran {
				all = append(all, r)
			}
		}
	}
	return all
}

// judgedBy gives the figure that a case's ratios compare. Throughput has no name.
func (c benchCase) judgedBy() (name string, figure func(sample) float64, moreIsBetter bool) {
	switch {
	case c.Fault != noFault:
		// None counts as one, so that the ratio is finite and understates.
		return "failed or slow", func(s sample) float64 { return float64(max(s.Errors+s.Slow, 1)) }, false
	case c.Rate > 0:
		return "p99", func(s sample) float64 { return s.P99Millis }, false
	case c.Callers == 1:
		return "p50", func(s sample) float64 { return s.P50Millis }, false
	}
	return "", func(s sample) float64 { return s.OpsPerSecond }, true
}

// merit is greater for the better system, and zero for one with no figure.
func (r row) merit() float64 {
	if len(r.rounds) == 0 {
		return 0
	}
	_, figure, moreIsBetter := r.judgedBy()
	m := r.median(figure)
	if moreIsBetter || m == 0 {
		return m
	}
	return 1 / m
}

func (r row) sorted(figure func(sample) float64) []float64 {
	figures := make([]float64, len(r.rounds))
	for i, s := range r.rounds {
		figures[i] = figure(s)
	}
	slices.Sort(figures)
	return figures
}

func (r row) median(figure func(sample) float64) float64 {
	sorted := r.sorted(figure)
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// trouble says what went wrong that no fault explains, if anything.
func (r row) trouble() error {
	if len(r.failures) > 0 {
		return fmt.Errorf("%s in %s: %d of its rounds failed: %q", r.system, r.benchCase, len(r.failures), r.failures[0])
	}
	for _, s := range r.rounds {
		if s.Wrong > 0 || s.Errors > 0 && r.Fault == noFault {
			return fmt.Errorf("%s in %s: round %d had %d errors, %d of them wrong values, such as %q", r.system, r.benchCase, s.Round, s.Errors, s.Wrong, s.SampleError)
		}
	}
	return nil
}

func verdict(rows []row) error {
	var troubles []error
	for _, r := range rows {
		troubles = append(troubles, r.trouble())
	}
	return errors.Join(troubles...)
}
