// Package auth decides who may make which call on a node that has a key. The
// edges turn a caller's credential into a Pass, and ask that at every request.
//
// The invariants:
//
//   - What has no rule is refused, and the zero Pass allows nothing.
//   - A Pass holds no rights. It looks them up in the member's newest config each
//     time, so a token ends on open streams as it does anywhere else.
//   - A request is checked and counted once, where it enters the cluster. What a
//     member forwards comes under its node certificate.
//   - A token is called unknown only after a refresh of the config that began
//     after it was shown. Such refreshes are shared and spaced out.
//   - No failure holds a token.
package auth
