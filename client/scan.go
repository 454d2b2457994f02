package client

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"sync"
	"time"

	"github.com/shoal/shoal/client/wire"
)

// Scan yields the entries whose keys start with prefix, in byte order. It is
// not a snapshot, but a key that is present throughout comes exactly once. If
// a page cannot be read at its level, the error is the last item.
func (b *Bucket) Scan(ctx context.Context, prefix string, options ...ReadOption) iter.Seq2[Entry, error] {
	return b.ScanAfter(ctx, prefix, "", options...)
}

// ScanAfter is Scan from just after the given key.
func (b *Bucket) ScanAfter(ctx context.Context, prefix, after string, options ...ReadOption) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		err := b.scan(ctx, prefix, after, applyAll(b.defaults, options), false, func(e *wire.Entry) bool {
			return yield(entryOf(string(e.Key), e), nil)
		})
		if err != nil {
			yield(Entry{}, err)
		}
	}
}

// Keys is Scan without the values.
func (b *Bucket) Keys(ctx context.Context, prefix string, options ...ReadOption) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		err := b.scan(ctx, prefix, "", applyAll(b.defaults, options), true, func(e *wire.Entry) bool {
			return yield(string(e.Key), nil)
		})
		if err != nil {
			yield("", err)
		}
	}
}

// firstPageEntries keeps a scan that stops early cheap.
const firstPageEntries = 100

// errUnwanted ends the page that was being read ahead, which to a Hook is no failure.
var errUnwanted = errors.New("the scan has been left")

func (b *Bucket) scan(ctx context.Context, prefix, after string, s settings, keysOnly bool, each func(*wire.Entry) bool) error {
	body := &wire.ScanRequest{Bucket: b.name, Prefix: []byte(prefix), After: []byte(after), KeysOnly: keysOnly}
	body.Limit = uint32(min(cmp.Or(s.limit, firstPageEntries), wire.MaxPageEntries))
	var ahead sync.WaitGroup
	defer ahead.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(errUnwanted)

	var next *wire.Page
	var err error
	fetch := func() {
		next = new(wire.Page)
		err = paced(ctx, func() error { return b.page(ctx, body, s, next) })
	}
	fetch()
	for first, yielded := true, 0; err == nil; first = false {
		page := next
		body.After = page.Cursor
		// Pages grow even under a limit: they may be short for holding deleted keys.
		if body.Limit = min(2*body.Limit, wire.MaxPageEntries); s.limit == 0 {
			body.Limit = wire.MaxPageEntries
		}
		more := len(page.Cursor) > 0 && (s.limit == 0 || yielded+len(page.Entries) < s.limit)
		// A caller that has gone beyond one page is likely to want another.
		if more && !first {
			ahead.Go(fetch)
		}
		for _, e := range page.Entries {
			if yielded++; !each(e) || yielded == s.limit {
				return nil
			}
		}
		if !more {
			return nil
		}
		if ahead.Wait(); first {
			fetch()
		}
	}
	return err
}

func (b *Bucket) page(ctx context.Context, body *wire.ScanRequest, s settings, page *wire.Page) (err error) {
	defer b.begin(ctx, "scan", string(body.Prefix)).end(&err)
	var f *wire.Failure
	if body.Consistency, f = s.consistency(s.read); f == nil {
		f = b.fetchPage(ctx, body, page)
	}
	if f != nil && !errors.Is(context.Cause(ctx), errUnwanted) {
		return b.client.explain(ctx, "scan", string(body.Prefix), f)
	}
	return nil
}

func (b *Bucket) fetchPage(ctx context.Context, body *wire.ScanRequest, page *wire.Page) *wire.Failure {
	ctx, cancel := context.WithDeadline(ctx, time.Now().Add(b.client.timeout))
	defer cancel()
	reply, f := b.client.send(ctx, request{method: wire.MethodScan, body: body, bucket: b.name, key: string(body.Prefix) + string(body.After), repeatable: true})
	if f != nil {
		return f
	}
	if err := page.UnmarshalVTUnsafe(reply); err != nil {
		return wire.Fail(wire.Code_UNAVAILABLE, "malformed reply: %v", err)
	}
	return nil
}
