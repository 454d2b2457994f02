// Package trust makes and checks the credentials of a cluster: its key, the
// certificate authority and the gossip key that are derived from it, and the
// tokens that pin that authority. Clients and members both use it. It is not a
// public API.
//
// No check here reads a clock or a host name. Certificates never expire, and
// what they prove is that their bearer had the key; which member answers is
// checked by the link.
//
// No error holds a secret, and no type shows one when it is formatted.
package trust
