package traces

import (
	"slices"
	"testing"
	"testing/synctest"

	"github.com/shoal/shoal/chaos/simdisk"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/ring"
	"github.com/shoal/shoal/vclock"
)

const (
	bucket = 1
	key    = "k"
)

// A bench is the cluster that a script plays on. Only the script's goroutine
// uses it.
type bench struct {
	t         *testing.T
	stage     *stage
	config    *cluster.Config
	partition ring.Partition
	members   []*member // the owners first
}

// play runs a script that begins in epoch 0, with every member done with it.
func play(t *testing.T, script func(w *bench, A, B, C, S, T *member)) {
	synctest.Test(t, func(t *testing.T) {
		w := &bench{t: t, stage: newStage()}
		var planned []cluster.Member
		var ids []ring.ID
		for id := ring.ID(1); id <= 5; id++ {
			ids, planned = append(ids, id), append(planned, cluster.Member{ID: id, Name: id.String(), Addr: id.String(), Weight: 1})
		}
		var err error
		w.config, err = cluster.New(planned, 3)
		w.must(err)
		w.partition, _ = ring.Locate(key)
		for i, id := range slices.Concat(w.ownerIDs(), ring.StandIns(w.partition, ids, w.ownerIDs())) {
			m := &member{bench: w, id: id, name: "ABCST"[i : i+1], dir: t.TempDir(), disk: simdisk.New(1), diskTurn: make(chan struct{})}
			m.start()
			t.Cleanup(m.powerOff)
			w.members = append(w.members, m)
		}
		w.finish()
		script(w, w.members[0], w.members[1], w.members[2], w.members[3], w.members[4])
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (w *bench) must(err error) {
	w.t.Helper()
	must(w.t, err)
}

func (w *bench) ownerIDs() []ring.ID { return w.config.Tables[0].Owners(w.partition) }
func (w *bench) owners() []*member   { return w.members[:3] }
func (m *member) owns() bool         { return slices.Contains(m.owners(), m) }

func (w *bench) member(id ring.ID) *member {
	return w.members[slices.IndexFunc(w.members, func(m *member) bool { return m.id == id })]
}

// finish has every member reach the newest epoch, and sweep it.
func (w *bench) finish() {
	var newest vclock.Epoch
	for _, m := range w.members {
		newest = max(newest, m.view.Current())
	}
	for _, m := range w.members {
		if m.view.Current() < newest {
			m.enter()
		}
	}
	for _, m := range w.members {
		m.sweep()
	}
}

// next finishes this epoch, and has every member enter the next.
func (w *bench) next() {
	w.finish()
	for _, m := range w.members {
		m.enter()
	}
}

func (w *bench) scrubAll() {
	for _, m := range w.owners() {
		m.scrub()
	}
}

// idle lets whole epochs pass, each with its sweeps and scrubs.
func (w *bench) idle(epochs vclock.Epoch) {
	for range epochs {
		w.next()
		w.finish()
		w.scrubAll()
	}
}

func valuesOf(r vclock.Record) (values []string) {
	for _, v := range r.Versions {
		if v.Kind != vclock.Tombstone {
			values = append(values, string(v.Value))
		}
	}
	slices.Sort(values)
	return values
}

// read merges the records of some owners, as a strict read does.
func (w *bench) read(from ...*member) (r vclock.Record) {
	for _, m := range from {
		r = r.Merge(m.record(), 0)
	}
	return r
}

// expect checks the values that each of the owners holds.
func (w *bench) expect(values ...string) {
	w.t.Helper()
	for _, m := range w.owners() {
		m.expect(values...)
	}
}

func (m *member) expect(values ...string) {
	m.t.Helper()
	if r := m.record(); !slices.Equal(valuesOf(r), values) {
		m.t.Fatalf("in epoch %d %s holds %q, want %q; its clock is %v", m.view.Current(), m.name, valuesOf(r), values, r.Clock)
	}
}

// expectOnly is expect, and also allows no tombstone and no entry of a dead actor.
func (m *member) expectOnly(values ...string) {
	m.t.Helper()
	m.expect(values...)
	r, live := m.record(), map[vclock.Actor]bool{}
	for _, v := range r.Versions {
		live[v.Dot.Actor] = true
	}
	if len(r.Versions) != len(values) || len(r.Clock) != len(live) {
		m.t.Fatalf("in epoch %d %s still holds %d versions and the clock %v for the values %q", m.view.Current(), m.name, len(r.Versions), r.Clock, values)
	}
}
