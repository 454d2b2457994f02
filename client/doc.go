// Package client is the Go client of a Shoal cluster.
//
//	c, err := client.Dial(ctx, "127.0.0.1:7420,127.0.0.1:7430")
//	defer c.Close()
//	b := c.Bucket("default")
//	err = b.Put(ctx, "motd", []byte("hello"))
//	v, err := b.Get(ctx, "motd", client.All)
//
// One Client serves a whole process. It learns which members own each key,
// sends each request straight to one of them, and moves to another when that
// one fails. Concurrent requests share one stream per member.
//
// [Typed] gives a bucket Go values and a merge for their siblings, and
// [TypedBucket.Update] changes one without losing a concurrent change.
//
// A write that may have been applied is never sent again, because the first
// copy could land late and replace something newer. Such a write fails with
// [ErrIndeterminate]; after any other error it certainly did not happen.
package client
