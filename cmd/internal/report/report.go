package report

import (
	_ "embed" // for the template
	"fmt"
	"html/template"
	"io"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/shoal/shoal/chaos/check"
	"github.com/shoal/shoal/chaos/workload"
	"github.com/shoal/shoal/cmd/internal/trial"
)

//go:embed page.html
var pageText string

// maxViolations is how many violations of one promise are spelled out.
const maxViolations = 10

type page struct {
	*trial.Result
	Command  string
	Promises []promise
	Levels   []workload.Result
	Chart    *chart
}

type promise struct {
	Name   check.Promise
	Judged bool
	Broken int
	Shown  []check.Violation
}

// Write writes the page for r. command is how to run the same schedule again.
func Write(w io.Writer, r *trial.Result, command string) error {
	p := page{Result: r, Command: command, Levels: workload.Results(r.History.Ops), Chart: draw(r)}
	for _, name := range []check.Promise{check.NothingLost, check.NothingReturns, check.NothingInvented, check.Fresh, check.Convergent} {
		broken := r.Report.Broke(name)
		p.Promises = append(p.Promises, promise{
			Name: name, Judged: r.Final || name != check.NothingLost && name != check.Convergent,
			Broken: len(broken), Shown: broken[:min(len(broken), maxViolations)],
		})
	}
	t, err := template.New("page").Funcs(template.FuncMap{
		"count":   func(n int) string { return humanize.Comma(int64(n)) },
		"counter": func(n uint64) string { return humanize.Comma(int64(n)) },
		"span":    span,
		"since":   func(from, to time.Duration) string { return span(to - from) },
		"served":  served,
		"px":      func(x float64) string { return fmt.Sprintf("%.1f", x) },
	}).Parse(pageText)
	if err != nil {
		return err
	}
	return t.Execute(w, p)
}

// span gives a duration to about three digits.
func span(d time.Duration) string {
	switch {
	case d < 10*time.Millisecond:
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	d = d.Round(time.Second)
	return fmt.Sprintf("%d min %d s", d/time.Minute, d%time.Minute/time.Second)
}

// served is the share of requests that were acknowledged. It rounds down, so
// that 100% means all.
func served(r workload.Result) string {
	permille := 1000 * r.Acknowledged / max(r.Acknowledged+r.Failed+r.Indeterminate, 1)
	return fmt.Sprintf("%g%%", float64(permille)/10)
}
