// Package chaos runs a real Shoal cluster inside a test, breaks it, and checks
// that it heals.
//
//	chaos.Run(t, chaos.Config{Nodes: 5}, func(t *testing.T, c *chaos.Cluster) {
//		owners := c.Owners("default", "ann")
//		left, right := c.Client(owners[0]), c.Client(owners[1])
//		c.Partition(owners[:1])
//		// write through left and right with client.Any
//		c.Heal()
//		c.Converge()
//	})
//
// The nodes are the production code, with its gRPC, memberlist and Badger. Only
// the network, the journal's disk and the wall clocks are simulated, through
// the settings that any embedder of package node has.
//
// Nodes are numbered from 0, and named n0, n1 and so on; one that is added
// takes the next number. A method that cannot
// do what it says fails the test, so call those from the test's goroutine.
package chaos
