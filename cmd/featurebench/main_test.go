package main

import (
	"context"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestBothPartsRunAtATinySize(t *testing.T) {
	var out strings.Builder
	b := bench{
		binary: filepath.Join(t.TempDir(), "shoal"), dir: t.TempDir(), only: "features,scale", out: &out,
		features: strings.Join(featureNames(), ","), rows: rowsUnit, rowDuration: 10 * time.Millisecond,
		keys: 1000, duration: 50 * time.Millisecond, settleLimit: 10 * time.Millisecond, restartFlags: "--memory 96MB",
	}
	if output, err := exec.Command("go", "build", "-o", b.binary, "../shoal").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	if err := b.run(t.Context()); err != nil {
		t.Fatalf("%v, after:\n%s", err, &out)
	}
	for want, times := range map[string]int{
		`\| (Put|Get|Delete) \|`:               3 * 4 * 2,
		`\| (Keys|Query), `:                    2 * 2 * 4 * 2,
		`\| Scan, `:                            2 * 3 * 2,
		`\| Incr, `:                            2 * 4,
		`\| (Update, |ReadMany|PutMany)`:       4 * 2,
		`\| (Export|Import|Backup|Restore)`:    5 * 2 * 2,
		`(NaN|Inf)x \|`:                        0,
		`(writes|50/50|reads): \d+ requests/s`: 3 * 3,
		`at level all`:                         2,
		`most memory .*: [1-9]\d* MB`:          3,
	} {
		if got := len(regexp.MustCompile(want).FindAllString(out.String(), -1)); got != times {
			t.Errorf("the output has %q %d times, not %d:\n%s", want, got, times, &out)
		}
	}
}

// A replay is an interface that gives fixed answers.
type replay struct {
	api
	listing []int
	value   func(int) []byte
	table   *table
	groups  []group
}

func (r replay) scan(_ context.Context, _ string, _ bool, each visit) error {
	return inTurn(r.listing, func(i int) error { return each(r.table.keys[i], r.value(i)) })
}

func (r replay) query(context.Context, string) ([]group, error) { return r.groups, nil }

func TestOnlyTheRightListingPasses(t *testing.T) {
	tab, stale := newTable(4, smallBytes), newTable(4, smallBytes)
	tab.rounds[1].Store(deleted)
	tab.rounds[2].Store(1)
	for name, r := range map[string]replay{
		"right":       {listing: []int{0, 2, 3}, value: tab.value},
		"short":       {listing: []int{0, 2}, value: tab.value},
		"repeated":    {listing: []int{0, 2, 3, 3}, value: tab.value},
		"lost delete": {listing: []int{0, 1, 2, 3}, value: tab.value},
		"lost write":  {listing: []int{0, 2, 3}, value: stale.value},
		"cut value":   {listing: []int{0, 2, 3}, value: func(i int) []byte { return tab.value(i)[:smallBytes-1] }},
	} {
		r.table = tab
		if err := tab.whole().scan(t.Context(), r, false); (err == nil) != (name == "right") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestOnlyTheRightSumsPass(t *testing.T) {
	keys := newTable(20, smallBytes).whole()
	var r replay
	for digit := range int64(queryGroups) {
		r.groups = append(r.groups, group{digit, 2, digit + 10 + digit})
	}
	if err := keys.query(t.Context(), r); err != nil {
		t.Error(err)
	}
	r.groups[3].Sum++
	if keys.query(t.Context(), r) == nil {
		t.Error("a wrong sum passed")
	}
}
