package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/node"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// startNode starts a cluster of one.
func startNode(ctx context.Context) (addr string, stop func()) {
	dir, err := os.MkdirTemp("", "shoal")
	check(err)
	n, err := node.Start(ctx, node.Config{Name: "a", Dir: dir, Listen: "127.0.0.1:0"})
	check(err)
	_, err = node.Init(ctx, []string{n.Addr()}, node.InitOptions{})
	check(err)
	return n.Addr(), func() { check(errors.Join(n.Close(), os.RemoveAll(dir))) }
}

// connect returns the default bucket of a new cluster.
func connect(ctx context.Context, options ...client.DialOption) (b *client.Bucket, stop func()) {
	addr, stopNode := startNode(ctx)
	c, err := client.Dial(ctx, addr, options...)
	check(err)
	return c.Bucket("default"), func() {
		check(c.Close())
		stopNode()
	}
}

func Example() {
	ctx := context.Background()
	b, stop := connect(ctx)
	defer stop()

	check(b.Put(ctx, "motd", []byte("hello")))
	v, err := b.Get(ctx, "motd", client.All)
	check(err)
	fmt.Printf("%s\n", v)

	check(b.Delete(ctx, "motd"))
	_, err = b.Get(ctx, "motd")
	fmt.Println(errors.Is(err, client.ErrNotFound))
	// Output:
	// hello
	// true
}

// Two writes that did not see each other are both kept, until a write that saw
// them both replaces them.
func ExampleBucket_Write() {
	ctx := context.Background()
	b, stop := connect(ctx)
	defer stop()

	empty, err := b.Read(ctx, "cart/ann")
	check(err)
	_, err = b.Write(ctx, "cart/ann", []byte("tea"), empty.Version)
	check(err)
	both, err := b.Write(ctx, "cart/ann", []byte("milk"), empty.Version)
	check(err)
	fmt.Printf("%q\n", both.Values)

	merged, err := b.Write(ctx, "cart/ann", []byte("tea, milk"), both.Version)
	check(err)
	fmt.Printf("%q\n", merged.Values)
	// Output:
	// ["tea" "milk"]
	// ["tea, milk"]
}

func ExampleBucket_Scan() {
	ctx := context.Background()
	b, stop := connect(ctx)
	defer stop()
	for _, key := range []string{"cart/bob", "motd", "cart/ann"} {
		check(b.Put(ctx, key, []byte("tea")))
	}

	for e, err := range b.Scan(ctx, "cart/") {
		check(err)
		fmt.Printf("%s %s\n", e.Key, e.Values[0])
	}
	// Output:
	// cart/ann tea
	// cart/bob tea
}
