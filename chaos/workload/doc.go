// Package workload sends requests to a cluster and records them, so that package
// check can judge what came back.
//
// A [Bucket] has the methods of a client.Bucket, and works out what the checkers
// need to know of each call: its level, deadline, basis and outcome. Put your own
// requests through one, or let [Run] send a seeded mix of every kind. [Results]
// sums a history up by level.
//
// The caller keeps two rules: every write to a recorded key goes through a
// Bucket with the same recorder, and no two writes give a key the same value.
package workload
