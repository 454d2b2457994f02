package replica

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

// Epochs is the member's view of the epoch.
type Epochs interface {
	Current() vclock.Epoch
	Entered() vclock.Epoch
	Admit(readIn vclock.Epoch) (now vclock.Epoch, late bool, failure *wire.Failure)
}

// A Replica is a member's copy of the records that it owns.
type Replica struct {
	store   *store.Store
	marks   *Marks
	epochs  Epochs
	config  func() *cluster.Config
	expired func() vclock.Time
	counter atomic.Uint64
}

// New returns the replica kept in s. config gives the member's newest config,
// and expired the time through which expired versions may be removed.
func New(s *store.Store, marks *Marks, epochs Epochs, config func() *cluster.Config, expired func() vclock.Time) *Replica {
	return &Replica{store: s, marks: marks, epochs: epochs, config: config, expired: expired}
}

// Key names a record.
func Key(bucket uint32, name string) store.Key {
	return store.Key{Space: store.Records, Bucket: bucket, Name: name}
}

// Horizon says what may be forgotten now.
func (r *Replica) Horizon() vclock.Horizon {
	return vclock.Horizon{Epoch: r.epochs.Current(), Expired: r.expired()}
}

// prune leaves a record alone where this owner is unsure. An entry may then
// cover a version that was lost here, and be the only sign that it was replaced.
func (r *Replica) prune(k store.Key, rec vclock.Record) vclock.Record {
	horizon := vclock.Horizon{Epoch: r.epochs.Current()}
	if slices.ContainsFunc(rec.Versions, func(v vclock.Version) bool { return v.Expires != 0 }) {
		horizon.Expired = r.expired()
	}
	if pruned := rec.Prune(horizon); len(pruned.Clock) < len(rec.Clock) && r.Sure(k) && !r.moving(k) {
		return pruned
	}
	return rec
}

// moving reports whether the key's owners are changing. A newcomer that has yet
// to fill lacks versions just as an unsure owner does, so no owner prunes.
func (r *Replica) moving(k store.Key) bool {
	placement := r.config().Layout().Buckets[k.Bucket]
	p, _ := ring.Locate(k.Name)
	return placement != nil && placement.Changes(p)
}

// update is store.Update, tried again if it met a damaged record: that record
// has then been discarded, and its partition marked.
func (r *Replica) update(k store.Key, change func(vclock.Record) (store.Change, error)) (store.Item, error) {
	item, err := r.store.Update(k, change)
	if errors.Is(err, store.ErrCorrupt) {
		return r.store.Update(k, change)
	}
	return item, err
}

// gate refuses a change that was planned on other tables, or is to a bucket that
// is gone. It runs under the key's lock, so a sync that follows a new config
// waits for every change that an older one admitted.
func (r *Replica) gate(k store.Key, planned uint64) *wire.Failure {
	c := r.config()
	if f := c.Gate(planned); f != nil || c.Layout().Buckets[k.Bucket] != nil {
		return f
	}
	return errDropped
}

var errDropped = wire.Fail(wire.Code_NO_BUCKET, "the bucket has been dropped")

// Merge takes in a record that was read elsewhere in epoch readIn, and sent here
// under the given version of the config, which the member must have reached. It
// returns the key's new state without waiting for a sync.
func (r *Replica) Merge(k store.Key, rec vclock.Record, readIn vclock.Epoch, planned uint64) (store.Item, error) {
	return r.merge(k, rec, readIn, planned, peerwire.Row_HINT, false)
}

// merge is Merge with what the sender says of its own standing. Damage can
// uncover an old state of a key, whose successor the cluster has forgotten. So
// between a sure and an unsure owner, only the sure one's old versions count.
func (r *Replica) merge(k store.Key, rec vclock.Record, readIn vclock.Epoch, planned uint64, sender peerwire.Row_Standing, vital bool) (store.Item, error) {
	return r.update(k, func(held vclock.Record) (store.Change, error) {
		if f := r.gate(k, planned); f != nil {
			return store.Change{}, f
		}
		now, late, f := r.epochs.Admit(readIn)
		if f != nil {
			return store.Change{}, f
		}
		switch {
		case sender == peerwire.Row_SURE && !r.Sure(k):
			held = held.Recent(now)
		case sender == peerwire.Row_UNSURE && r.Sure(k):
			rec = rec.Recent(now)
		}
		return store.Change{Record: r.prune(k, held.Merge(rec, now)), Veiled: late, Vital: vital}, nil
	})
}

// Sure reports whether the member has lost no data in the key's partition.
func (r *Replica) Sure(k store.Key) bool {
	p, _ := ring.Locate(k.Name)
	return r.marks.Sure(p)
}

// Write makes a client's write, and sets its dot. It returns the record to
// send to the other owners, without waiting for a sync. An increment stays
// hidden until it is synced, and must not be sent before then.
func (r *Replica) Write(k store.Key, in *Intent) (store.Item, error) {
	for {
		item, err := r.write(k, in)
		switch {
		case errors.Is(err, errNoDot):
			err = r.marks.counters.reserve()
		case errors.Is(err, errDotUsed):
			err = r.marks.counters.forget()
		default:
			return item, err
		}
		if err != nil {
			return item, fmt.Errorf("store the actor for counters: %w", err)
		}
	}
}

// errDotUsed means that the data directory was put back from an earlier copy.
var errDotUsed = errors.New("the counter has seen this dot before")

func (r *Replica) nextDot(in *Intent, held vclock.Record) (vclock.Dot, error) {
	if in.Version.Kind != vclock.Counter {
		return vclock.Dot{Actor: r.marks.Actor(), Counter: r.counter.Add(1)}, nil
	}
	dot, err := r.marks.counters.dot()
	if err == nil && (held.Clock.Covers(dot) || in.Read.Clock.Covers(dot)) {
		err = errDotUsed
	}
	return dot, err
}

func (r *Replica) write(k store.Key, in *Intent) (store.Item, error) {
	var sure bool
	item, err := r.update(k, func(held vclock.Record) (store.Change, error) {
		if f := r.gate(k, in.Config); f != nil {
			return store.Change{}, f
		}
		sure = r.Sure(k)
		dot, err := r.nextDot(in, held)
		if err != nil {
			return store.Change{}, err
		}
		rec, f := in.Apply(held, dot, r.epochs.Entered())
		if f != nil {
			return store.Change{}, f
		}
		return store.Change{Record: r.prune(k, rec), Veiled: in.Version.Kind == vclock.Counter}, nil
	})
	if err == nil && !sure {
		item.Record = item.Record.Recent(r.epochs.Entered())
		item.Encoded = item.Record.Append(nil)
	}
	return item, err
}

// Get returns the key's state, and whether it counts for a read. A damaged
// record reads as absent, and does not count.
func (r *Replica) Get(k store.Key) (item store.Item, sure bool, err error) {
	sure, err = r.read(k, func() (err error) {
		item, err = r.store.Get(k)
		return err
	})
	item.Key = k
	return item, sure, err
}

// GetUnless is Get, but for a record with the given digest only says that it is the same.
func (r *Replica) GetUnless(k store.Key, d vclock.Digest) (item store.Item, same, sure bool, err error) {
	sure, err = r.read(k, func() (err error) {
		item, same, err = r.store.GetUnless(k, d)
		return err
	})
	return item, same, sure, err
}

func (r *Replica) read(k store.Key, get func() error) (sure bool, err error) {
	p, _ := ring.Locate(k.Name)
	sure = r.marks.Sure(p)
	if err = get(); errors.Is(err, store.ErrCorrupt) {
		return false, nil
	}
	return sure && r.marks.Sure(p) && err == nil, err
}

// FlushTime is about how long a store that is behind needs to make some room.
const FlushTime = 50 * time.Millisecond

// Failure says what an error of the store means to the caller. None of them
// leaves a change behind.
func Failure(err error) *wire.Failure {
	switch {
	case errors.Is(err, store.ErrBusy):
		return wire.Busy(FlushTime, "%v", err)
	case errors.Is(err, store.ErrFull):
		return &wire.Failure{Code: wire.Code_UNAVAILABLE, Message: err.Error(), DiskFull: true}
	}
	return wire.FailureOf(err, wire.Code_UNAVAILABLE)
}
