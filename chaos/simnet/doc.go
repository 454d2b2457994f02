// Package simnet is an in-memory network with faults. Unchanged network code,
// such as gRPC and memberlist, runs over it in real time or inside a
// [testing/synctest] bubble. It opens no socket and starts no lasting goroutine.
//
// A [Network] holds machines. A [Host] is one machine from power-on to
// power-off, and hands out the usual [net.Listener], [net.Conn] and
// [net.PacketConn]. Create the Network inside the bubble that uses it.
//
// It keeps these invariants:
//
//   - A stream never loses, repeats or reorders bytes. A fault holds them back,
//     silently, and they arrive when it ends. Only a power cut discards them.
//   - A packet that cannot be delivered is dropped, and its sender is not told.
//   - Every buffer is bounded: streams push back and packets drop.
//   - Nothing that was opened before a power cut works after it, not even the Host.
//   - Calls block only in ways that let fake time advance.
//
// The seed fixes the sequence of losses between each pair of hosts. It does not
// fix the order in which goroutines send, so a run does not repeat exactly.
//
// Acknowledgements, congestion and bandwidth are not modelled: when one
// direction is cut, an open stream still flows freely in the other.
package simnet
