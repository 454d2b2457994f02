package query_test

import (
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node"
)

type list = []string

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// noHealing leaves it to queries to find what a member has missed.
func noHealing(_ int, c *node.Config) { c.RepairInterval, c.HintBytes = -1, -1 }

// A record is what the plain loop knows of a value.
type record struct {
	group           string
	n               int64
	notJSON, lacksN bool
}

func (r record) value() []byte {
	switch {
	case r.notJSON:
		return []byte("{oops")
	case r.lacksN:
		return fmt.Appendf(nil, `{"g":%q}`, r.group)
	}
	return fmt.Appendf(nil, `{"g":%q,"n":%d}`, r.group, r.n)
}

// A world is a cluster, and what it should hold.
type world struct {
	*chaos.Cluster
	t      *testing.T
	random *rand.Rand
	keys   *client.Bucket // beside node 0
	model  map[string]record
}

func inWorld(t *testing.T, config chaos.Config, keys int, test func(w *world)) {
	chaos.Run(t, config, func(t *testing.T, c *chaos.Cluster) {
		w := &world{c, t, rand.New(rand.NewPCG(c.Config().Seed, 0)), nil, map[string]record{}}
		w.keys = w.through(0)
		w.write(keys, client.All)
		test(w)
	})
}

// through returns the bucket of a client whose queries node i coordinates while it can.
func (w *world) through(i int) *client.Bucket {
	c, err := client.Dial(w.t.Context(), w.Node(i).Addr(), w.Dialer(i))
	must(w.t, err)
	w.t.Cleanup(func() { c.Close() })
	must(w.t, c.Ping(w.t.Context()))
	return c.Bucket(wire.DefaultBucket)
}

// write puts random values under random keys, and deletes a few.
func (w *world) write(count int, level client.Level) {
	w.t.Helper()
	rows := map[string][]byte{}
	for range count {
		key := fmt.Sprintf("%c/%03d", 'a'+w.random.IntN(3), w.random.IntN(1000))
		r := record{fmt.Sprint("g", w.random.IntN(7)), w.random.Int64() >> w.random.IntN(64) * int64(1-2*w.random.IntN(2)), w.random.IntN(30) == 0, w.random.IntN(30) == 0}
		w.model[key], rows[key] = r, r.value()
	}
	must(w.t, w.keys.PutMany(w.t.Context(), maps.All(rows), level))
	keys := slices.Sorted(maps.Keys(w.model))
	for range count / 50 {
		key := keys[w.random.IntN(len(keys))]
		must(w.t, w.keys.Delete(w.t.Context(), key, level))
		delete(w.model, key)
	}
}

// An answer is a result as text.
type answer struct {
	Rows                           list
	Read, Matched, NotJSON, Failed uint64
}

func ask(t *testing.T, b *client.Bucket, q client.Query, options ...client.ReadOption) (a answer, _ error) {
	result := b.Query(t.Context(), q, options...)
	for row, err := range result.Rows {
		if err != nil {
			if result.Summary != nil {
				t.Error("a failed query has a summary")
			}
			return a, err
		}
		a.Rows = append(a.Rows, strings.Join(row.Cells, " "))
	}
	s := result.Summary
	a.Read, a.Matched, a.NotJSON, a.Failed = s.Read, s.Matched, s.NotJson, s.Failed
	return a, nil
}

// A question is a query that a plain loop can answer too.
type question struct {
	prefix  string
	above   int64
	grouped bool
}

func (w *world) question(grouped bool) question {
	return question{list{"", "b/", "c/1", "none"}[w.random.IntN(4)], -(w.random.Int64() >> w.random.IntN(64)), grouped}
}

func (q question) query() client.Query {
	out, n := client.Query{Prefix: q.prefix, Where: fmt.Sprint("value.n > ", q.above)}, list{"value.n"}
	if q.grouped {
		out.Group, out.Count, out.Sum, out.Min, out.Max = list{"value.g"}, true, n, n, n
	} else {
		out.Select = list{"key", "value.n"}
	}
	return out
}

func (w *world) loop(q question) (a answer) {
	groups := map[string][]int64{}
	for _, key := range slices.Sorted(maps.Keys(w.model)) {
		if !strings.HasPrefix(key, q.prefix) {
			continue
		}
		a.Read++
		switch r := w.model[key]; {
		case r.notJSON:
			a.NotJSON++
		case r.lacksN:
			a.Failed++
		case r.n > q.above && q.grouped:
			a.Matched, groups[r.group] = a.Matched+1, append(groups[r.group], r.n)
		case r.n > q.above:
			a.Matched, a.Rows = a.Matched+1, append(a.Rows, fmt.Sprint(strconv.Quote(key), " ", r.n))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		sum, all := new(big.Int), groups[name]
		for _, n := range all {
			sum.Add(sum, big.NewInt(n))
		}
		a.Rows = append(a.Rows, fmt.Sprintf("%q %d %v %d %d", name, len(all), sum, slices.Min(all), slices.Max(all)))
	}
	return a
}

// check compares a query with the loop. meanwhile, if not nil, is called with
// the counts as the query runs.
func (w *world) check(b *client.Bucket, q question, meanwhile func(*wire.QuerySummary), options ...client.ReadOption) {
	w.t.Helper()
	query := q.query()
	query.Progress = meanwhile
	got, err := ask(w.t, b, query, options...)
	must(w.t, err)
	if diff := cmp.Diff(w.loop(q), got); diff != "" {
		w.t.Fatalf("%+v (-loop +query):\n%s", q, diff)
	}
}

// checkSome asks about everything, and then some random questions.
func (w *world) checkSome(b *client.Bucket, options ...client.ReadOption) {
	w.t.Helper()
	for _, grouped := range []bool{false, true} {
		w.check(b, question{above: -1 << 62, grouped: grouped}, nil, options...)
		w.check(b, w.question(grouped), nil, options...)
	}
}

// wideRows gives 40 kB for each key, so that a few hundred fill a stream.
func wideRows() client.Query {
	return client.Query{Select: list{fmt.Sprintf(`%q.replace("a", %[1]q)`, strings.Repeat("a", 200))}}
}
