// Package hotkey finds the keys that a member is asked for most, in fixed
// memory and from a sample of the requests.
//
// A count is never more than the sample holds, so a key is called hot only if
// it is. Key names are users' data: they leave this package only through Top,
// for admins.
package hotkey
