// Package admin answers operators: status, inspect, repair, and changes to the
// members and buckets. Most have a part that one member does of itself, and a
// part that asks all the members for theirs.
package admin
