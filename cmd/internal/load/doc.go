// Package load drives a key-value store with a closed loop of callers, and
// measures throughput and latency. It knows no store in particular, so every
// store that it measures is treated alike.
//
// It keeps these invariants:
//
//   - Every value read is checked: it must be a whole value that this package
//     made for that key. Anything else, a missing key included, is an error.
//     An older value of the right key passes; freshness is not judged.
//   - Only successful operations count towards throughput and latency. Errors
//     count whenever they happen, during the warm-up too.
//   - Callers share nothing that changes. A successful operation costs the
//     driver one clock reading, no lock and no allocation, because the driver
//     may compete with the store for the same cores.
package load
