package journal

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
)

// ErrClosed reports a use of a journal after Close.
var ErrClosed = errors.New("the store is closed")

// A Seq numbers an entry. The first is 1.
type Seq uint64

// A Waiter is told the outcome of a sync. It must not block.
type Waiter interface{ Synced(error) }

// A Journal is safe for concurrent use. It does not limit what is appended:
// its owner does, by what it has not yet released.
type Journal struct {
	disk *segments // used by run alone, until it has ended
	done chan struct{}
	gathering

	synced, released atomic.Uint64
	size             atomic.Int64
	failure          atomic.Pointer[error]

	mu       sync.Mutex
	work     sync.Cond // wakes run
	progress sync.Cond // wakes Wait
	last     Seq       // the newest entry
	taken    Seq       // the newest entry that is not in filling
	filling  *batch
	syncing  *batch
	trim     bool
	closing  bool
}

func start(disk *segments) *Journal {
	last := disk.head.Synced
	j := &Journal{disk: disk, done: make(chan struct{}), last: last, taken: last, filling: new(batch), syncing: new(batch)}
	j.enough = make(chan struct{}, 1)
	j.work.L, j.progress.L = &j.mu, &j.mu
	j.synced.Store(uint64(last))
	j.released.Store(uint64(disk.head.Released))
	j.size.Store(disk.size())
	go j.run()
	return j
}

// Append adds an entry, which must not change afterwards, and returns its
// number. A sync follows the one in progress, within a millisecond of its end.
func (j *Journal) Append(entry []byte) (Seq, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if err := j.Err(); err != nil {
		return 0, err
	}
	if j.closing {
		return 0, ErrClosed
	}
	if j.last == j.taken {
		j.work.Signal()
	}
	j.filling.add(entry)
	if j.last++; j.last == j.enoughAt {
		j.enough <- struct{}{}
	}
	return j.last, nil
}

// Last returns the number of the newest entry.
func (j *Journal) Last() Seq {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.last
}

// Synced returns the number through which every entry is durable.
func (j *Journal) Synced() Seq { return Seq(j.synced.Load()) }

// Size returns the total length of the segment files.
func (j *Journal) Size() int64 { return j.size.Load() }

// Err returns the failure that stopped the journal, if any.
func (j *Journal) Err() error {
	if err := j.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// AfterSync tells w when the entry seq is durable, or never will be. If that is
// known already, it does so before it returns.
func (j *Journal) AfterSync(seq Seq, w Waiter) {
	if seq <= j.Synced() {
		w.Synced(nil)
		return
	}
	j.mu.Lock()
	known, err := j.outcome(seq)
	if !known {
		b := j.filling
		if seq <= j.taken {
			b = j.syncing
		}
		b.waiters = append(b.waiters, w)
	}
	j.mu.Unlock()
	if known {
		w.Synced(err)
	}
}

// Wait returns when the entry seq is durable, or never will be.
func (j *Journal) Wait(seq Seq) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	for {
		if known, err := j.outcome(seq); known {
			return err
		}
		j.progress.Wait()
	}
}

func (j *Journal) outcome(seq Seq) (known bool, err error) {
	switch {
	case seq <= j.Synced():
		return true, nil
	case seq > j.last:
		return true, fmt.Errorf("journal entry %d was never appended", seq)
	}
	err = j.Err()
	return err != nil, err
}

// Release says that the owner has stored every entry through seq, which must be
// synced. Their segments can then be reused.
func (j *Journal) Release(seq Seq) { j.released.Store(uint64(seq)) }

// Trim asks the journal to give its disk space back, which it does if every
// entry has been released.
func (j *Journal) Trim() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.trim = true
	j.work.Signal()
}

// Close syncs what was appended, answers every waiter and closes the files. It
// must be called only once.
func (j *Journal) Close() error {
	j.mu.Lock()
	j.closing = true
	j.work.Signal()
	j.mu.Unlock()
	<-j.done
	err := j.Err()
	if err == nil {
		j.disk.head.release(Seq(j.released.Load()))
		err = j.disk.writeHead()
	}
	return cmp.Or(err, j.disk.close())
}

func (j *Journal) run() {
	defer close(j.done)
	for j.Err() == nil && j.awaitWork() {
		j.gather()

		j.mu.Lock()
		j.filling, j.syncing = j.syncing, j.filling
		first, last := j.taken+1, j.last
		j.taken, j.trim = last, false
		j.mu.Unlock()

		var err error
		if released := Seq(j.released.Load()); first <= last {
			err = j.disk.write(j.syncing, last, released)
		} else if released == last {
			err = j.disk.trim()
		}
		j.size.Store(j.disk.size())
		j.finish(last, err)
	}
}

func (j *Journal) awaitWork() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	for j.last == j.taken && !j.trim {
		if j.closing {
			return false
		}
		j.work.Wait()
	}
	return true
}

// finish publishes the outcome of the batch that ends with last. From then on
// nobody adds a waiter to it, so they are told without the lock.
func (j *Journal) finish(last Seq, err error) {
	j.mu.Lock()
	if err == nil {
		j.synced.Store(uint64(last))
	} else {
		stopped := fmt.Errorf("the journal in %s has stopped: %w; check the disk, then restart the node", j.disk.dir, err)
		j.failure.Store(&stopped)
		j.syncing.waiters = append(j.syncing.waiters, j.filling.waiters...)
		j.filling.reset()
	}
	j.mu.Unlock()
	j.progress.Broadcast()
	err = j.Err()
	for _, w := range j.syncing.waiters {
		w.Synced(err)
	}
	j.syncing.reset()
}
