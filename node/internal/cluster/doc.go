// Package cluster defines the config, which says who the members are and who
// owns what, and every way in which it can change. It does no I/O. Every member
// stores the config. Gossip says who is alive, and never changes it.
//
// A Config is immutable once made, and one that comes from New, Parse or Apply
// is whole: every bucket has its table, and every owner is a member.
package cluster
