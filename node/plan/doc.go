// Package plan works out how often a cluster of unreliable machines can serve a
// request, and checks that by sampling failures. It does no I/O.
//
// The invariants:
//
//   - Machines fail independently of each other, and so do zones. A machine is
//     up if both it and its zone are.
//   - Figures are sums over every outcome, not approximations. The chance of
//     failure is summed apart from that of success, so neither is lost when the
//     other is next to 1.
//   - Placement and counts are never restated here: they come from package ring
//     and from the coordinator's tally.
package plan
