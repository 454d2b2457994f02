package main

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/shoal/shoal/node/plan"
	"github.com/shoal/shoal/ring"
)

// percent shows three decimals, or as many more as give three digits of what is
// missing. It says 0 or 100 only if that is so.
func percent(c plan.Chance) string {
	const mostDecimals, least = 10, 1e-12
	switch {
	case c.Down == 0:
		return "100%"
	case c.Down < least:
		return ">99.9999999999%"
	case c.Up > 0 && c.Up < 1e-5:
		return "<0.001%"
	}
	decimals := min(max(3, 2-int(math.Floor(math.Log10(100*c.Down)))), mostDecimals)
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(100*c.Up, 'f', decimals, 64), "0"), ".") + "%"
}

func sharePercent[F ~float64](p F) string {
	return strconv.FormatFloat(100*float64(p), 'g', 12, 64) + "%"
}

func downtime(c plan.Chance) string {
	d := c.Downtime()
	for _, unit := range []struct {
		name   string
		length time.Duration
	}{{"days", 24 * time.Hour}, {"hours", time.Hour}, {"min", time.Minute}, {"s", time.Second}, {"ms", time.Millisecond}} {
		if d >= unit.length {
			return fmt.Sprintf("%.1f %s", float64(d)/float64(unit.length), unit.name)
		}
	}
	return "under 1 ms"
}

// grid lays out figures, between the cells that the two functions give. Cells
// are parted by tabs.
func (p *planner) grid(figures []figure, firstHeads, lastHead string, first, last func(figure) string) string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	if p.simulate {
		lastHead = "SIMULATED\t" + lastHead
	}
	fmt.Fprintf(w, "%s\tAVAILABLE\tDOWN A YEAR\t%s\n", firstHeads, lastHead)
	for _, f := range figures {
		fmt.Fprintf(w, "%s\t%s\t%s\t", first(f), percent(f.chance()), downtime(f.chance()))
		if s := f.Simulated; s != nil {
			verdict := "agrees"
			if !s.Agrees {
				verdict = "DISAGREES"
			}
			fmt.Fprintf(w, "%.3f%% ± %.3f, %s\t", 100*s.Up, 100*s.Margin, verdict)
		}
		fmt.Fprintln(w, last(f))
	}
	w.Flush()
	var trimmed strings.Builder
	for line := range strings.Lines(out.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return trimmed.String()
}

func (p *planner) machines() string {
	text := "each up " + sharePercent(p.uptime) + " of the time"
	if p.zones > 0 {
		text += fmt.Sprintf(", in %s that are each up %s", counted(int(p.zones), "zone"), sharePercent(p.zoneUptime))
	}
	return text
}

func (p *planner) showLevels(c plan.Cluster, figures []figure) string {
	text := fmt.Sprintf("%s with N=%d, %s.\n\n", counted(c.Nodes, "node"), c.N, p.machines())
	text += p.grid(figures, "LEVEL\tNEEDS", "READS ARE FRESH AFTER WRITES AT", func(f figure) string {
		if f.sloppy {
			return fmt.Sprintf("%s\t%d of %s", f.Level, f.Need, counted(c.Nodes, "node"))
		}
		return fmt.Sprintf("%s\t%d of %s", f.Level, f.Need, counted(c.Owners(), "owner"))
	}, func(f figure) string { return cmp.Or(strings.Join(f.FreshAfter, ", "), "none") })
	switch {
	case c.Nodes < c.N:
		text += "\nThere are fewer nodes than replicas, so every node is an owner.\n"
	case c.Nodes > ring.MaxMembers:
		text += fmt.Sprintf("\nA cluster has at most %d members.\n", ring.MaxMembers)
	}
	return text
}

func (p *planner) showLeast(_ plan.Cluster, figures []figure) string {
	return fmt.Sprintf("The least that reaches %s, with nodes %s.\n\n", sharePercent(p.target), p.machines()) +
		p.grid(figures, "LEVEL\tN\tNODES", "", func(f figure) string {
			return fmt.Sprintf("%s\t%d\t%d", f.Level, f.N, f.Nodes)
		}, func(f figure) string {
			if *f.Reached {
				return ""
			}
			return "out of reach; this is the closest"
		})
}

func (p *planner) showCurve(_ plan.Cluster, figures []figure) string {
	const barWidth = 40
	text := fmt.Sprintf("The chance that at least %d of so many machines are up, %s.\n\n", p.need, p.machines())
	text += p.grid(figures, "MACHINES", "", func(f figure) string { return strconv.Itoa(f.Nodes) }, func(f figure) string {
		return strings.Repeat("█", int(math.Round(f.Up*barWidth)))
	})
	if last := figures[len(figures)-1]; last.Reached != nil && *last.Reached {
		text += fmt.Sprintf("\nIt takes %s to reach %s.\n", counted(last.Nodes, "machine"), sharePercent(p.target))
	} else if last.Reached != nil && p.simulate && last.Nodes == ring.MaxMembers {
		text += fmt.Sprintf("\nA simulation stops at %d machines, short of %s; leave out --simulate to go on.\n", last.Nodes, sharePercent(p.target))
	} else if last.Reached != nil {
		text += fmt.Sprintf("\n%s is out of reach.\n", sharePercent(p.target))
	}
	return text
}

func (p *planner) assumption() string {
	if p.zones > 0 {
		return "Machines fail independently of each other, and so do zones."
	}
	return "Machines fail independently of each other."
}

func (p *planner) footnotes() string {
	text := "The figures are exact under one assumption: " + strings.ToLower(p.assumption())
	if p.simulate {
		text += fmt.Sprintf("\nEach was sampled with %s. A right figure falls outside its margin less than once in %s.",
			counted(int(p.requests), "request"), counted(int(1/plan.FalseAlarm), "run"))
	}
	return text
}
