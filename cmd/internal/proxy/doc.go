// Package proxy stands between processes on loopback, and breaks the links
// between them without any privilege. Each host has an IP address of its own
// and sends from it, which is how the proxy tells who calls.
//
// It keeps these invariants:
//
//   - A fault is silent, and is about one direction between two hosts. Nothing
//     is reset or refused because of it.
//   - A stream is held back and never loses or reorders bytes; packets are
//     dropped. A connection that is given up before it got through delivers
//     nothing, as one whose handshake never finished.
//   - A packet seems to come from its sender's front, so the answer also passes
//     through the proxy.
//   - What is held back is bounded, and Close leaves nothing running.
package proxy
