// Package crowd bounds the connections to one port, in such a way that those
// who came first cannot keep everyone else out.
//
// A connection is in use while a call that was let in is in progress on it, and
// is otherwise idle. The invariants:
//
//   - A new connection never waits. In a full room it takes the place of the one
//     that has been idle for longest, which is closed.
//   - A connection that is in use is never closed. There are fewer of them than
//     places, so a newcomer has time to say who it is.
package crowd
