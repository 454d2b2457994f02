// Package work runs what a member is asked to do, in order of priority:
// replica work, then client work, then background work. Every queue is limited
// in bytes, and a full one refuses at once.
package work
