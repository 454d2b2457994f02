package workload

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/shoal/shoal/client"
)

// Config describes the standard workload. The zero value works.
type Config struct {
	// Seed decides each worker's choice of requests, keys, levels and pauses.
	Seed uint64
	// Workers is the number of callers on each bucket, 2 by default.
	Workers int
	// Pause is a worker's mean rest between requests, 100 ms by default.
	Pause time.Duration
	// Timeout is the deadline of each request, 2 seconds by default.
	Timeout time.Duration
	// ColdKeys is the number of seldom used keys in each of three families, 30 by
	// default. A lost write shows only if its key is left alone for a while, so a
	// faster or longer run needs more.
	ColdKeys int
}

// A family is a set of keys that are used alike. Overwrites and weak levels each
// excuse much, so some keys are kept free of them.
type family struct {
	prefix           string
	weak, overwrites bool
}

var families = [...]family{
	{prefix: "strict/", overwrites: true},
	{prefix: "mixed/", weak: true, overwrites: true},
	{prefix: "versioned/", weak: true},
}

const (
	hotKeys = 2
	// keptVersions is how many old reads a worker keeps, to write on much later.
	keptVersions = 16
)

// Run sends a mix of every kind of request, at every level, through each of the
// buckets until ctx ends. It returns once the requests then under way have ended.
// Their errors are in the history. The keys that it uses must start out absent;
// they begin with "strict/", "mixed/", "versioned/" and "once/".
func Run(ctx context.Context, config Config, buckets ...*Bucket) {
	config.Workers, config.ColdKeys = cmp.Or(max(config.Workers, 0), 2), cmp.Or(max(config.ColdKeys, 0), 30)
	config.Pause, config.Timeout = cmp.Or(max(config.Pause, 0), 100*time.Millisecond), cmp.Or(max(config.Timeout, 0), 2*time.Second)
	var wg sync.WaitGroup
	for id := range config.Workers * len(buckets) {
		w := &worker{Config: config, id: id, bucket: buckets[id%len(buckets)], rand: rand.New(rand.NewPCG(config.Seed, uint64(id)+1))}
		wg.Go(func() { w.run(ctx) })
	}
	wg.Wait()
}

type worker struct {
	Config
	id     int
	bucket *Bucket
	rand   *rand.Rand
	values int
	old    [keptVersions]client.Entry
}

func (w *worker) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Duration(w.rand.Int64N(2 * int64(w.Pause)))):
		}
		// The requests are drawn in full before any reply, so that replies have no
		// say in what a seed chooses.
		for _, request := range w.draw() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), w.Timeout)
			err := request(ctx)
			cancel()
			if err != nil {
				break
			}
		}
	}
}

type request func(context.Context) error

// draw returns the next requests. Each is sent if the one before it succeeded.
func (w *worker) draw() []request {
	which := w.rand.IntN(len(families))
	f := families[which]
	key := fmt.Sprint(f.prefix, "hot/", w.rand.IntN(hotKeys))
	if w.rand.IntN(2) == 0 {
		key = fmt.Sprint(f.prefix, "cold/", w.rand.IntN(w.ColdKeys))
	}
	b, value := w.bucket.With(w.options(f)...), w.value()
	// A slot holds keys of one family, so an old version meets that family's levels.
	entry, old := new(client.Entry), &w.old[w.rand.IntN(keptVersions/len(families))*len(families)+which]
	read := func(ctx context.Context) (err error) {
		*entry, err = b.Read(ctx, key)
		return err
	}
	switch n := w.rand.IntN(100); {
	case n < 5:
		return []request{func(ctx context.Context) error { return b.Put(ctx, "once/"+string(value), value) }}
	case n < 8:
		return []request{scan(b, key[:min(len(key), len(f.prefix+"cold/1"))-w.rand.IntN(2)])}
	case n < 33:
		return []request{read}
	case n < 38:
		return []request{read, func(context.Context) error { *old = *entry; return nil }}
	case n < 44:
		return []request{write(b, old, value)}
	case n < 47:
		return []request{deleteVersion(b, old)}
	case n < 65 && f.overwrites:
		return []request{func(ctx context.Context) error { return b.Put(ctx, key, value) }}
	case n < 75 && f.overwrites:
		return []request{func(ctx context.Context) error { return b.Delete(ctx, key) }}
	case n < 90:
		return []request{read, write(b, entry, value)}
	}
	return []request{read, deleteVersion(b, entry)}
}

func write(b *Bucket, e *client.Entry, value []byte) request {
	return func(ctx context.Context) (err error) {
		if e.Key != "" {
			_, err = b.Write(ctx, e.Key, value, e.Version)
		}
		return err
	}
}

func deleteVersion(b *Bucket, e *client.Entry) request {
	return func(ctx context.Context) error {
		if e.Key == "" {
			return nil
		}
		return b.DeleteVersion(ctx, e.Key, e.Version)
	}
}

func scan(b *Bucket, prefix string) request {
	return func(ctx context.Context) error {
		_, _, err := b.scan(ctx, prefix, "", nil)
		return err
	}
}

func (w *worker) value() []byte {
	w.values++
	return fmt.Appendf(nil, "w%d.%d", w.id, w.values)
}

func (w *worker) options(f family) []client.Option {
	levels := [][]client.Option{{client.Quorum}, {client.Quorum}, {client.Quorum}, {client.All}}
	if f.weak {
		levels = [][]client.Option{
			{client.Quorum}, {client.Quorum}, {client.All}, {client.One}, {client.Any}, {client.Any},
			{client.Quorum, client.Sloppy}, {client.Quorum, client.NoSync},
		}
	}
	options := levels[w.rand.IntN(len(levels))]
	if w.rand.IntN(10) == 0 {
		options = append(options, client.TTL(time.Duration(1+w.rand.IntN(30))*time.Second))
	}
	return options
}
