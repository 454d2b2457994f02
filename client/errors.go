package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shoal/shoal/client/wire"
)

// The classes of error, for use with errors.Is.
var (
	// ErrNotFound means that the key is absent, deleted or expired.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that the key has siblings with different values. Read
	// shows them, and a Write with that read's version replaces them.
	ErrConflict = errors.New("conflict")
	// ErrPrecondition means that the key, bucket or cluster was not as the request
	// requires, and nothing was changed.
	ErrPrecondition = errors.New("precondition failed")
	// ErrUnavailable means that the level could not be met, and nothing was written.
	ErrUnavailable = errors.New("unavailable")
	// ErrIndeterminate means that a write failed, but may have been applied, or
	// may yet be until its deadline. No other error means that.
	ErrIndeterminate = errors.New("indeterminate")
	// ErrBusy means that the cluster had no room for the request before its
	// deadline, or that others kept changing the key of an Update.
	ErrBusy = errors.New("busy")
	// ErrTooLarge means that a key, value or record would be over its limit.
	ErrTooLarge = errors.New("too large")
	// ErrDenied means that the credential is missing, wrong, expired or revoked,
	// or that it does not allow the request.
	ErrDenied = errors.New("denied")
	// ErrQuota means that the request would pass a limit that an operator has
	// set. RetryAfter tells whether waiting helps.
	ErrQuota = errors.New("over quota")
	// ErrNoBucket means that the bucket does not exist.
	ErrNoBucket = errors.New("no such bucket")
	// ErrInvalid means that the request makes no sense, such as an empty key,
	// an impossible level or another key's version.
	ErrInvalid = errors.New("invalid request")
	// ErrClosed means that the Client was closed.
	ErrClosed = errors.New("the client is closed")
)

var classes = map[wire.Code]error{
	wire.Code_INVALID:       ErrInvalid,
	wire.Code_TOO_LARGE:     ErrTooLarge,
	wire.Code_NO_BUCKET:     ErrNoBucket,
	wire.Code_UNAVAILABLE:   ErrUnavailable,
	wire.Code_UNREACHABLE:   ErrUnavailable,
	wire.Code_INDETERMINATE: ErrIndeterminate,
	wire.Code_PRECONDITION:  ErrPrecondition,
	wire.Code_BUSY:          ErrBusy,
	wire.Code_DENIED:        ErrDenied,
	wire.Code_QUOTA:         ErrQuota,
}

// RetryAfter returns how long to wait before a request that failed with
// ErrQuota may pass. It is zero for any other error, and if waiting will not help.
func RetryAfter(err error) time.Duration {
	if e, ok := errors.AsType[*opError](err); ok {
		return e.retryAfter
	}
	return 0
}

// A LevelError tells who did not answer a request that missed its level. Find
// it with errors.As.
type LevelError struct {
	Needed, Answered int
	// Missing maps the name of each member that did not answer to the reason.
	Missing map[string]string
}

func (e *LevelError) Error() string {
	return fmt.Sprintf("%d of %d required members answered", e.Answered, e.Needed)
}

// An opError is a failed operation on a key.
type opError struct {
	text       string
	causes     []error
	retryAfter time.Duration
}

func (e *opError) Error() string   { return e.text }
func (e *opError) Unwrap() []error { return e.causes }

// explain turns a failure into the error that callers see.
func (c *Client) explain(ctx context.Context, op, key string, f *wire.Failure) error {
	const shownKeyBytes = 80
	if len(key) > shownKeyBytes {
		key = key[:shownKeyBytes] + "..."
	}
	if key != "" {
		op = fmt.Sprintf("%s %q", op, key)
	}
	e := &opError{text: op + ": " + f.Message}
	if f.Code == wire.Code_QUOTA { // a busy member has been waited for already
		e.retryAfter = time.Duration(f.RetryAfterMs) * time.Millisecond
	}
	if f.Code == wire.Code_INDETERMINATE {
		e.text += "; the write may have been applied"
	}
	if class := classes[f.Code]; class != nil {
		e.causes = append(e.causes, class)
	}
	if f.Needed > 0 {
		level := &LevelError{Needed: int(f.Needed), Answered: int(f.Answered), Missing: map[string]string{}}
		for _, m := range f.Missing {
			level.Missing[m.Member] = m.Reason
		}
		e.causes = append(e.causes, level)
	}
	if !f.Code.Transient() {
		return e
	}
	if deadline, ok := ctx.Deadline(); ctx.Err() != nil {
		e.causes = append(e.causes, ctx.Err())
	} else if ok && !time.Now().Before(deadline) {
		e.causes = append(e.causes, context.DeadlineExceeded)
	}
	if c.ctx.Err() != nil {
		e.causes = append(e.causes, ErrClosed)
	}
	return e
}
