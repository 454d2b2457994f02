package client

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/shoal/shoal/client/wire"
)

// slowChange is how long a caller's function may hold up its line. One that
// takes longer, or panics, or itself updates the key, is left to go on alone.
const slowChange = 250 * time.Millisecond

// errAgain is the end of an attempt that certainly changed nothing.
var errAgain = errors.New("start again")

// An update is one call of Update.
type update struct {
	*Bucket
	key      string
	settings settings
	change   func(values [][]byte) ([]byte, error)
	line     *line

	caller    context.Context
	ctx       context.Context // the caller's, with the deadline
	deadline  time.Time
	contended bool // it has seen a draft lose
}

func (b *Bucket) update(ctx context.Context, key string, s settings, change func([][]byte) ([]byte, error)) (err error) {
	defer b.begin(ctx, "update", key).end(&err)
	s.keepExpiry = true
	u := &update{Bucket: b, key: key, settings: s, change: change, caller: ctx, deadline: b.client.deadline(ctx)}
	if f := b.swap(key, nil, "", s).refusal; f != nil {
		return u.fail(f)
	}
	var cancel, leave func()
	u.ctx, cancel = context.WithDeadline(ctx, u.deadline)
	defer cancel()
	defer context.AfterFunc(b.client.ctx, cancel)()
	u.line, leave = b.client.lines.enter(lineKey{b.name, key, s})
	defer leave()
	for {
		if err := u.attempt(); !errors.Is(err, errAgain) {
			return err
		}
	}
}

func (u *update) fail(f *wire.Failure) error { return u.client.explain(u.caller, "update", u.key, f) }

// giveUp is the end of an update that has written nothing.
func (u *update) giveUp() error {
	if u.contended {
		return u.fail(wire.Fail(wire.Code_BUSY, "others kept changing the key; retry, allow more time, or use Incr for a counter"))
	}
	return u.fail(wire.Fail(wire.Code_UNAVAILABLE, "it ended before its write could be sent"))
}

func (u *update) attempt() error {
	select {
	case u.line.turn <- struct{}{}:
	case <-u.ctx.Done():
		return u.giveUp()
	}
	last := u.line.draft
	if last != nil && last.admits(u.deadline) {
		return u.join(last)
	}
	losses, ok := u.follow(last)
	if !ok {
		u.line.release()
		return u.giveUp()
	}
	return u.open(losses)
}

// follow sees the line's last draft to its end and, if that lost, backs off. It
// returns the number of losses in a row, and whether there is time to go on.
func (u *update) follow(last *draft) (losses int, ok bool) {
	if last == nil {
		return 0, true
	}
	if last.close() {
		go u.writeShared(last)
	}
	if !last.wait(u.ctx) {
		return 0, false
	}
	if !last.lost() {
		return 0, true
	}
	u.contended = true
	// The pauses grow, and shrink again towards the deadline, so that whoever has
	// waited longest tries most often.
	const shortest, longest = 2 * time.Millisecond, 250 * time.Millisecond
	left := time.Until(u.deadline)
	select {
	case <-time.After(rand.N(max(shortest, min(shortest<<min(last.losses, 7), longest, left/16)))):
	case <-u.ctx.Done():
	}
	// A write that the deadline cuts short is in doubt, which is worse than busy.
	return last.losses + 1, u.ctx.Err() == nil && time.Until(u.deadline) > min(2*time.Since(last.opened), ampleTime/4)
}

// run calls the caller's function. The update has the turn before and after, but
// afterwards in a line of its own if the function was slow.
func (u *update) run(values [][]byte) (value []byte, err error) {
	overdue := time.AfterFunc(slowChange, u.line.release)
	value, err = u.change(values)
	if !overdue.Stop() {
		u.line = newLine()
		u.line.turn <- struct{}{}
	}
	if f := wire.CheckValue(int64(len(value))); f != nil {
		return nil, u.fail(f)
	}
	if err == nil && u.ctx.Err() != nil {
		return nil, u.giveUp()
	}
	return value, err
}

// open reads the key, and makes a draft with this update's change.
func (u *update) open(losses int) error {
	var found wire.Entry
	if f := u.read(u.ctx, u.key, u.settings, false, &found); f != nil {
		u.line.release()
		if u.contended && u.ctx.Err() != nil {
			return u.giveUp()
		}
		return u.fail(f)
	}
	e := entryOf(u.key, &found)
	d := &draft{version: e.Version, opened: time.Now(), losses: losses, soonest: u.deadline, latest: u.deadline, done: make(chan struct{})}
	var err error
	if d.value, err = u.run(e.Values); err != nil {
		u.line.draft = nil
		u.line.release()
		return err
	}
	u.line.draft = d
	u.line.release()

	// By the time the turn comes back, everyone who was waiting has had it.
	select {
	case u.line.turn <- struct{}{}:
		mine, shared := d.close(), d.shared
		u.line.release()
		if mine && shared {
			go u.writeShared(d)
		} else if mine {
			u.writeDraft(u.ctx, d)
		}
	case <-d.done:
	case <-u.ctx.Done():
	}
	return u.outcome(d)
}

// join makes this update's change to d.
func (u *update) join(d *draft) error {
	shared := u.line
	value, err := u.run([][]byte{d.value})
	joined := err == nil && u.line == shared
	if joined {
		d.add(value, u.deadline)
	}
	u.line.release()
	if joined {
		return u.outcome(d)
	}
	// The function's error holds only if what it saw comes to be stored.
	if !d.wait(u.ctx) {
		return u.giveUp()
	}
	if d.failure != nil {
		return errAgain
	}
	return cmp.Or(err, errAgain)
}

func (u *update) writeDraft(ctx context.Context, d *draft) {
	d.finish(u.submit(ctx, u.swap(u.key, d.value, d.version, u.settings), new(wire.Entry)))
}

// writeShared writes a draft that no single caller may cancel.
func (u *update) writeShared(d *draft) {
	ctx, cancel := context.WithDeadline(context.Background(), d.soonest)
	defer cancel()
	u.writeDraft(ctx, d)
}

// outcome waits for the end of a draft that has this update's change in it.
func (u *update) outcome(d *draft) error {
	if !d.wait(u.ctx) {
		if d.close() {
			d.finish(errWithdrawn)
		}
		select {
		case <-d.done:
		default:
			if errors.Is(u.caller.Err(), context.Canceled) {
				return u.fail(wire.Fail(wire.Code_INDETERMINATE, "%v", u.caller.Err()))
			}
			<-d.done // the write's deadline has passed too, or the client is closed
		}
	}
	switch {
	case d.failure == nil:
		return nil
	case d.lost():
		u.contended = true
		return errAgain
	case d.failure == errWithdrawn:
		return errAgain
	}
	return u.fail(d.failure)
}
