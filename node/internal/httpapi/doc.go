// Package httpapi is the HTTP edge: keys as resources, listings, status, probes
// and the dashboard. Its requests join those of gRPC, at the same coordinator.
//
//   - Every request is routed, then admitted in one place, and only then served.
//   - With a key, an operation is refused unless its access allows the caller. A
//     session's cookie counts only for reading, and only from this origin.
//   - A key is percent-decoded once, and never cleaned or redirected.
//   - A parameter or condition that would have no effect is refused, not ignored.
//   - Nothing that is stored can run as this origin: values are served in a
//     sandbox, and the pages allow only the script and style that they came with.
//   - A version is only handed out together with every value that it covers.
//   - Only 504 means that a failed write may have been applied.
package httpapi
