// Package procs runs servers as real child processes on loopback, for
// benchmarks and fault tests: it starts, kills, stops, freezes and restarts
// them, finds them ports, and reads what they use. It needs a Unix system, and
// Usage needs Linux.
//
// It keeps these invariants:
//
//   - A child has a process group of its own. Ctrl-C reaches only the parent,
//     which decides when children end, and a signal to a child also reaches
//     whatever that child forked.
//   - Kill and Stop return only once the child is gone, so its ports and files
//     are free. On Linux a child also dies with a parent that could not clean up.
//   - A start that fails leaves no process behind.
package procs
