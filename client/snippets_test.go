package client_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/addwins"
)

// readme is the README's Go, but for the address.
func readme(ctx context.Context, addr string) error {
	c, err := client.Dial(ctx, addr) // any member; the rest are found
	if err != nil {
		return err
	}
	defer c.Close()

	b := c.Bucket("default")
	if err := b.Put(ctx, "visit/42", []byte("ann"), client.TTL(time.Hour)); err != nil {
		return err
	}
	value, err := b.Get(ctx, "visit/42", client.One)
	fmt.Printf("%s %v\n", value, err)

	visits, err := b.Incr(ctx, "visits", 1) // concurrent increments add up
	fmt.Println(visits, err)

	type Cart struct{ Items addwins.Set[string] }
	carts := client.Typed(b, func(a, b Cart) Cart { return Cart{a.Items.Merge(b.Items)} })
	cart, err := carts.Update(ctx, "cart/ann", func(c *Cart) error {
		c.Items.Add("tea")
		return nil
	}, client.Any) // works on each side of a partition
	fmt.Println(cart.Items.Items(), err)
	return nil
}

func Example_readme() {
	ctx := context.Background()
	addr, stop := startNode(ctx)
	defer stop()
	check(readme(ctx, addr))
	// Output:
	// ann <nil>
	// 1 <nil>
	// [tea] <nil>
}

func TestTheSnippetsInTheDocsAreRunAsExamples(t *testing.T) {
	read := func(name string) string {
		text, err := os.ReadFile(name)
		must(t, err)
		return string(text)
	}
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	examples := squeeze(read("snippets_test.go") + read("example_typed_test.go"))
	_, guide, _ := strings.Cut(read("../docs/client.md"), "## Calls")
	guide, _, _ = strings.Cut(guide, "## Embedding")
	for name, text := range map[string]string{"README.md": read("../README.md"), "docs/client.md": guide} {
		snippets := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(text, -1)
		if len(snippets) == 0 {
			t.Errorf("%s has no Go", name)
		}
		for _, snippet := range snippets {
			if !strings.Contains(examples, squeeze(strings.ReplaceAll(snippet[1], `"127.0.0.1:7420"`, "addr"))) {
				t.Errorf("no example has this snippet of %s:\n%s", name, snippet[1])
			}
		}
	}
}
