// Package quota decides whether a write fits in its bucket's quota.
//
// No write waits for another member. Each member adds to the last measurement
// of the whole bucket what it has itself seen change since, scaled by its share
// of the partitions.
//
// Only a client's write that makes a record larger is ever refused. Deletes,
// replication, hints and repair are not, so a bucket can be over its quota.
package quota
