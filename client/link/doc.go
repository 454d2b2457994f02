// Package link carries many small calls on one gRPC stream. Clients and
// members both use it. It is not a public API.
//
// A sender packs whatever is queued into one frame. Only on a busy link does it
// wait for more, and then for at most a millisecond. Replies come in any order. A large message travels in chunks, one to a
// frame, so that small ones overtake it. No goroutine, timer or context is
// made for a call.
//
// Every call ends exactly once. Its failure is INDETERMINATE unless the other
// side certainly did not act on it. Its deadline is translated to the
// receiver's monotonic clock, erring early, so a call that was held up on its
// way is never taken for a fresh one.
package link
