package link

import (
	"sync/atomic"

	"github.com/shoal/shoal/client/wire"
)

// SmallReplyBytes is the size up to which a reply is sent however many wait.
const SmallReplyBytes = 1 << 10

var (
	errReadDropped  = wire.Busy(Tick, "the reply was dropped: too many are waiting to be sent")
	errWriteDropped = errReadDropped.WithCode(wire.Code_INDETERMINATE)
)

// dropped returns what to send in place of a reply of the given size, if the
// bytes that are waiting leave no room for it.
func dropped(method wire.Method, size, waiting int) *wire.Failure {
	switch {
	case size <= SmallReplyBytes || waiting < queueBytes:
		return nil
	case !method.Writes():
		return errReadDropped
	case waiting < 3*queueBytes: // any other call can be made again, so the reply to a write is the last to go
		return nil
	}
	return errWriteDropped
}

// Unsent holds the replies that travel on no link to the limits of those that
// do. The zero value is ready to use.
type Unsent struct{ bytes atomic.Int64 }

// Refusal returns what to send in place of a reply, or nil if there is room for it.
func (u *Unsent) Refusal(method wire.Method, size int) *wire.Failure {
	return dropped(method, size, int(u.bytes.Load()))
}

// Add counts the bytes of a reply until its caller has read it. Negative ones
// are given back.
func (u *Unsent) Add(bytes int) { u.bytes.Add(int64(bytes)) }
