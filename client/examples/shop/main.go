// Command shop is a complete service on Shoal: carts that stay writable across a
// partition, sessions that expire, and a counter. It keeps no state of its own,
// so any number of copies can run. With "shoal dev" running:
//
//	go run ./client/examples/shop
//	session=$(curl -s -X POST localhost:8080/sessions -d user=ann | jq -r .session)
//	curl -X PUT -H "Authorization: Bearer $session" localhost:8080/cart/tea
//	curl -X DELETE -H "Authorization: Bearer $session" localhost:8080/cart/tea
//	curl -H "Authorization: Bearer $session" localhost:8080/cart
//
// It asks for no password: whoever names a user gets that user's session.
package main

import (
	"context"
	"flag"
	"log"
	"log/slog"
	"net/http"
	"time"

	"github.com/shoal/shoal/client"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:7420", "any members of the cluster")
	listen := flag.String("listen", "127.0.0.1:8080", "where to serve HTTP")
	flag.Parse()
	log.Fatal(run(*addr, *listen))
}

func run(addr, listen string) error {
	c, err := client.Dial(context.Background(), addr, client.Observe(logSlow))
	if err != nil {
		return err
	}
	defer c.Close()
	server := &http.Server{Addr: listen, Handler: newShop(c).routes(), ReadTimeout: 10 * time.Second}
	slog.Info("serving", "listen", listen)
	return server.ListenAndServe()
}

// logSlow is a hook. One for metrics or tracing has the same shape.
func logSlow(ctx context.Context, op client.Op) func(error) {
	began := time.Now()
	return func(err error) {
		if took := time.Since(began); took > 100*time.Millisecond {
			slog.WarnContext(ctx, "slow call", "op", op.Name, "took", took, "error", err)
		}
	}
}
