package report

import (
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos/check"
	"github.com/shoal/shoal/chaos/history"
	"github.com/shoal/shoal/cmd/internal/trial"
)

// result is a run in whose second quarter a partition fails every quorum read.
func result(length time.Duration) *trial.Result {
	const requests = 2000
	from, to := length/4, length/2
	at := func(t time.Duration) history.Moment { return history.Moment{Seq: int64(t) + 1, Time: t} }
	r := &trial.Result{
		Nodes: 3, Quiet: length, Converged: length + time.Second, Final: true, Report: new(check.Report),
		History: &history.History{Faults: []history.Fault{{Kind: "partition", Detail: "a | b,c", Start: at(from), End: at(to)}}},
	}
	for t := time.Duration(0); t < length; t += length / requests {
		op := history.Op{Kind: history.Read, Level: history.Quorum(3), Start: at(t), End: at(t + time.Millisecond), Outcome: history.Acknowledged}
		sample := trial.Sample{Time: t, Watched: 100}
		if from <= t && t < to {
			op.Outcome, sample.Differing = history.Failed, 7
		}
		r.History.Ops, r.Samples = append(r.History.Ops, op), append(r.Samples, sample)
	}
	return r
}

func render(t *testing.T, r *trial.Result) string {
	t.Helper()
	var page strings.Builder
	if err := Write(&page, r, "shoal chaos"); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func TestFailuresAreDrawnUnderTheirFaultAtAnyLength(t *testing.T) {
	for _, length := range []time.Duration{10 * time.Second, 10 * time.Minute, time.Hour} {
		c := draw(result(length))
		fault, column := c.Back[0], c.x(c.step(maxColumns))-plotLeft
		covered := 0.0
		for _, b := range c.Boxes {
			if b.X < 0 || b.X+b.W > c.Width || b.Y < 0 || b.H < 0 || b.Y+b.H > c.Height {
				t.Errorf("%v: %+v is off the chart", length, b)
			}
			if inLegend := b.W == b.H; b.Class == string(history.Failed) && !inLegend {
				if covered += b.W; b.X+column < fault.X || b.X > fault.X+fault.W {
					t.Errorf("%v: %+v is not under the fault, %+v", length, b, fault)
				}
			}
		}
		if covered < fault.W-1 {
			t.Errorf("%v: failures cover %.0f of the fault's %.0f", length, covered, fault.W)
		}
		if len(c.Boxes) > 4*maxColumns || len(c.Texts) > 50 {
			t.Errorf("%v: the chart has %d boxes and %d texts", length, len(c.Boxes), len(c.Texts))
		}
		if page := render(t, result(length)); !strings.Contains(page, "75% served") || !strings.Contains(page, "Every promise was kept") {
			t.Errorf("%v: the page lacks its sum or its verdict", length)
		}
	}
}

func TestTextStaysTextAndNothingIsFetched(t *testing.T) {
	const markup = `</svg></pre><script src=x>`
	r := result(time.Minute)
	r.History.Faults[0].Detail, r.Trouble = markup, errors.New(markup)
	r.Report.Violations = []check.Violation{{Promise: check.Fresh, Key: markup, Problem: markup, Ops: []history.Op{{Kind: history.Put, Value: markup}}}}
	page := render(t, r)
	if found := regexp.MustCompile(`<script|<link|<img|href=|url\(|@import|ZgotmplZ`).FindString(page); found != "" {
		t.Errorf("the page has %q", found)
	}
	for _, want := range []string{"&lt;script src=x&gt;", "A promise was broken", `class="violation"`, "strict reads are fresh: broken 1×"} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}

func TestARunThatEndedAtOnce(t *testing.T) {
	page := render(t, &trial.Result{History: new(history.History), Report: new(check.Report), Trouble: errors.New("a has ended")})
	if strings.Contains(page, "NaN") || !strings.Contains(page, "nothing acknowledged is lost: not judged") {
		t.Errorf("the page is:\n%s", page)
	}
}
