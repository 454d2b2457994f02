package httpapi

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/shoal/shoal/client/trust"
	"github.com/shoal/shoal/client/wire"
)

// A problem is a reply that is not a success, in its JSON form.
type problem struct {
	status        int
	retryAfterSec int64

	Code    string `json:"error"`
	Message string `json:"message"`

	// For a level that was not met.
	Needed   uint32    `json:"needed,omitzero"`
	Answered *uint32   `json:"answered,omitzero"`
	Missing  []missing `json:"missing,omitzero"`

	// For a conflict.
	Version  string  `json:"version,omitzero"`
	Siblings []value `json:"siblings,omitzero"`
	Links    links   `json:"links,omitzero"`
}

type missing struct {
	Member string `json:"member"`
	Reason string `json:"reason"`
}

func newProblem(status int, code, format string, args ...any) *problem {
	return &problem{status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) *problem {
	return problemOf(wire.Fail(wire.Code_INVALID, format, args...))
}

func preconditionFailed(format string, args ...any) *problem {
	return problemOf(wire.Fail(wire.Code_PRECONDITION, format, args...))
}

func notFound(format string, args ...any) *problem {
	return newProblem(http.StatusNotFound, "not_found", format, args...)
}

func denied(format string, args ...any) *problem {
	return problemOf(wire.Fail(wire.Code_DENIED, format, args...))
}

func internal(err error) *problem { return problemOf(wire.FailureOf(err, wire.Code_INTERNAL)) }

var statuses = map[wire.Code]int{
	wire.Code_INVALID:       http.StatusBadRequest,
	wire.Code_DENIED:        http.StatusForbidden,
	wire.Code_QUOTA:         http.StatusInsufficientStorage,
	wire.Code_NO_BUCKET:     http.StatusNotFound,
	wire.Code_PRECONDITION:  http.StatusPreconditionFailed,
	wire.Code_TOO_LARGE:     http.StatusRequestEntityTooLarge,
	wire.Code_UNAVAILABLE:   http.StatusServiceUnavailable,
	wire.Code_INDETERMINATE: http.StatusGatewayTimeout,
}

func problemOf(f *wire.Failure) *problem {
	code := f.Code
	if code == wire.Code_UNREACHABLE || code == wire.Code_STALE { // the difference matters only on links
		code = wire.Code_UNAVAILABLE
	}
	p := &problem{status: cmp.Or(statuses[code], http.StatusInternalServerError), Code: strings.ToLower(code.String()), Message: f.Message}
	switch {
	case f.Unauthenticated:
		p.status = http.StatusUnauthorized
	case code == wire.Code_BUSY || f.RetryAfterMs > 0:
		p.status, p.retryAfterSec = http.StatusTooManyRequests, max((f.RetryAfterMs+999)/1000, 1)
	}
	if f.Needed > 0 {
		p.Needed, p.Answered = f.Needed, &f.Answered
	}
	for _, m := range f.Missing {
		p.Missing = append(p.Missing, missing{m.Member, m.Reason})
	}
	return p
}

func (c *call) fail(p *problem) {
	p.Message = trust.Redact(p.Message)
	if p.status == http.StatusUnauthorized {
		c.w.Header().Set("WWW-Authenticate", `Bearer realm="Shoal"`)
		if c.quality(htmlType) > c.quality(jsonType) {
			c.sendSignIn(p.status, p.Message)
			return
		}
	}
	if p.retryAfterSec > 0 {
		c.w.Header().Set("Retry-After", strconv.FormatInt(p.retryAfterSec, 10))
	}
	if failed := c.send(p.status, http.StatusText(p.status), p); failed != nil {
		http.Error(c.w, failed.Message, failed.status)
	}
}
