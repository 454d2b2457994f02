package journal

import (
	"runtime"
	"sync/atomic"
	"time"
)

// A sync costs as much CPU as a few dozen requests do. So while the owner has
// busyRequests open, a batch waits until it has an entry for one in gatherShare of
// them, but not beyond gatherTime after the last one began. A disk whose syncs
// take that long never waits.
const (
	busyRequests = 32
	gatherShare  = 2
	gatherTime   = time.Millisecond
)

type gathering struct {
	requests atomic.Pointer[func() int]
	began    time.Time // of the last batch
	// enough is signalled by the entry enoughAt, which is under the journal's lock.
	enough   chan struct{}
	enoughAt Seq
}

// Expect sets the function that says how many requests the owner has open.
func (j *Journal) Expect(requests func() int) { j.requests.Store(&requests) }

// gather lets more entries join the next batch.
func (j *Journal) gather() {
	runtime.Gosched() // goroutines that are ready to run are likely to append
	if requests := j.requests.Load(); requests != nil {
		if open, left := (*requests)(), gatherTime-time.Since(j.began); open >= busyRequests && left > 0 {
			j.awaitEntries(Seq(open/gatherShare), left)
		}
	}
	j.began = time.Now()
}

func (j *Journal) awaitEntries(count Seq, patience time.Duration) {
	j.mu.Lock()
	j.enoughAt = j.taken + count
	short := j.last < j.enoughAt
	j.mu.Unlock()
	if !short {
		return
	}
	select {
	case <-j.enough:
		return
	case <-time.After(patience):
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.last >= j.enoughAt {
		<-j.enough
	}
	j.enoughAt = 0
}
