// Peerbench races Shoal against etcd, NATS KV and Valkey on one Linux machine.
// It is a module of its own, so that the peers stay out of users' builds:
//
//	go run -C cmd/peerbench .
//
// It keeps the race fair in these ways:
//
//   - Every system is as many processes on loopback that sync each write, and all
//     get the same operations from the same driver.
//   - Cases with the same data share one preloaded cluster for each system. One
//     system runs at a time: the others' processes are stopped and the disk is
//     synced, so background work waits for its own system's next turn. A turn
//     begins once the cluster is ready again, and its cases follow with no pause.
//     Work that a system defers counts only if it falls within a measurement, so
//     those with many writes are the longest.
//   - Cases that insert keys are kept apart from those that do not, and each
//     fault gets a new cluster.
//   - The -http and -grpc systems race one interface against its like, with the
//     same client and settings for both.
//   - The order of the systems rotates from round to round.
//   - The report says what each setup promises. A system that fails is reported in
//     its row, and the race goes on. It then ends with an error, as it does after
//     a wrong value, or any failed request that no fault explains.
//
// Child processes and their data are removed however a run ends, short of
// SIGKILL, which leaves the data.
package main
