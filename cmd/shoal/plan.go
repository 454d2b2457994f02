package main

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shoal/shoal/node/plan"
	"github.com/shoal/shoal/ring"
)

// A share is a flag for a probability: a fraction, or a percentage if it is
// above 1 or ends in %.
type share float64

func (s *share) Type() string   { return "share" }
func (s *share) String() string { return strconv.FormatFloat(float64(*s), 'g', -1, 64) }

func (s *share) Set(text string) error {
	digits, percentage := strings.CutSuffix(text, "%")
	p, err := strconv.ParseFloat(digits, 64)
	if err == nil && (percentage || p > 1) {
		p, err = strconv.ParseFloat(digits+"e-2", 64) // a division would round twice
	}
	if err != nil || !(p >= 0 && p <= 1) {
		return errors.New("it must be a fraction such as 0.95, or a percentage such as 95%")
	}
	*s = share(p)
	return nil
}

// A planner is one run of the plan command.
type planner struct {
	cmd                             *cobra.Command
	nodes, n, zones, need, requests count
	uptime, zoneUptime, target      share
	simulate, json                  bool
	seed                            uint64
	random                          *rand.Rand
}

func planCommand() *cobra.Command {
	p := &planner{n: 3, requests: 200_000}
	p.cmd = &cobra.Command{
		Use:   "plan --uptime SHARE",
		Short: "Work out how many machines you need",
		Long: `Work out the chance that a request can be served at each level, and which
levels are fresh together. It needs no cluster.

With --need, print the chance that so many of 1, 2, 3... machines are up.
With --target, find the smallest cluster that reaches an availability.

The figures are exact, and assume that machines and zones fail independently.`,
		Example: `  shoal plan --nodes 5 --n 3 --uptime 0.95
  shoal plan --nodes 6 --uptime 99% --zones 3 --zone-uptime 99.9% --simulate
  shoal plan --need 3 --uptime 0.90
  shoal plan --target 99.999 --uptime 0.99`,
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(*cobra.Command, []string) error { return p.run() },
	}
	flags := p.cmd.Flags()
	flags.Var(&p.nodes, "nodes", "the number of machines (default N)")
	flags.Var(&p.n, "n", "the number of replicas")
	flags.Var(&p.uptime, "uptime", "how much of the time a machine is up, as 0.95 or 95%")
	flags.Var(&p.zones, "zones", "deal the machines among this many zones")
	flags.Var(&p.zoneUptime, "zone-uptime", "how much of the time a zone is up")
	flags.Var(&p.need, "need", "print the chance that at least this many machines are up")
	flags.Var(&p.target, "target", "find the least that reaches this availability, such as 99.999")
	flags.BoolVar(&p.simulate, "simulate", false, "check the figures by sampling failures against the ring and the quorum tally")
	flags.Var(&p.requests, "samples", "how many requests to simulate for each figure")
	flags.Uint64Var(&p.seed, "seed", 1, "the seed of the simulation")
	flags.BoolVar(&p.json, "json", false, "print the figures as JSON")
	return p.cmd
}

func (p *planner) check(c plan.Cluster) error {
	switch given := p.cmd.Flags().Changed; {
	case !given("uptime"):
		return errors.New("say how much of the time a machine is up, such as --uptime 0.95")
	case given("zones") != given("zone-uptime"):
		return errors.New("--zones and --zone-uptime go together")
	case given("target") && (p.target == 0 || p.target == 1):
		return errors.New("--target must be above 0 and below 100%")
	case given("target") && given("nodes"):
		return errors.New("--target finds the number of nodes; leave out --nodes")
	case p.need > plan.MaxNodes:
		return fmt.Errorf("--need may be at most %d", plan.MaxNodes)
	case given("nodes") && p.need > p.nodes:
		return fmt.Errorf("%d of %d machines can never be up; raise --nodes, or leave it out", p.need, p.nodes)
	case p.simulate && max(p.nodes, p.need) > ring.MaxMembers:
		return fmt.Errorf("--simulate uses the real ring, which takes at most %d nodes", ring.MaxMembers)
	}
	return c.Check()
}

// A figure is one row of a plan.
type figure struct {
	Level           string     `json:"level,omitzero"`
	Nodes           int        `json:"nodes"`
	N               int        `json:"n,omitzero"`
	Need            int        `json:"need"`
	Up              float64    `json:"available"`
	Down            float64    `json:"unavailable"`
	DowntimeSeconds float64    `json:"downtime_seconds_a_year"`
	FreshAfter      []string   `json:"fresh_after_writes_at,omitzero"`
	Reached         *bool      `json:"reaches_target,omitzero"`
	Simulated       *simulated `json:"simulated,omitzero"`

	sloppy bool
}

type simulated struct {
	Up     float64 `json:"available"`
	Margin float64 `json:"margin"`
	Agrees bool    `json:"agrees"`
}

func (f figure) chance() plan.Chance { return plan.Chance{Up: f.Up, Down: f.Down} }

func (p *planner) run() error {
	c := plan.Cluster{Nodes: int(cmp.Or(p.nodes, p.n)), N: int(p.n), Uptime: float64(p.uptime), Zones: int(p.zones), ZoneUptime: float64(p.zoneUptime)}
	if err := p.check(c); err != nil {
		return usageError{err}
	}
	p.random = rand.New(rand.NewPCG(p.seed, 0))
	work, show := p.levels, p.showLevels
	if p.need > 0 {
		work, show = p.curve, p.showCurve
	} else if p.target > 0 {
		show = p.showLeast
	}
	stop := announce(p.cmd, "working out the figures")
	figures, err := work(c)
	if stop(); err != nil {
		return err
	}
	if p.json {
		err = writeJSON(p.cmd.OutOrStdout(), struct {
			Figures []figure `json:"figures"`
			Assumes string   `json:"assumes"`
		}{figures, p.assumption()})
	} else {
		err = printf(p.cmd, "%s\n%s", show(c, figures), p.footnotes())
	}
	for _, f := range figures {
		if err == nil && f.Simulated != nil && !f.Simulated.Agrees {
			err = errors.New("the simulation disagrees with an exact figure")
		}
	}
	return err
}

// complete fills in a figure from its chance, and samples it if that was asked for.
func (p *planner) complete(f figure, exact plan.Chance, simulate func() (plan.Sample, error)) (figure, error) {
	f.Up, f.Down, f.DowntimeSeconds = exact.Up, exact.Down, exact.Down*plan.Year.Seconds()
	if p.target > 0 {
		f.Reached = new(exact.Reaches(float64(p.target)))
	}
	if !p.simulate {
		return f, p.cmd.Context().Err()
	}
	s, err := simulate()
	if err == nil {
		f.Simulated = &simulated{s.Chance().Up, s.Margin(exact), s.Agrees(exact)}
	}
	return f, err
}

// levels returns a figure for each level: in the given cluster, or in the least
// that reaches the target.
func (p *planner) levels(given plan.Cluster) (figures []figure, _ error) {
	for _, l := range plan.Levels() {
		c := given
		if p.target > 0 {
			c, _ = c.Least(l, float64(p.target))
		}
		f := figure{Level: l.Name, Nodes: c.Nodes, N: c.N, Need: c.Need(l), FreshAfter: []string{}, sloppy: l.Sloppy}
		for _, write := range plan.Levels() {
			if c.Fresh(l, write) {
				f.FreshAfter = append(f.FreshAfter, write.Name)
			}
		}
		f, err := p.complete(f, c.Serves(l), func() (plan.Sample, error) {
			return c.SimulateServes(p.cmd.Context(), l, int(p.requests), p.random)
		})
		if err != nil {
			return nil, err
		}
		figures = append(figures, f)
	}
	return figures, nil
}

// curve returns a figure for 1, 2, 3... machines: up to --nodes, or else to the
// target. It ends early if the zones alone would miss that.
func (p *planner) curve(c plan.Cluster) (figures []figure, _ error) {
	const defaultTarget = 0.99999
	need, target, last := int(p.need), cmp.Or(float64(p.target), defaultTarget), plan.MaxNodes
	if p.simulate {
		last = ring.MaxMembers
	}
	// ceiling is what any number of such machines could reach.
	ceiling := c
	ceiling.Nodes = plan.MaxNodes
	if best := ceiling.AtLeast(need); !best.Reaches(target) {
		target = best.Up - best.Down/1000
	}
	for c.Nodes = 1; c.Nodes <= cmp.Or(int(p.nodes), last); c.Nodes++ {
		f, err := p.complete(figure{Nodes: c.Nodes, Need: need}, c.AtLeast(need), func() (plan.Sample, error) {
			return c.SimulateAtLeast(p.cmd.Context(), need, int(p.requests), p.random)
		})
		if err != nil {
			return nil, err
		}
		if figures = append(figures, f); p.nodes == 0 && c.Nodes >= need && f.chance().Reaches(target) {
			break
		}
	}
	return figures, nil
}
