package nemesis

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/shoal/shoal/chaos/history"
)

var errRefused = errors.New("refused")

// A diary is a target that writes down what it is asked, and when.
type diary struct {
	began   time.Time
	lines   []string
	refuses string
}

func (*diary) Kinds() []Kind     { return []Kind{Partition, Crash, Wipe} }
func (*diary) Name(i int) string { return string(rune('a' + i)) }

func (d *diary) Inflict(ctx context.Context, f Fault) error { return d.write(ctx, "+"+string(f.Kind)) }
func (d *diary) Mend(ctx context.Context, f Fault) error    { return d.write(ctx, "-"+string(f.Kind)) }

func (d *diary) write(ctx context.Context, step string) error {
	d.lines = append(d.lines, fmt.Sprint(time.Since(d.began), " ", step))
	if step == "+wipe" {
		time.Sleep(10 * time.Second)
	}
	if step == d.refuses {
		return errRefused
	}
	return ctx.Err()
}

var storm = Schedule{Seed: 7, Duration: 6 * time.Second, Faults: []Fault{
	{Kind: Wipe, Start: 1 * time.Second, End: 5 * time.Second, Nodes: []int{0}},
	{Kind: Crash, Start: 2 * time.Second, End: 5 * time.Second, Nodes: []int{1}},
	{Kind: Partition, Start: 3 * time.Second, End: 5 * time.Second, Nodes: []int{0, 1}, Peers: []int{2}},
}}

func TestRun(t *testing.T) {
	whole := []string{"1s +wipe", "12s +crash", "13s +partition", "15s -partition", "15s -crash", "15s -wipe"}
	for name, c := range map[string]struct {
		refuses string
		timeout time.Duration
		want    []string
		err     error
		open    int
	}{
		"to the end":     {"", time.Hour, whole, nil, 0},
		"cancelled":      {"", 12500 * time.Millisecond, []string{"1s +wipe", "12s +crash", "12.5s -crash", "12.5s -wipe"}, context.DeadlineExceeded, 0},
		"cannot inflict": {"+crash", time.Hour, []string{"1s +wipe", "12s +crash", "12s -crash", "12s -wipe"}, errRefused, 0},
		"cannot mend":    {"-partition", time.Hour, whole, errRefused, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), c.timeout)
				defer cancel()
				d, recorder := &diary{began: time.Now(), refuses: c.refuses}, history.NewRecorder(nil)
				err := Run(ctx, storm, d, recorder)
				if !errors.Is(err, c.err) || err != nil && !strings.Contains(err.Error(), "seed 7: 3 faults in 6s\n    1.000s to    5.000s  wipe n0\n") {
					t.Errorf("got the error %v, want %v and the schedule", err, c.err)
				}
				if diff := cmp.Diff(c.want, d.lines); diff != "" {
					t.Error(diff)
				}
				open := 0
				for _, f := range recorder.History().Faults {
					if f.End.IsZero() {
						open++
					}
				}
				if open != c.open {
					t.Errorf("%d faults are left open in the history, want %d", open, c.open)
				}
			})
		})
	}
}

func TestRunRecordsADestructionOnceItIsDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorder := history.NewRecorder(nil)
		if err := Run(t.Context(), storm, new(diary), recorder); err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, f := range recorder.History().Faults {
			got = append(got, fmt.Sprintf("%v-%v %s %s %v %t", f.Start.Time, f.End.Time, f.Kind, f.Detail, f.Nodes, f.Destroys))
		}
		want := []string{"11s-15s wipe a [a] true", "12s-15s crash b [b] false", "13s-15s partition a,b | c [a b] false"}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	})
}

func TestRunRefusesAnUnsupportedKindBeforeAnyFault(t *testing.T) {
	d := new(diary)
	err := Run(t.Context(), Schedule{Faults: []Fault{{Kind: Crash}, {Kind: Skew}}}, d, history.NewRecorder(nil))
	if err == nil || !strings.Contains(err.Error(), `no fault "skew"`) || d.lines != nil {
		t.Errorf("got %v after %q", err, d.lines)
	}
}
