package history

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// A Recorder builds a history. It is safe for concurrent use.
type Recorder struct {
	indeterminate error
	began         time.Time

	mu     sync.Mutex
	seq    int64
	ops    []*Op
	faults []Fault
	texts  map[string]string // one copy of each value, however often it is read
}

// NewRecorder starts a history. A write whose error matches indeterminate, such
// as client.ErrIndeterminate, may have been applied; one with any other error
// was not. If indeterminate is nil, every failed write may have been applied.
func NewRecorder(indeterminate error) *Recorder {
	return &Recorder{indeterminate: indeterminate, began: time.Now(), texts: map[string]string{}}
}

// now must be called under the lock, so that times follow the order of events.
func (r *Recorder) now() Moment {
	r.seq++
	return Moment{Seq: r.seq, Time: time.Since(r.began)}
}

func (r *Recorder) intern(values [][]byte) (texts []string) {
	for _, v := range values {
		text, ok := r.texts[string(v)]
		if !ok {
			text = string(v)
			r.texts[text] = text
		}
		texts = append(texts, text)
	}
	return texts
}

// Begin records that op is about to be sent with ctx. Give ctx a deadline:
// without one, an indeterminate overwrite may replace anything at any later
// time, and little can be checked on its key.
func (r *Recorder) Begin(ctx context.Context, op Op) Call {
	if deadline, ok := ctx.Deadline(); ok {
		op.Deadline = max(deadline.Sub(r.began), 1)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	op.ID, op.Start, op.Outcome = ID(len(r.ops)+1), r.now(), Indeterminate
	r.ops = append(r.ops, &op)
	return Call{r, &op}
}

// A Call is an operation under way. Its methods panic once it has ended.
type Call struct {
	recorder *Recorder
	op       *Op
}

func (c Call) update(change func(*Recorder, *Op)) {
	c.recorder.mu.Lock()
	defer c.recorder.mu.Unlock()
	if !c.op.End.IsZero() {
		panic(fmt.Sprintf("history: operation %d has already ended", c.op.ID))
	}
	change(c.recorder, c.op)
}

// Degraded records whether fewer than R owners answered. Call it before End.
func (c Call) Degraded(degraded bool) {
	c.update(func(_ *Recorder, op *Op) { op.Degraded = degraded })
}

// Row records the next key that a scan found.
func (c Call) Row(key string, values ...[]byte) {
	c.update(func(r *Recorder, op *Op) { op.Rows = append(op.Rows, Row{key, r.intern(values)}) })
}

// End records the reply: the values that a read found or a versioned write left,
// or an error. An absent key is no values and a nil error. A scan that ends with
// a nil error is taken to have found every key in its range.
//
// End returns the operation's ID, to be the Basis of a later write.
func (c Call) End(err error, values ...[]byte) ID {
	c.update(func(r *Recorder, op *Op) {
		op.End = r.now()
		if err == nil {
			op.Outcome, op.Values, op.Complete = Acknowledged, r.intern(values), op.Kind == Scan
			return
		}
		op.Outcome, op.Error = Failed, err.Error()
		if op.Kind.Writes() && (r.indeterminate == nil || errors.Is(err, r.indeterminate)) {
			op.Outcome = Indeterminate
		}
	})
	return c.op.ID
}

// Stop takes the place of End for a scan that the caller left before its last row.
func (c Call) Stop() ID {
	c.update(func(r *Recorder, op *Op) { op.End, op.Outcome = r.now(), Acknowledged })
	return c.op.ID
}

// Fault records that f has started. The first call of end records that it is over.
func (r *Recorder) Fault(f Fault) (end func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f.Start, f.Nodes = r.now(), slices.Clone(f.Nodes)
	i := len(r.faults)
	r.faults = append(r.faults, f)
	return sync.OnceFunc(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.faults[i].End = r.now()
	})
}

// History returns what has been recorded so far. Recording may go on. The lists
// of values and nodes are shared with the recorder: do not change them.
func (r *Recorder) History() *History {
	r.mu.Lock()
	defer r.mu.Unlock()
	h := &History{Began: r.began, Ops: make([]Op, len(r.ops)), Faults: slices.Clone(r.faults)}
	for i, op := range r.ops {
		h.Ops[i] = *op
	}
	return h
}
