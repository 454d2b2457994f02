// Package replica is the one path by which a member's records change: client
// writes, replication, read repair, hints, repair and rebalancing all come
// through it.
//
// Under the key's lock it checks the layout and the epoch of what comes in,
// merges or writes, and prunes last. It keeps the actor rule by taking a fresh
// actor at every start and before any data is discarded. Where data may have
// been lost it is unsure: it takes writes there, but counts for no read.
//
// Counters have an actor of their own, which is stored, and replaced only before
// data is discarded. An increment is synced before anything can see it.
package replica
