package client_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/addwins"
)

func ExampleTyped() {
	ctx := context.Background()
	b, stop := connect(ctx)
	defer stop()

	type Cart struct{ Items addwins.Set[string] }
	carts := client.Typed(b, func(a, b Cart) Cart { return Cart{a.Items.Merge(b.Items)} })

	cart, err := carts.Update(ctx, "cart/ann", func(c *Cart) error {
		c.Items.Add("tea")
		c.Items.Remove("milk")
		return nil
	}, client.Any)
	check(err)
	fmt.Println(cart.Items.Items())

	for item, err := range carts.Scan(ctx, "cart/") {
		check(err)
		fmt.Println(item.Key, item.Value.Items.Len())
	}
	// Output:
	// [tea]
	// cart/ann 1
}

// An error from the function ends the update, and nothing is written.
func ExampleTypedBucket_Update() {
	ctx := context.Background()
	b, stop := connect(ctx)
	defer stop()
	stock := client.Typed[int](b, nil)
	check(stock.Put(ctx, "stock/tea", 1))

	for range 2 {
		fmt.Println(stock.Update(ctx, "stock/tea", func(left *int) error {
			if *left == 0 {
				return errors.New("sold out")
			}
			*left--
			return nil
		}))
	}
	// Output:
	// 0 <nil>
	// 0 sold out
}

func ExampleBucket_Swap() {
	ctx := context.Background()
	b, stop := connect(ctx)
	defer stop()

	created, err := b.Create(ctx, "order/7", []byte("open"))
	check(err)
	_, err = b.Swap(ctx, "order/7", []byte("paid"), created.Version)
	check(err)
	_, err = b.Swap(ctx, "order/7", []byte("cancelled"), created.Version)
	fmt.Println(errors.Is(err, client.ErrPrecondition))
	// Output: true
}

// With the minute in its key, a counter limits a rate.
func ExampleBucket_Incr() {
	ctx := context.Background()
	b, stop := connect(ctx)
	defer stop()

	key := "logins/ann/" + time.Now().UTC().Format("15:04")
	for range 3 {
		n, err := b.Incr(ctx, key, 1, client.TTL(2*time.Minute))
		check(err)
		fmt.Println(n, n <= 2)
	}
	// Output:
	// 1 true
	// 2 true
	// 3 false
}

func ExampleBucket_ReadMany() {
	ctx := context.Background()
	b, stop := connect(ctx)
	defer stop()
	check(b.Put(ctx, "ann", []byte("tea")))

	for e, err := range b.ReadMany(ctx, slices.Values([]string{"bob", "ann"})) {
		check(err)
		fmt.Printf("%s %q\n", e.Key, e.Values)
	}
	// Output:
	// bob []
	// ann ["tea"]
}

func ExampleObserve() {
	record := func(name string, _ time.Duration, err error) { fmt.Println(name, errors.Is(err, client.ErrNotFound)) }
	timing := client.Observe(func(_ context.Context, op client.Op) func(error) {
		began := time.Now()
		return func(err error) { record(op.Name, time.Since(began), err) }
	})

	ctx := context.Background()
	b, stop := connect(ctx, timing)
	defer stop()
	_, _ = b.Get(ctx, "motd")
	// Output: get true
}
