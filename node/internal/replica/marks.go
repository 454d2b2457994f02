package replica

import (
	"errors"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/shoal/shoal/node/internal/statefile"
	"github.com/shoal/shoal/node/internal/work"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/vclock"
)

// Marks is what a member knows of its own losses: the partitions in which it
// is unsure, and the actor under which it has lost nothing. It exists before
// the store opens, since opening may find damage.
type Marks struct {
	path   string
	unsure atomic.Pointer[ring.Set]
	actor  atomic.Uint64
	news   work.Signal
	// counters is stored beside the marks, and so goes when the records do.
	counters counterActor

	mu     sync.Mutex
	losses uint64
}

// OpenMarks loads the marks stored at path.
func OpenMarks(path string) (*Marks, error) {
	m := &Marks{path: path, news: work.NewSignal()}
	m.counters.path = filepath.Join(filepath.Dir(path), "counter-actor")
	m.Renew()
	var unsure ring.Set
	if b, err := statefile.Read(path); err == nil && len(b) == len(unsure) {
		unsure = ring.Set(b)
	} else if err == nil || errors.Is(err, statefile.ErrDamaged) {
		unsure = ring.Range(0, ring.Partitions)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	m.unsure.Store(&unsure)
	return m, nil
}

// Lose must be called before data in the given partitions is discarded, or as
// soon as it is found to be gone.
func (m *Marks) Lose(partitions ring.Set) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	var err error
	if partitions.Len() > 0 {
		err = m.counters.forget()
	}
	partitions.AddAll(*m.unsure.Load())
	m.losses++
	m.Renew()
	m.unsure.Store(&partitions)
	m.news.Send()
	return errors.Join(err, statefile.Write(m.path, partitions[:]))
}

// Renew takes a fresh actor. It must be called before the member drops records
// that it may one day own again.
func (m *Marks) Renew() { m.actor.Store(uint64(vclock.NewActor())) }

// Actor is the member's present actor.
func (m *Marks) Actor() vclock.Actor { return vclock.Actor(m.actor.Load()) }

// News is signalled after each loss.
func (m *Marks) News() <-chan struct{} { return m.news }

// Unsure returns the marked partitions, and the number of losses so far.
func (m *Marks) Unsure() (partitions ring.Set, losses uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return *m.unsure.Load(), m.losses
}

// Sure reports whether p is unmarked.
func (m *Marks) Sure(p ring.Partition) bool { return !m.unsure.Load().Has(p) }

// Clear removes all marks but those given, unless there was a loss since Unsure returned losses.
func (m *Marks) Clear(losses uint64, except ring.Set) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if losses != m.losses {
		return nil
	}
	var err error
	if except.Len() > 0 {
		err = statefile.Write(m.path, except[:])
	} else {
		err = statefile.Remove(m.path)
	}
	if err == nil {
		m.unsure.Store(&except)
	}
	return err
}
