// Package demo tells the story of one partition on five real nodes: a cart is
// written on both sides, a quorum write is refused on the small one, and after
// the heal the conflict is read and merged.
//
// Every cart that it prints was read from a replica or a reply, and is compared
// with what the story says. A step that goes otherwise ends it with an error.
package demo
