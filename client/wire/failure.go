package wire

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Fail returns a failure of the given class.
func Fail(code Code, format string, args ...any) *Failure {
	return &Failure{Code: code, Message: strings.ToValidUTF8(fmt.Sprintf(format, args...), "?")}
}

func (f *Failure) Error() string { return f.Message }

// WithCode returns a copy of f in another class.
func (f *Failure) WithCode(code Code) *Failure {
	return &Failure{Code: code, Message: f.Message, Needed: f.Needed, Answered: f.Answered, Missing: f.Missing}
}

// Unknown returns the failure for a caller that has no valid credential.
func Unknown(format string, args ...any) *Failure {
	f := Fail(Code_DENIED, format, args...)
	f.Unauthenticated = true
	return f
}

// Busy returns the failure for a request that there is no room for, and that
// may pass after the given time.
func Busy(retryAfter time.Duration, format string, args ...any) *Failure {
	f := Fail(Code_BUSY, format, args...)
	f.RetryAfterMs = retryAfter.Milliseconds()
	return f
}

// DiskFull reports whether err is the failure of a member whose disk is full.
func DiskFull(err error) bool {
	f, _ := errors.AsType[*Failure](err)
	return f.GetDiskFull()
}

// Transient reports whether the same request might succeed later or elsewhere.
// That does not make it safe to send again: see INDETERMINATE.
func (c Code) Transient() bool {
	return c == Code_UNAVAILABLE || c == Code_UNREACHABLE || c == Code_BUSY || c == Code_INDETERMINATE
}

// FailureOf returns the failure in err, which may be a gRPC status. Any other
// error gets the class otherwise.
func FailureOf(err error, otherwise Code) *Failure {
	if f, ok := errors.AsType[*Failure](err); ok {
		return f
	}
	st := status.Convert(err)
	for _, detail := range st.Details() {
		if f, ok := detail.(*Failure); ok {
			return f
		}
	}
	return Fail(otherwise, "%s", st.Message())
}

// GRPCStatus is how gRPC reports f. An indeterminate write is never
// Unavailable, which gRPC clients take as leave to send it again.
func (f *Failure) GRPCStatus() *status.Status {
	code := codes.Internal
	switch f.Code {
	case Code_INVALID, Code_TOO_LARGE:
		code = codes.InvalidArgument
	case Code_NO_BUCKET:
		code = codes.NotFound
	case Code_PRECONDITION:
		code = codes.FailedPrecondition
	case Code_UNAVAILABLE, Code_UNREACHABLE, Code_STALE:
		code = codes.Unavailable
	case Code_INDETERMINATE:
		code = codes.DeadlineExceeded
	case Code_BUSY, Code_QUOTA:
		code = codes.ResourceExhausted
	case Code_DENIED:
		if code = codes.PermissionDenied; f.Unauthenticated {
			code = codes.Unauthenticated
		}
	}
	st, _ := status.New(code, f.Message).WithDetails(f) // fails only for codes.OK
	return st
}

// Blank is the answer of a node that is in no cluster.
func Blank() *Failure {
	return Fail(Code_UNAVAILABLE, `the node is in no cluster yet; form one with "shoal init", or start it with --join`)
}

// Stopping is the answer of a member that is shutting down.
func Stopping() *Failure { return Fail(Code_UNREACHABLE, "the node is stopping") }
