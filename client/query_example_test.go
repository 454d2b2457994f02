package client_test

import (
	"context"
	"fmt"
	"log"

	"github.com/shoal/shoal/client"
)

func ExampleBucket_Query() {
	ctx := context.Background()
	c, err := client.Dial(ctx, "127.0.0.1:7420")
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	result := c.Bucket("default").Query(ctx, client.Query{
		Prefix: "order/",
		Where:  "value.paid",
		Group:  []string{"value.city"},
		Sum:    []string{"value.cents"},
	})
	for row, err := range result.Rows {
		var city string
		var cents int64
		if err == nil {
			err = row.Scan(&city, &cents)
		}
		if err != nil {
			log.Print(err)
			return
		}
		fmt.Println(city, cents)
	}
	fmt.Println(result.Summary.Failed, "orders were left out")
}
