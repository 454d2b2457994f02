// Package members has only tests. Each tells one story of members that join,
// leave, die or are replaced, or of buckets that come and go, on a cluster in
// fake time.
//
// SHOAL_FULL_SCALE=1 runs them with their full counts.
package members
