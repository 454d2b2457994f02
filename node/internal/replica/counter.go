package replica

import (
	"errors"
	"math"
	"sync"

	"github.com/shoal/shoal/node/internal/statefile"
	"github.com/shoal/shoal/vclock"
)

// dotBlock is how many dots are reserved on the disk at a time. Each start
// abandons what is left of its block.
const dotBlock = 1 << 32

// errNoDot asks for counterActor.reserve, which cannot run under a key's lock.
var errNoDot = errors.New("no dot is reserved for counters")

// A counterActor is the actor under which a member keeps its running total of
// each counter. Totals are never folded, so every new actor costs each counter
// that it touches a sibling for good. That is why this one outlives restarts.
// It keeps the actor rule, because an increment is synced before anything sees
// it, and the actor is forgotten before any record of its is discarded.
type counterActor struct {
	path string

	disk   sync.Mutex // held while the file is read or written
	loaded bool

	mu     sync.Mutex // never held while waiting for the disk
	stored storedActor
	next   uint64
}

// storedActor is the file's content. No dot at or past Limit has been made.
type storedActor struct {
	Actor vclock.Actor `json:"actor"`
	Limit uint64       `json:"limit"`
}

func (c *counterActor) set(s storedActor, next uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stored, c.next = s, next
}

// dot returns the next dot, or errNoDot.
func (c *counterActor) dot() (vclock.Dot, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next == c.stored.Limit {
		return vclock.Dot{}, errNoDot
	}
	c.next++
	return vclock.Dot{Actor: c.stored.Actor, Counter: c.next - 1}, nil
}

// current returns the actor, or zero if there is none.
func (c *counterActor) current() (vclock.Actor, error) {
	c.disk.Lock()
	defer c.disk.Unlock()
	err := c.load()
	return c.stored.Actor, err
}

// load waits for the first use, by when the data directory is locked.
func (c *counterActor) load() error {
	if c.loaded {
		return nil
	}
	var s storedActor
	if _, err := statefile.Load(c.path, &s); err != nil && !errors.Is(err, statefile.ErrDamaged) {
		return err
	}
	c.loaded = true
	c.set(s, s.Limit)
	return nil
}

// reserve makes sure that there are dots to take.
func (c *counterActor) reserve() error {
	c.disk.Lock()
	defer c.disk.Unlock()
	if err := c.load(); err != nil {
		return err
	}
	if _, err := c.dot(); err == nil {
		return nil
	}
	s := c.stored
	if s.Actor == 0 || s.Limit > math.MaxUint64-dotBlock {
		s = storedActor{vclock.NewActor(), 1}
	}
	first := s.Limit
	s.Limit += dotBlock
	if err := statefile.Save(c.path, s); err != nil {
		return err
	}
	c.set(s, first)
	return nil
}

// forget durably gives up the actor. The next increment takes a fresh one.
func (c *counterActor) forget() error {
	c.disk.Lock()
	defer c.disk.Unlock()
	err := statefile.Remove(c.path)
	// If the file stays, it is read again, so that the next loss tries again.
	c.loaded = err == nil
	c.set(storedActor{}, 0)
	return err
}
