// Package strain tests whole clusters that are short of something: room on a
// disk or in a quota, bandwidth, or time for a key that everyone wants. It has
// only tests.
package strain
