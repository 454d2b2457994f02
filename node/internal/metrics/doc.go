// Package metrics shows one member's figures to Prometheus.
//
// It keeps no counts: each scrape reads the member's report on itself, and asks
// no other member. Every node has a registry of its own, so nothing is global.
// Labels hold only names that an operator gave, never a key.
package metrics
