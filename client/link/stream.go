package link

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/client/wire"
)

// A Stream is either end of a Link call.
type Stream interface {
	Send(*wire.Frame) error
	Recv() (*wire.Frame, error)
	Context() context.Context
}

// Each end sends a frame every beat, and counts the beats in which it hears
// none. Counting beats, not time, means that a process that was itself paused
// does not blame the other end.
const (
	beat         = time.Second
	stalledBeats = 2
	deadBeats    = 5
)

var errSilent = errors.New("no answer")

// A signal wakes one goroutine. Signals sent before it wakes count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// A source is one end of a link, as its sender sees it.
type source interface {
	// ripe reports whether what is queued should go now.
	ripe() bool
	// fill reports whether more is waiting.
	fill(*wire.Frame) (more bool)
}

// gatherTime is the longest that a message waits for its outbox to be ripe.
const gatherTime = time.Millisecond

// send sends a frame whenever it is woken, until ctx ends.
func send(ctx context.Context, s Stream, wake signal, from source) error {
	var f wire.Frame
	patience := time.NewTimer(gatherTime)
	patience.Stop()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-wake:
		}
		if !from.ripe() {
			patience.Reset(gatherTime)
			for waiting := true; waiting; {
				select {
				case <-patience.C:
					waiting = false
				case <-wake:
					waiting = !from.ripe()
				}
			}
			patience.Stop()
		}
		for more := true; more; {
			// Goroutines that are ready to run are about to add to this frame.
			runtime.Gosched()
			select {
			case <-wake:
			default:
			}
			more = from.fill(&f)
			if err := s.Send(&f); err != nil {
				return err
			}
		}
	}
}

// keepBeat wakes the sender every beat, until ctx ends or the other end has
// been silent for too long. The receiver resets silentBeats.
func keepBeat(ctx context.Context, wake signal, silentBeats *atomic.Int32) error {
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
		}
		// The beat in which the last frame came is not a silent one.
		if silentBeats.Add(1) > deadBeats {
			return errSilent
		}
		wake.send()
	}
}
