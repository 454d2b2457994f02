package handoff

import (
	"errors"
	"slices"

	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

const (
	stripes = 64
	// actorsPerStripe bounds the keys whose actor is remembered. Forgetting one
	// is safe, and costs the key one clock entry.
	actorsPerStripe = 1024
)

// A stripe orders a stand-in's writes to some keys with the deletion of their hints.
type stripe struct {
	lock   chan struct{} // not a mutex: the holder may wait for a veiled hint's sync
	actors map[Key]keyActor
}

// A keyActor is good for one epoch and one list of owners, and while the
// member's own actor lasts.
type keyActor struct {
	actor, own vclock.Actor
	epoch      vclock.Epoch
	owners     []ring.ID
}

func (h *Hints) lock(k Key) *stripe {
	p, _ := ring.Locate(k.Name)
	s := &h.stripes[p%stripes]
	s.lock <- struct{}{}
	return s
}

func (s *stripe) unlock() { <-s.lock }

func (s *stripe) actor(k Key, owners []ring.ID, own vclock.Actor, now vclock.Epoch) vclock.Actor {
	a := s.actors[k]
	if a.own != own || a.epoch != now || !slices.Equal(a.owners, owners) {
		if s.actors == nil || len(s.actors) >= actorsPerStripe {
			s.actors = map[Key]keyActor{}
		}
		a = keyActor{vclock.NewActor(), own, now, owners}
		s.actors[k] = a
	}
	return a.actor
}

// A Writer makes a client's write on held, under the given dot.
type Writer func(held vclock.Record, dot vclock.Dot, now vclock.Epoch) (vclock.Record, error)

// Write makes a write as a stand-in for owners, on the merge of the key's open
// hints, and holds the result for the first owner. It does not wait for a sync.
func (h *Hints) Write(k Key, owners []ring.ID, write Writer) (store.Item, error) {
	st := h.lock(k)
	defer st.unlock()
	for {
		if item, err := h.writeOnce(st, k, owners, write); !errors.Is(err, errEpochChanged) {
			return item, err
		}
	}
}

func (h *Hints) writeOnce(st *stripe, k Key, owners []ring.ID, write Writer) (store.Item, error) {
	now := h.opts.Epochs.Entered()
	var others vclock.Record
	for _, owner := range owners[1:] {
		item, err := h.opts.Store.Get(slot{owner, now}.key(k))
		if err != nil {
			return store.Item{}, err
		}
		others = others.Merge(item.Record, 0)
	}
	return h.change(slot{owners[0], now}, k, h.opts.MaxBytes, func(held vclock.Record) (store.Change, error) {
		if h.opts.Epochs.Entered() != now {
			return store.Change{}, errEpochChanged
		}
		dot := vclock.Dot{Actor: st.actor(k, owners, h.opts.Actor(), now), Counter: h.counter.Add(1)}
		rec, err := write(held.Merge(others, now), dot, now)
		return store.Change{Record: rec}, err
	})
}

// remove deletes a hint if it still is what was delivered.
func (h *Hints) remove(s slot, k Key, delivered vclock.Record) error {
	st := h.lock(k)
	defer st.unlock()
	_, err := h.change(s, k, h.opts.MaxBytes, func(held vclock.Record) (store.Change, error) {
		if !held.Equal(delivered) {
			return store.Change{Record: held}, nil
		}
		delete(st.actors, k)
		return store.Change{}, nil
	})
	return err
}
