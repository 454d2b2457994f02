// Package trial puts real "shoal serve" processes through the faults of package
// nemesis and the requests of package workload, and has package check judge
// the result. It needs no privilege, but all of 127.0.0.0/8, as on Linux.
//
// It keeps these invariants:
//
//   - All traffic between nodes, and from the workload, passes through a proxy.
//     Only the observer goes around it.
//   - The observer inspects and never reads, so it repairs nothing: the cluster
//     converges by itself or not at all.
//   - However a trial ends, its processes are gone and its data is removed.
package trial
