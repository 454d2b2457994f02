// Package report draws the result of a trial as one HTML page: the verdict, and
// then the faults, availability, latency and differing keys on one time axis.
//
// The page has no script and fetches nothing. Keys, values and errors reach it
// only through html/template, so they stay text. The charts have a bounded
// number of columns, so they read alike for ten seconds and an hour.
package report
