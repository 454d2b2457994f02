package traces

import (
	"strings"
	"time"

	"github.com/shoal/shoal/handoff"
	"github.com/shoal/shoal/node/internal/replica"
	"github.com/shoal/shoal/store"
	"github.com/shoal/shoal/vclock"
)

// A message is a record on its way. A script may deliver it late, twice or never.
type message struct {
	vclock.Record
	readIn vclock.Epoch
}

var (
	recordKey = replica.Key(bucket, key)
	hintKey   = handoff.Key{Bucket: bucket, Name: key}
)

func put(value string) replica.Intent {
	return replica.Intent{Version: vclock.Version{Value: []byte(value)}, Overwrite: true}
}

// putOver replaces only what the given context has seen.
func putOver(seen vclock.Clock, value string) replica.Intent {
	return replica.Intent{Version: vclock.Version{Value: []byte(value)}, Seen: seen}
}

func deleteOver(seen vclock.Clock) replica.Intent {
	return replica.Intent{Version: vclock.Version{Kind: vclock.Tombstone}, Seen: seen}
}

// write coordinates a write, and neither syncs it nor sends it.
func (m *member) write(in replica.Intent) message {
	defer m.stage.enter(m)()
	in.Deadline = time.Now().Add(time.Minute)
	readIn := m.view.Current()
	var item store.Item
	var err error
	if m.owns() {
		item, err = m.replica.Write(recordKey, &in)
	} else {
		item, err = m.hints.Write(hintKey, m.ownerIDs(), func(held vclock.Record, dot vclock.Dot, now vclock.Epoch) (vclock.Record, error) {
			r, f := in.Apply(held, dot, now)
			if f != nil {
				return r, f
			}
			return r, nil
		})
	}
	m.must(err)
	return message{item.Record, readIn}
}

// commit is a write that is synced on m and the given owners.
func (m *member) commit(in replica.Intent, to ...*member) message {
	msg := m.write(in)
	m.sync()
	for _, o := range to {
		o.accept(msg)
		o.sync()
	}
	return msg
}

// offer merges a message without a sync, and reports whether it was recent enough.
func (m *member) offer(msg message) bool {
	defer m.stage.enter(m)()
	_, err := m.replica.Merge(recordKey, msg.Record, msg.readIn, m.config.Version)
	if err != nil && !strings.Contains(err.Error(), "too old") {
		m.must(err)
	}
	return err == nil
}

func (m *member) accept(msg message) {
	m.t.Helper()
	if !m.offer(msg) {
		m.t.Fatalf("%s refused a message from epoch %d", m.name, msg.readIn)
	}
}

// keep stores and syncs a message as a hint for owner.
func (m *member) keep(msg message, owner *member) {
	defer m.stage.enter(m)()
	_, err := m.hints.Keep(owner.id, hintKey, msg.Record, msg.readIn)
	m.must(err)
	m.sync()
}

func (m *member) record() vclock.Record {
	defer m.stage.enter(m)()
	item, _, err := m.replica.Get(recordKey)
	m.must(err)
	return item.Record
}

// relay is what m would send of its record now.
func (m *member) relay() message {
	readIn := m.view.Current()
	return message{m.record(), readIn}
}

// duplicate is a second copy of the last record that m's courier or healer sent.
func (m *member) duplicate() message {
	r, err := vclock.Decode(m.pushed.Rows[len(m.pushed.Rows)-1].Record)
	m.must(err)
	return message{r, vclock.Epoch(m.pushed.Epoch)}
}
