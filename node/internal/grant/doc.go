// Package grant says what a token allows. It is pure: no clock, no I/O.
//
// A Grant that passed Check allows a Need only if one of its rights covers it,
// within its buckets and its prefix. The zero Need is allowed by none.
package grant
