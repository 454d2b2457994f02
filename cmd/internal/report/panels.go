package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/shoal/shoal/chaos/check"
	"github.com/shoal/shoal/chaos/history"
	"github.com/shoal/shoal/chaos/nemesis"
	"github.com/shoal/shoal/chaos/workload"
	"github.com/shoal/shoal/cmd/internal/trial"
)

const (
	maxColumns = 240
	// crowded is the length of a run from which words between the faults would hide them.
	crowded = 3 * time.Minute
)

func draw(r *trial.Result) *chart {
	c := &chart{Width: chartWidth, end: max(r.Quiet, time.Second)}
	if r.Converged > 0 {
		c.end = r.Converged + max(r.Converged/50, time.Second)
	} else if len(r.Samples) > 0 {
		c.end = max(c.end, r.Samples[len(r.Samples)-1].Time)
	}
	levels := c.byLevel(r.History.Ops)
	c.faults(r.History.Faults)
	c.availability(levels)
	c.latency(levels)
	c.differences(r)
	// Each fault shades all the panels, so that its effects are seen beneath it.
	var shades []box
	for _, f := range r.History.Faults {
		shades = append(shades, c.during("storm", f.Start.Time, c.endOf(f), 8, c.Height-12))
	}
	c.Back = append(shades, c.Back...)
	c.violations(r.Report.Violations)
	c.axis()
	return c
}

// violations draws a line through every panel where the evidence for each ends.
func (c *chart) violations(violations []check.Violation) {
	marked := map[int]bool{}
	for _, v := range violations {
		var last time.Duration
		for _, op := range v.Ops {
			last = max(last, op.Start.Time, op.End.Time)
		}
		if x := int(c.x(last)); len(v.Ops) > 0 && len(marked) < maxViolations && !marked[x] {
			marked[x] = true
			c.Shapes = append(c.Shapes, shape{"violation", fmt.Sprintf("M%d 32V%.1f", x, c.Height-4)})
			c.write("time bad", float64(x), 27, "✗")
		}
	}
}

func (c *chart) endOf(f history.Fault) time.Duration { return cmp.Or(f.End.Time, c.end) }

func (c *chart) faults(faults []history.Fault) {
	const rowHeight = 16
	c.section("Faults", legendEntry{"network", "links"}, legendEntry{"process", "processes"}, legendEntry{"data", "data"})
	for _, kind := range nemesis.Kinds() {
		class := "process"
		if kind.Network() {
			class = "network"
		} else if kind.Destroys() {
			class = "data"
		}
		rows, count := c.rows(faults, kind), 0
		for i, row := range rows {
			count += len(row)
			c.faultRow(row, class, c.Height+float64(i)*rowHeight, rowHeight-1)
		}
		if count > 0 {
			c.lane(float64(len(rows))*rowHeight-2, string(kind), fmt.Sprint(count, "×"))
		}
	}
}

// rows deals the faults of one kind into as few rows as keep them apart.
func (c *chart) rows(faults []history.Fault, kind nemesis.Kind) (rows [][]history.Fault) {
	for _, f := range faults {
		if f.Kind != string(kind) {
			continue
		}
		i := slices.IndexFunc(rows, func(row []history.Fault) bool { return c.endOf(row[len(row)-1]) <= f.Start.Time })
		if i < 0 {
			i, rows = len(rows), append(rows, nil)
		}
		rows[i] = append(rows[i], f)
	}
	return rows
}

// faultRow names each fault's victims inside its bar, or else before it, if
// there is room. The bar's tip always does.
func (c *chart) faultRow(row []history.Fault, class string, y, height float64) {
	const letterWidth, margin = 6, 4
	free := float64(plotLeft)
	for _, f := range row {
		b := c.during(class, f.Start.Time, c.endOf(f), y, height)
		b.Tip = fmt.Sprintf("%s %s, for %s", f.Kind, f.Detail, span(c.endOf(f)-f.Start.Time))
		switch width := float64(len(f.Detail))*letterWidth + 2*margin; {
		case width < b.W:
			c.write("inside", b.X+margin, y+height/2, f.Detail)
		case width+2*margin < b.X-free && c.end < crowded:
			c.write("before", b.X-margin, y+height/2, f.Detail)
		}
		c.Boxes, free = append(c.Boxes, b), b.X+b.W
	}
}

// A level is the requests at one level, whole and column by column.
type level struct {
	workload.Result
	step    time.Duration
	columns []column
}

// A column counts a request for as long as it was under way, so that one which
// hangs shows for all that time.
type column struct {
	outcomes  map[history.Outcome]int
	total     int
	latencies []time.Duration // of those acknowledged
}

func (c *chart) byLevel(ops []history.Op) (levels []level) {
	step, results := c.step(maxColumns), workload.Results(ops)
	for _, name := range []string{"any", "one", "quorum", "all"} {
		at := slices.IndexFunc(results, func(r workload.Result) bool { return r.Level == name })
		if at < 0 {
			continue
		}
		l := level{Result: results[at], step: step, columns: make([]column, c.end/step+1)}
		for i := range ops {
			if workload.LevelName(&ops[i]) == name {
				l.add(&ops[i])
			}
		}
		levels = append(levels, l)
	}
	return levels
}

func (l *level) add(op *history.Op) {
	for i := int(op.Start.Time / l.step); i <= int(op.End.Time/l.step) && i < len(l.columns); i++ {
		col := &l.columns[i]
		if col.total++; col.outcomes == nil {
			col.outcomes = map[history.Outcome]int{}
		}
		if col.outcomes[op.Outcome]++; op.Outcome == history.Acknowledged {
			col.latencies = append(col.latencies, op.End.Time-op.Start.Time)
		}
	}
}

// bar returns the part of column i of l between two heights.
func (c *chart) bar(class string, l level, i int, top, bottom float64) box {
	return c.during(class, time.Duration(i)*l.step, time.Duration(i+1)*l.step, top, bottom-top)
}

func (c *chart) availability(levels []level) {
	const height = 26
	c.section("Availability, by level",
		legendEntry{string(history.Acknowledged), "served"}, legendEntry{string(history.Indeterminate), "write in doubt"}, legendEntry{string(history.Failed), "failed"})
	for _, l := range levels {
		top := c.lane(height, l.Level, served(l.Result)+" served")
		for i, col := range l.columns {
			y := top
			for _, outcome := range []history.Outcome{history.Failed, history.Indeterminate, history.Acknowledged} {
				if n := col.outcomes[outcome]; n > 0 {
					next := y + height*float64(n)/float64(col.total)
					c.Boxes, y = append(c.Boxes, c.bar(string(outcome), l, i, y, next)), next
				}
			}
		}
	}
}

func (c *chart) latency(levels []level) {
	const height, least, most = 38, 100 * time.Microsecond, 3 * time.Second
	c.section("Latency of served requests, from 0.1 ms to 3 s on a log scale", legendEntry{"median", "median"}, legendEntry{"slowest", "slowest"})
	for _, l := range levels {
		bottom := c.lane(height, l.Level, "") + height
		c.write("sum", plotRight+labelGap, bottom-height/2-7, span(l.Median)+" median")
		c.write("note", plotRight+labelGap, bottom-height/2+7, span(l.P99)+" p99")
		y := func(d time.Duration) float64 {
			return bottom - height*math.Log(float64(min(max(d, least), most))/float64(least))/math.Log(float64(most/least))
		}
		for i, col := range l.columns {
			if n := len(col.latencies); n > 0 {
				slices.Sort(col.latencies)
				slowest := c.bar("slowest", l, i, y(col.latencies[n-1]), bottom)
				slowest.Tip = fmt.Sprintf("median %s, slowest %s", span(col.latencies[n/2]), span(col.latencies[n-1]))
				c.Boxes = append(c.Boxes, slowest, c.bar("median", l, i, y(col.latencies[n/2]), bottom))
			}
		}
		c.rule(bottom)
	}
}

func (c *chart) differences(r *trial.Result) {
	const height = 84
	peak, watched := 0, 0
	for _, s := range r.Samples {
		peak, watched = max(peak, s.Differing), max(watched, s.Watched)
	}
	c.section(fmt.Sprintf("Keys whose owners differ, of %d watched", watched))
	top := c.lane(height, "", "")
	bottom := top + height
	c.write("name", plotLeft-labelGap, top+4, fmt.Sprint(max(peak, 1)))
	c.write("name", plotLeft-labelGap, bottom-4, "0")
	var path strings.Builder
	fmt.Fprintf(&path, "M%d %.1f", plotLeft, bottom)
	for _, s := range r.Samples {
		if s.Time <= c.end {
			fmt.Fprintf(&path, "L%.1f %.1f", c.x(s.Time), bottom-height*float64(s.Differing)/float64(max(peak, 1)))
		}
	}
	fmt.Fprintf(&path, "V%.1f", bottom)
	c.rule(bottom)
	c.Shapes = append(c.Shapes, shape{"differing", path.String()})
	if r.Converged == 0 {
		c.write("sum bad", plotRight+labelGap, top+height/2, "not seen equal")
		return
	}
	c.Shapes = append(c.Shapes, shape{"converged", fmt.Sprintf("M%.1f %.1fV%.1f", c.x(r.Converged), top, bottom)})
	c.write("sum good", plotRight+labelGap, top+height/2-7, "all keys equal")
	c.write("note", plotRight+labelGap, top+height/2+7, span(r.Converged-r.Quiet)+" after the load")
}
