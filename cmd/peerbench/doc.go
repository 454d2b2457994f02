// Peerbench races Shoal against etcd, NATS KV and Valkey on one Linux machine.
// It is a module of its own, so that the peers stay out of users' builds:
//
//	go run -C cmd/peerbench .
//
// It keeps the race fair in these ways:
//
//   - Every system is three processes on loopback that sync each write, and all
//     get the same operations from the same driver.
//   - One system runs at a time. Each turn starts a new cluster, preloads it, runs
//     the workloads and removes it, so no system's background work reaches
//     another's turn, and none has to be paused.
//   - The -http and -grpc systems race one interface against its like, with the
//     same client and settings for both.
//   - The order of the systems rotates from round to round.
//   - The report says what each setup promises. A run with any error fails.
//
// Child processes and their data are removed however a run ends, short of
// SIGKILL, which leaves the data.
package main
