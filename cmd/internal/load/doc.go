// Package load drives a key-value store in a closed loop or at a fixed rate, and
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
//   - An operation costs the driver one clock reading, one copy or comparison of
//     its value, and one allocation, for the key's name. Only inserts take a
//     lock. The driver may compete with the store for the same cores.
//   - The driver's memory does not grow with the number of keys.
package load
