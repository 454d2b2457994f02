package check

import (
	"errors"
	"fmt"
	"strings"

	"github.com/shoal/shoal/chaos/history"
)

// A Promise is something that the store guarantees.
type Promise string

// The promises.
const (
	// NothingLost: an acknowledged, synced write is held in the end, unless it may
	// have expired or been replaced.
	NothingLost Promise = "nothing acknowledged is lost"
	// NothingReturns: a value that must have been replaced is not held in the end,
	// shown by a read that is fresh for what replaced it, or shown beside that.
	NothingReturns Promise = "nothing deleted or replaced returns"
	// NothingInvented: every value seen comes from a write that had begun and did
	// not fail.
	NothingInvented Promise = "every value was written"
	// Fresh: where R + W > N, a strict read shows each strict, synced write that was
	// acknowledged before it began, or a successor.
	Fresh Promise = "strict reads are fresh"
	// Convergent: all replicas of a key hold the same values in the end.
	Convergent Promise = "replicas converge"
)

// A Violation is one broken promise. A value is reported once for each promise,
// however often the fault showed.
type Violation struct {
	Promise Promise
	Key     string
	Problem string       // what was expected, and what was seen
	Ops     []history.Op // the evidence, in the order it began
}

func (v Violation) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "key %q breaks %q: %s", v.Key, v.Promise, v.Problem)
	for _, op := range v.Ops {
		fmt.Fprintf(&b, "\n\t%v", op)
	}
	return b.String()
}

// A Report is the verdict on a history. Its counts show whether there was
// anything to judge.
type Report struct {
	Violations []Violation // in key order

	Keys          int
	DurableWrites int // writes and deletes that no fault in the history may undo
	FreshReads    int // reads, and keys of scans, that were bound to reflect some write
}

// Broke returns the violations of one promise.
func (r *Report) Broke(p Promise) (violations []Violation) {
	for _, v := range r.Violations {
		if v.Promise == p {
			violations = append(violations, v)
		}
	}
	return violations
}

// Err returns nil if every promise was kept, and otherwise explains the first
// few violations of each.
func (r *Report) Err() error {
	const shown = 3
	var errs []error
	for _, p := range []Promise{NothingLost, NothingReturns, NothingInvented, Fresh, Convergent} {
		violations := r.Broke(p)
		for _, v := range violations[:min(shown, len(violations))] {
			errs = append(errs, errors.New(v.String()))
		}
		if more := len(violations) - shown; more > 0 {
			errs = append(errs, fmt.Errorf("and %d more that break %q", more, p))
		}
	}
	return errors.Join(errs...)
}
