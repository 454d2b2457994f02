package hotkey

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
)

func request(method wire.Method, body wire.Message) link.Request {
	return link.LocalRequest(method, body, time.Time{}, nil)
}

func TestACountIsNeverTooHighAndLittleTooLow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s sketch
		exact := map[uint64]int{}
		ids := rapid.SliceOfN(rapid.Uint64Range(0, 4*sketchSlots), 200, 2000).Draw(t, "ids")
		for _, id := range ids {
			s.add(id, name{key: fmt.Append(nil, id)})
			exact[id]++
		}
		found := map[uint64]int{}
		for i, count := range s.counts {
			if found[s.ids[i]] += count; count > 0 && string(s.names[i].key) != fmt.Sprint(s.ids[i]) {
				t.Fatalf("%d has the name %q", s.ids[i], s.names[i].key)
			}
		}
		for id, want := range exact {
			if got := found[id]; got > want || got < want-len(ids)/(sketchSlots+1) {
				t.Fatalf("%d came %d times in %d, and is counted %d", id, want, len(ids), got)
			}
		}
	})
}

func TestOnlyAKeyWithBothShareAndRateIsSetApart(t *testing.T) {
	for _, test := range []struct{ hot, others, wantApart int }{
		{8000, 8000, 8000},
		{hotRate / 10, 0, 0},
		{4000, 200_000, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			key := []byte("hot")
			methods := []link.Request{
				request(wire.MethodGet, &wire.GetRequest{Key: key}),
				request(wire.MethodPut, &wire.PutRequest{Bucket: wire.DefaultBucket, Key: key, Value: key}),
				request(wire.MethodDelete, &wire.DeleteRequest{Key: key}),
				request(wire.MethodIncr, &wire.IncrRequest{Key: key}),
			}
			var all []link.Request
			for i := range test.hot {
				all = append(all, methods[i%len(methods)])
			}
			for i := range test.others {
				all = append(all, request(wire.MethodGet, &wire.GetRequest{Bucket: fmt.Sprint("b", i), Key: key}))
			}
			var w Watch
			w.Sort(slices.Clone(all))
			time.Sleep(window)
			w.Top()
			others, hot := w.Sort(all)
			isOther := func(r link.Request) bool { n, _ := nameOf(&r); return string(n.bucket) != wire.DefaultBucket }
			if len(hot) != test.wantApart || len(others)+len(hot) != len(all) || slices.ContainsFunc(hot, isOther) || w.Hot() != min(test.wantApart, 1) {
				t.Errorf("with %+v, %d requests for %d keys were set apart", test, len(hot), w.Hot())
			}
			time.Sleep(3 * window)
			if top := w.Top(); len(top) > 0 {
				t.Errorf("after the load, the top keys are %v", top)
			}
		})
	}
}

func FuzzNameOf(f *testing.F) {
	f.Add(request(wire.MethodPut, &wire.PutRequest{Bucket: "b", Key: []byte("k"), Value: []byte("v")}).Body)
	f.Add([]byte{0x12, 0xff, 0xff, 0xff, 0xff, 0x0f})
	f.Fuzz(func(t *testing.T, body []byte) {
		n, ok := nameOf(&link.Request{Method: wire.MethodGet, Body: body})
		if !ok {
			return
		}
		again, ok := nameOf(new(request(wire.MethodGet, &wire.GetRequest{Bucket: string(n.bucket), Key: n.key})))
		if !ok || again.id() != n.id() || !bytes.Contains(body, n.key) {
			t.Fatalf("%q became %q", n, again)
		}
	})
}
