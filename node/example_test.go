package node_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/node"
)

func check[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

// A cluster of three inside one program.
func Example() {
	ctx := context.Background()
	var addrs []string
	for _, name := range []string{"a", "b", "c"} {
		dir := check(os.MkdirTemp("", "shoal"))
		defer os.RemoveAll(dir)
		n := check(node.Start(ctx, node.Config{Name: name, Dir: dir, Listen: "127.0.0.1:0"}))
		defer n.Close()
		addrs = append(addrs, n.Addr())
	}
	cluster := check(node.Init(ctx, addrs, node.InitOptions{}))
	fmt.Println(cluster.Members, "keep", cluster.N, "replicas")

	c := check(client.Dial(ctx, addrs[0]))
	defer c.Close()
	fmt.Println(c.Wait(ctx))
	fmt.Println(c.Bucket("default").Put(ctx, "motd", []byte("hello"), client.All))
	// Output:
	// [a b c] keep 3 replicas
	// <nil>
	// <nil>
}
