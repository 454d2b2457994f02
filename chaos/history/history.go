package history

import (
	"errors"
	"fmt"
	"time"
)

// A History is a finished record. Ops and Faults are in the order they began.
type History struct {
	Began  time.Time `json:"began"`
	Ops    []Op      `json:"ops"`
	Faults []Fault   `json:"faults,omitzero"`
}

// Op returns the operation with the given ID, which must be in the history.
func (h *History) Op(id ID) *Op { return &h.Ops[id-1] }

// Validate reports the first thing in h that cannot have happened to a client,
// whatever the store did.
func (h *History) Validate() error {
	var last Moment
	for i := range h.Ops {
		op := &h.Ops[i]
		if op.ID != ID(i+1) {
			return fmt.Errorf("history: operation %d has ID %d; IDs count from 1", i+1, op.ID)
		}
		if err := errors.Join(validSpan(last, op.Start, op.End), op.validTerms(), h.validBasis(op)); err != nil {
			return fmt.Errorf("history: %v: %w", op, err)
		}
		last = op.Start
	}
	last = Moment{}
	for i, f := range h.Faults {
		if err := validSpan(last, f.Start, f.End); err != nil {
			return fmt.Errorf("history: fault %d (%q): %w", i+1, f.Kind, err)
		}
		last = f.Start
	}
	return nil
}

func validSpan(previous, start, end Moment) error {
	follows := func(a, b Moment) bool { return b.Seq > a.Seq && b.Time >= a.Time }
	switch {
	case !follows(previous, start):
		return errors.New("it does not start after the one before it")
	case end != Moment{} && !follows(start, end):
		return errors.New("it does not end after it starts")
	}
	return nil
}

func (o *Op) validTerms() error {
	switch l := o.Level; {
	case !o.Kind.Writes() && o.Kind != Read && o.Kind != Scan:
		return fmt.Errorf("unknown kind %q", o.Kind)
	case o.Outcome != Acknowledged && o.Outcome != Failed && o.Outcome != Indeterminate:
		return fmt.Errorf("unknown outcome %q", o.Outcome)
	case o.Outcome != Indeterminate && o.End.IsZero():
		return errors.New("it has an outcome but no end")
	case min(l.R, l.W) < 0 || o.Outcome != Failed && max(l.R, l.W) > l.N:
		return errors.New("its R and W must be between 0 and N")
	case o.TTL < 0 && o.Outcome != Failed:
		return errors.New("its TTL is negative")
	}
	return nil
}

func (h *History) validBasis(op *Op) error {
	switch {
	case op.Basis == 0:
		return nil
	case op.Kind != Write && op.Kind != DeleteVersion:
		return errors.New("only a write or delete with a version has a basis")
	case op.Basis < 0 || op.Basis >= op.ID:
		return errors.New("its basis is not an earlier operation")
	}
	switch basis := h.Op(op.Basis); {
	case basis.End.IsZero() || basis.End.Seq > op.Start.Seq:
		return errors.New("its basis had not ended when it began")
	case basis.Kind != Scan && basis.Outcome != Acknowledged:
		return errors.New("its basis has no reply; use 0 for the empty version")
	case basis.Kind != Scan && basis.Key != op.Key:
		return errors.New("its basis is about another key")
	}
	return nil
}
