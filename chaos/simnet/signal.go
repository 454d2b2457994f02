package simnet

import (
	"sync"
	"time"
)

// A signal is a condition variable whose wait can end at a given time.
type signal struct{ sync.Cond }

// waitUntil returns after a broadcast or at the earliest of the times that are
// not zero. Its timer lives only as long as the wait, so an idle network has none.
func (s *signal) waitUntil(a, b time.Time) {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		a = b
	}
	if !a.IsZero() {
		timer := time.AfterFunc(time.Until(a), func() {
			s.L.Lock()
			defer s.L.Unlock()
			s.Broadcast()
		})
		defer timer.Stop()
	}
	s.Wait()
}

func passed(deadline time.Time) bool { return !deadline.IsZero() && time.Until(deadline) <= 0 }
