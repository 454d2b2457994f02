// Package requests holds only tests: of what a read, a write or a scan promises
// its caller, on whole clusters that run on fake time. Most of them turn hints
// and repair off, so that whatever is right afterwards is the request's doing.
package requests
