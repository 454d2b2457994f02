package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shoal/shoal/chaos/nemesis"
	"github.com/shoal/shoal/chaos/workload"
	"github.com/shoal/shoal/cmd/internal/report"
	"github.com/shoal/shoal/cmd/internal/trial"
)

// The history of a run is kept in memory, so its length has a limit.
const shortestChaos, longestChaos = time.Second, time.Hour

type chaosFlags struct {
	nodes                    count
	duration                 time.Duration
	seed                     uint64
	faults                   []string
	report, evidence, binary string
}

func chaosCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "chaos",
		Short: "Break a cluster of real processes, and check its promises",
		Long: `Start a cluster of real processes on loopback, kill and freeze them and cut
their links while clients read and write, and then check every promise.

It needs no root, touches no other cluster, and removes its data. The exit status
is 1 if a promise was broken. A seed replays the faults, but not their timing
against the requests.`,
		Example: `  shoal chaos
  shoal chaos --duration 10m --seed 7 --report long.html
  shoal chaos --faults partition,crash --evidence failed-run`,
		Args: takes(0, 0),
	}
	f := chaosFlags{nodes: 5, duration: time.Minute}
	flags := cmd.Flags()
	flags.Var(&f.nodes, "nodes", "how many nodes to run")
	flags.Var(period{value: &f.duration}, "duration", "how long the faults and requests go on")
	flags.Uint64Var(&f.seed, "seed", 0, "the `number` that decides the faults and the requests (default: a new one)")
	flags.StringSliceVar(&f.faults, "faults", nil, fmt.Sprintf("the `kinds` to choose from (default: all of %v)", trial.Kinds()))
	flags.StringVar(&f.report, "report", "shoal-chaos.html", "the `file` for the HTML report")
	flags.StringVar(&f.evidence, "evidence", "", "a `directory` in which to keep the history and the nodes' logs")
	flags.StringVar(&f.binary, "binary", "", "the shoal `program` that the nodes run (default: this one)")
	asJSON := jsonFlag(cmd, "print the verdict as JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !flags.Changed("seed") {
			f.seed = rand.Uint64N(math.MaxUint32) // short enough to type
		}
		config, err := f.plan()
		if err != nil {
			return err
		}
		if err := f.prepareOutput(); err != nil {
			return err
		}
		result, err := holdTrial(cmd, config)
		if err != nil {
			return err
		}
		var page bytes.Buffer
		if err = report.Write(&page, result, f.commandLine()); err == nil {
			err = os.WriteFile(f.report, page.Bytes(), 0o666)
		}
		if err == nil {
			defer notef(cmd, "The report is in %s.", f.report)
		}
		return errors.Join(verdict(result, f.commandLine()), err, printTrial(cmd, result, *asJSON))
	}
	return cmd
}

func printTrial(cmd *cobra.Command, r *trial.Result, asJSON bool) error {
	if !asJSON {
		return printf(cmd, "%s", describeTrial(r))
	}
	return writeJSON(jsonOutput(cmd), struct {
		Passed        bool   `json:"passed"`
		Seed          uint64 `json:"seed"`
		Operations    int    `json:"operations"`
		Faults        int    `json:"faults"`
		Violations    int    `json:"violations"`
		DurableWrites int    `json:"durable_writes"`
		StrictReads   int    `json:"strict_reads"`
	}{r.Err() == nil, r.Seed, len(r.History.Ops), len(r.History.Faults), len(r.Report.Violations), r.Report.DurableWrites, r.Report.FreshReads})
}

func (f *chaosFlags) plan() (config trial.Config, err error) {
	if f.nodes < trial.MinNodes || f.nodes > trial.MaxNodes {
		return config, usagef("--nodes %d is impossible: chaos runs from %d to %d", f.nodes, trial.MinNodes, trial.MaxNodes)
	}
	if f.duration < shortestChaos || f.duration > longestChaos {
		return config, usagef("--duration %v is impossible: it must be from %v to %v", f.duration, shortestChaos, longestChaos)
	}
	var kinds []nemesis.Kind
	for _, name := range f.faults {
		if !slices.Contains(trial.Kinds(), nemesis.Kind(name)) {
			return config, usagef("--faults has %q, which is not one of %v", name, trial.Kinds())
		}
		kinds = append(kinds, nemesis.Kind(name))
	}
	if kinds == nil {
		kinds = trial.Kinds()
	}
	config = trial.Config{Binary: f.binary, Nodes: int(f.nodes), Evidence: f.evidence}
	if config.Binary == "" {
		if config.Binary, err = os.Executable(); err != nil {
			return config, fmt.Errorf("find this program, for the nodes to run: %w; name it with --binary", err)
		}
	}
	config.Schedule, err = nemesis.Plan(nemesis.Config{Seed: f.seed, Nodes: config.Nodes, Duration: f.duration, Kinds: kinds})
	return config, err
}

// prepareOutput finds a bad path before a long run instead of after it. An
// earlier report stays until there is a new one.
func (f *chaosFlags) prepareOutput() error {
	if f.evidence != "" {
		if err := os.MkdirAll(f.evidence, 0o777); err != nil {
			return fmt.Errorf("--evidence: %w", err)
		}
	}
	_, absent := os.Lstat(f.report)
	file, err := os.OpenFile(f.report, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return fmt.Errorf("--report: %w", err)
	}
	if file.Close(); absent != nil {
		return os.Remove(f.report)
	}
	return nil
}

// commandLine gives the same schedule again.
func (f *chaosFlags) commandLine() string {
	line := fmt.Sprintf("shoal chaos --nodes %d --duration %v --seed %d", f.nodes, f.duration, f.seed)
	if len(f.faults) > 0 {
		line += " --faults " + strings.Join(f.faults, ",")
	}
	return line
}

// holdTrial shows progress on one line of a terminal, or else as a line now and then.
func holdTrial(cmd *cobra.Command, config trial.Config) (*trial.Result, error) {
	const logInterval = 10 * time.Second
	ctx, stop := outlastTerminal(cmd.Context())
	defer stop()
	length := config.Schedule.Duration
	notef(cmd, "Seed %d: %s in %v, on %d nodes.", config.Schedule.Seed, counted(len(config.Schedule.Faults), "fault"), length, config.Nodes)
	describe := func(p trial.Progress) string {
		switch p.Phase {
		case trial.Starting:
			return "starting the nodes"
		case trial.Converging:
			return "waiting for the replicas to converge"
		case trial.Purging:
			return "waiting for tombstones to be purged"
		}
		return fmt.Sprintf("%s%d of %d keys differ; %s", bar(p.Time.Milliseconds(), length.Milliseconds()),
			p.Differing, p.Watched, cmp.Or(strings.Join(p.Faults, ", "), "calm"))
	}
	m := startMeter(cmd, describe)
	defer m.stop()
	config.Progress = m.set
	if _, ok := terminal(cmd.ErrOrStderr()); !ok {
		next := logInterval
		config.Progress = func(p trial.Progress) {
			if p.Time >= next {
				notef(cmd, "%6v  %s", p.Time.Truncate(time.Second), describe(p))
				next = p.Time.Truncate(logInterval) + logInterval
			}
		}
	}
	return trial.Run(ctx, config)
}

// verdict hides the errors that it quotes from the exit status: a trial that
// failed is always 1.
func verdict(r *trial.Result, commandLine string) error {
	if err := r.Err(); err != nil {
		return errors.New(err.Error() + "\nFor the same faults again: " + commandLine)
	}
	return nil
}

func describeTrial(r *trial.Result) string {
	var served, failed, doubtful int
	for _, level := range workload.Results(r.History.Ops) {
		served, failed, doubtful = served+level.Acknowledged, failed+level.Failed, doubtful+level.Indeterminate
	}
	converged := "never"
	if r.Converged > 0 {
		converged = fmt.Sprintf("%.1fs after the last request", (r.Converged - r.Quiet).Seconds())
	}
	outcome := "Every promise was kept."
	if r.Err() != nil {
		outcome = "FAILED, with " + counted(len(r.Report.Violations), "violation") + "."
	}
	c := r.Counts
	return fmt.Sprintf(`operations         %d (%d acknowledged, %d failed, %d in doubt)
faults             %d
hints stored       %d
siblings made      %d
keys repaired      %d (%d by reads, %d by exchange)
tombstones purged  %d
converged          %s
judged             %d durable writes and %d strict reads, on %d keys

%s`, len(r.History.Ops), served, failed, doubtful, len(r.History.Faults), c.HintsStored, c.SiblingsMade,
		c.ReadRepairs+c.RecordsExchanged, c.ReadRepairs, c.RecordsExchanged, c.RecordsPurged, converged,
		r.Report.DurableWrites, r.Report.FreshReads, r.Report.Keys, outcome)
}
