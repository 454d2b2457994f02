// Package healing holds only tests. Each breaks a real cluster on fake time, and
// checks that it mends itself: no acknowledged write is lost, nothing deleted
// comes back, and damage never spreads.
//
// A test also shows that it reached the branch that it is about, from the
// members' counters or logs. The counts are small enough for every commit; set
// SHOAL_FULL_SCALE=1 for the large ones, which take minutes.
package healing
