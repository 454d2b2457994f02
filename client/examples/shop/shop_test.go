package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/chaos/nemesis"
	"github.com/shoal/shoal/client"
)

// A browser talks to the copy of the shop that runs beside one node.
type browser struct {
	t       *testing.T
	shop    http.Handler
	session string
}

func logIn(t *testing.T, c *chaos.Cluster, node int, user string) *browser {
	b := &browser{t: t, shop: newShop(c.Client(node)).routes()}
	var reply struct{ Session string }
	if err := json.Unmarshal([]byte(b.do("POST /sessions?user="+user, http.StatusOK)), &reply); err != nil {
		t.Fatal(err)
	}
	b.session = reply.Session
	return b
}

func (b *browser) send(request string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(request, " ")
	r, w := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
	r.Header.Set("Authorization", "Bearer "+b.session)
	b.shop.ServeHTTP(w, r)
	return w
}

func (b *browser) do(request string, status int) string {
	b.t.Helper()
	w := b.send(request)
	if w.Code != status {
		b.t.Fatalf("%s gave %d, want %d: %s", request, w.Code, status, w.Body)
	}
	return strings.TrimSpace(w.Body.String())
}

func (b *browser) want(request, reply string) {
	b.t.Helper()
	if got := b.do(request, http.StatusOK); got != reply {
		b.t.Errorf("%s gave %s, want %s", request, got, reply)
	}
}

func TestACartLosesNoAddedItemAndRevivesNoRemovedOneAcrossAPartition(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 5}, func(t *testing.T, c *chaos.Cluster) {
		owners := c.Owners("default", "cart/ann")
		phone, laptop := logIn(t, c, owners[0], "ann"), logIn(t, c, owners[1], "ann")
		for _, item := range []string{"bread", "jam", "tea"} {
			phone.do("PUT /cart/"+item, http.StatusOK)
		}
		c.Converge()

		c.Partition(owners[:1])
		time.Sleep(10 * time.Second) // until it is noticed, a write may end in doubt
		phone = logIn(t, c, owners[0], "ann")
		phone.want("DELETE /cart/bread", `["jam","tea"]`)
		phone.want("PUT /cart/milk", `["jam","milk","tea"]`)
		phone.want("PUT /cart/tea", `["jam","milk","tea"]`)
		laptop.want("DELETE /cart/jam", `["bread","tea"]`)
		laptop.want("DELETE /cart/tea", `["bread"]`)
		laptop.want("PUT /cart/eggs", `["bread","eggs"]`)

		c.Heal()
		c.Converge()
		if siblings := c.Replica(owners[2], "default", "cart/ann").Values; len(siblings) != 2 {
			t.Fatalf("the sides left %d siblings, want 2", len(siblings))
		}
		// The laptop's removal of tea did not see the phone add it again.
		phone.want("GET /cart", `["eggs","milk","tea"]`)
		laptop.want("DELETE /cart/tea", `["eggs","milk"]`)
	})
}

func TestASideThatCannotSeeAnItemDoesNotSayThatItRemovedIt(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 4}, func(t *testing.T, c *chaos.Cluster) {
		outsider := c.Others(c.Owners("default", "cart/ann")...)
		phone := logIn(t, c, outsider[0], "ann")
		phone.want("DELETE /cart/jam", `[]`)
		phone.want("PUT /cart/tea", `["tea"]`)

		c.Partition(outsider)
		time.Sleep(10 * time.Second)
		phone = logIn(t, c, outsider[0], "ann")
		phone.do("DELETE /cart/tea", http.StatusServiceUnavailable)
		phone.want("PUT /cart/milk", `["milk"]`)
		phone.want("DELETE /cart/milk", `[]`)

		c.Heal()
		c.Converge()
		phone.want("GET /cart", `["tea"]`)
	})
}

func TestACartKeepsItsPromisesUnderRandomFaults(t *testing.T) {
	const nodes = 5
	chaos.Run(t, chaos.Config{Nodes: nodes}, func(t *testing.T, c *chaos.Cluster) {
		var kept, removed [nodes][]string
		var shoppers []chaos.Workload
		for i := range nodes {
			s := newShop(c.Client(i))
			shoppers = append(shoppers, func(ctx context.Context) {
				for n := 0; ctx.Err() == nil; n++ {
					item := fmt.Sprintf("%d-%d", i, n)
					_, err := s.add(ctx, "ann", item)
					if time.Sleep(500 * time.Millisecond); err == nil {
						kept[i] = append(kept[i], item)
					}
					if len(kept[i]) < 10 {
						continue
					}
					// The oldest item is one that both sides of a partition have.
					item, kept[i] = kept[i][0], kept[i][1:]
					// A removal promises nothing about an item that its side has not seen.
					var seen bool
					_, err = s.change(ctx, "ann", func(c *cart, _ client.Level) error {
						seen = c.Items.Has(item)
						c.Items.Remove(item)
						return nil
					})
					if err == nil && seen {
						removed[i] = append(removed[i], item)
					}
				}
			})
		}
		faults := []nemesis.Kind{nemesis.Partition, nemesis.Cut, nemesis.LoseReplies, nemesis.Crash, nemesis.Pause}
		duration := 40 * time.Second
		if testing.Short() {
			duration /= 2
		}
		c.Unleash(nemesis.Config{Duration: duration, Kinds: faults, Calm: 3 * time.Second}, shoppers...)
		c.Converge()

		final, err := newShop(c.Client(0)).cart(t.Context(), "ann")
		allKept, allRemoved := slices.Concat(kept[:]...), slices.Concat(removed[:]...)
		if err != nil || len(allKept) == 0 || len(allRemoved) == 0 {
			t.Fatalf("%d items were kept and %d removed; error %v", len(allKept), len(allRemoved), err)
		}
		for _, item := range slices.Concat(allKept, allRemoved) {
			if want := slices.Contains(allKept, item); final.Items.Has(item) != want {
				t.Errorf("whether the cart has %s should be %t", item, want)
			}
		}
	})
}

func TestASessionEndsWithItsTTLOrALogOut(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 1}, func(t *testing.T, c *chaos.Cluster) {
		ann, bob := logIn(t, c, 0, "ann"), logIn(t, c, 0, "bob")
		ann.want("PUT /cart/tea", `["tea"]`)
		ann.want("POST /likes/tea", "1")
		bob.want("POST /likes/tea", "2")
		bob.want("GET /cart", `[]`)
		bob.do("PUT /cart/%ff", http.StatusBadRequest)
		bob.do("DELETE /sessions", http.StatusOK)
		bob.do("GET /cart", http.StatusUnauthorized)

		c.Skew(0, sessionLife-time.Second)
		ann.want("GET /cart", `["tea"]`)
		time.Sleep(time.Second)
		ann.do("GET /cart", http.StatusUnauthorized)
		logIn(t, c, 0, "ann").want("GET /cart", `["tea"]`)
	})
}
