// Package epoch keeps the cluster-wide counter that decides when forgetting is
// safe. No timer does.
//
// On entering an epoch a member syncs its journal, then sweeps: it delivers the
// hints that it held, and exchanges its partitions with their other owners.
// Only when every member has done so, under one layout that has settled, does
// any enter the next. So no two members are more than one epoch apart, and a
// stale copy of a record cannot outlive a few epochs.
// docs/healing.md has the argument.
package epoch
