package link

import (
	"slices"

	"github.com/shoal/shoal/client/wire"
)

// Refuse answers all the requests with one failure. It costs far less than a
// Reply to each, which matters to a member that refuses most of what it gets.
func Refuse(requests []Request, failure *wire.Failure) {
	encoded := wire.Raw(wire.Append(nil, failure, failure.SizeVT()))
	for len(requests) > 0 {
		first := &requests[0]
		sn, ok := first.replyTo.(*session)
		if !ok {
			first.Reply(nil, failure)
			requests = requests[1:]
			continue
		}
		alike := 1
		for alike < len(requests) && requests[alike].replyTo == first.replyTo && requests[alike].watcher == first.watcher {
			alike++
		}
		if first.watcher != nil {
			tell(first.watcher, requests[:alike], failure)
		}
		sn.refuse(requests[:alike], pack(&encoded))
		requests = requests[alike:]
	}
}

func tell(w Watcher, requests []Request, failure *wire.Failure) {
	var counts [wire.FirstPeerMethod]uint64
	for i := range requests {
		if m := requests[i].Method; m < wire.FirstPeerMethod {
			counts[m]++
		}
	}
	for m, count := range counts {
		if count > 0 {
			w.Refused(wire.Method(m), failure, count)
		}
	}
}

func (sn *session) refuse(requests []Request, p parcel) {
	sn.mu.Lock()
	defer sn.mu.Unlock()
	for i := range requests {
		sn.queue(header{id: requests[i].id, kind: outcomeFailed}, requests[i].Method, p)
	}
	sn.wake.send()
}

// Detach returns copies of requests that share no memory with the rest of their
// frame. Otherwise the few that are served would keep all that were refused alive.
func Detach(requests []Request) []Request {
	requests, size := slices.Clone(requests), 0
	shared := func(r *Request) bool { return len(r.Body) < chunkBytes }
	for i := range requests {
		if shared(&requests[i]) {
			size += len(requests[i].Body)
		}
	}
	bodies := make([]byte, 0, size)
	for i := range requests {
		if r := &requests[i]; shared(r) {
			bodies = append(bodies, r.Body...)
			r.Body = slices.Clip(bodies[len(bodies)-len(r.Body):])
		}
	}
	return requests
}
