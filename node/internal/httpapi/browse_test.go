package httpapi_test

import (
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node"
	"github.com/shoal/shoal/ring"
)

type listedKey struct {
	Key       string
	KeyBase64 []byte `json:"key_base64"`
	Links     map[string]string
}

func (k listedKey) name() string { return k.Key + string(k.KeyBase64) }

type page struct {
	Keys  []listedKey
	Links map[string]string
}

func TestPagesAreFullAndLeadToTheEnd(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		b := c.Client(0).Bucket("default").With(client.NoSync)
		var want []string
		for i := range 60 {
			key := fmt.Sprintf("a&b \xff%02d", i)
			if must(t, b.Put(t.Context(), key, nil)); i > 4 && i < 42 {
				must(t, b.Delete(t.Context(), key))
			} else {
				want = append(want, key)
			}
		}
		must(t, b.Put(t.Context(), "beyond", nil))
		var got []string
		for i, next := 0, "/v1/kv/default?prefix=a%26b+&limit=4&level=all"; next != "" && i < 20; i++ {
			r := at(t, c, i%3).get(next).want(200)
			p := decode[page](r)
			for _, k := range p.Keys {
				got = append(got, k.name())
			}
			if next = p.Links["next"]; next != "" {
				r.wantHeader("Link", "<"+next+`>; rel="next"`)
				if len(p.Keys) != 4 || !strings.Contains(next, "level=all") {
					t.Errorf("a page of %d leads to %s", len(p.Keys), next)
				}
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("listed %q, want %q", got, want)
		}
		at(t, c, 0).get("/v1/kv/default?prefix=&after=b&limit=").want(200, "beyond")
		at(t, c, 0).get("/v1/kv/default?prefix=none").want(200, `"keys": []`)
	})
}

func TestEverythingIsReachedByLinks(t *testing.T) {
	onOneNode(t, func(t *testing.T, web caller) {
		const markup = `<img src=x onerror="alert(1)">`
		web.do("PUT "+keys+"k", markup, "Content-Type: text/plain").want(204)
		web.do("PUT "+keys+"%3Cimg%20src=x%3E", "v").want(204)
		for accept, style := range map[string]struct{ contentType, link string }{
			asJSON:    {"application/json", `": "(/[^"]*)"`},
			asBrowser: {"text/html; charset=utf-8", `<a [^>]*href="([^"]*)"`},
		} {
			found := []string{"/"}
			for i := 0; i < len(found); i++ {
				r := web.get(found[i], accept).want(200)
				if strings.HasPrefix(found[i], keys) {
					continue
				}
				r.wantHeader("Content-Type", style.contentType).wantHeader("Vary", "Accept")
				if accept == asBrowser && strings.Contains(r.body, "<img") {
					t.Errorf("%s has a user's text as markup", found[i])
				}
				for _, match := range regexp.MustCompile(style.link).FindAllStringSubmatch(r.body, -1) {
					if path := html.UnescapeString(match[1]); !slices.Contains(found, path) {
						found = append(found, path)
					}
				}
			}
			for _, path := range []string{"/v1/status", "/v1/ring", "/healthz", "/readyz", "/v1/kv/default", keys + "k", "/v1/inspect/default/k"} {
				if !slices.Contains(found, path) {
					t.Errorf("with %s, no link leads to %s", accept, path)
				}
			}
		}
		web.get("/v1/inspect/default/k", asBrowser).want(200, html.EscapeString(markup))
		web.get(keys+"none", asBrowser).want(404, "<h1>Not Found</h1>")
		web.get("/").want(200, `id="members"`)
		web.get("/v1", "Accept: text/html;q=0.5, application/json").wantHeader("Content-Type", "application/json")
	})
}

func TestBucketsAreListedWithTheirSettings(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 1}, func(t *testing.T, c *chaos.Cluster) {
		must(t, c.Client(0).EnsureBucket(t.Context(), "visits", client.BucketConfig{N: 1, TTL: time.Hour}))
		web := at(t, c, 0)
		web.do("PUT /v1/kv/visits/k", "v").want(204)
		web.get("/v1/kv/visits/k").wantValue("v").as("", "Shoal-Expires")
		web.get(keys + "k").want(404)
		web.get("/v1/kv").want(200, `"ttl": "1h0m0s"`, `"keys": 1,`, `"keys": "/v1/kv/visits"`)
	})
}

func TestAnInspectionCutsLongValuesBetweenCharacters(t *testing.T) {
	onOneNode(t, func(_ *testing.T, web caller) {
		web.do("PUT "+keys+"k", strings.Repeat("€", 2000)).want(204)
		web.get("/v1/inspect/default/k").want(200, `"value": "`+strings.Repeat("€", 4096/3)+`"`, `"bytes": 6000`, `"truncated": true`)
		web.do("DELETE "+keys+"k", "").want(204)
		web.get("/v1/inspect/default/k").want(200, `"tombstone": true`)
	})
}

func TestTheRingNamesEachPartitionsOwners(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 4}, func(t *testing.T, c *chaos.Cluster) {
		type arc struct {
			Owners     []string
			Partitions []ring.Partition
		}
		owners := map[ring.Partition][]string{}
		for _, a := range decode[struct{ Tables []struct{ Arcs []arc } }](at(t, c, 0).get("/v1/ring")).Tables[0].Arcs {
			for _, p := range a.Partitions {
				owners[p] = a.Owners
			}
		}
		for i := range 50 {
			key := fmt.Sprint(i)
			var want []string
			for _, owner := range c.Owners("default", key) {
				want = append(want, c.Name(owner))
			}
			if p, _ := ring.Locate(key); !slices.Equal(owners[p], want) || len(owners) != ring.Partitions {
				t.Fatalf("partition %d of %d has the owners %v, want %v", p, len(owners), owners[p], want)
			}
		}
	})
}

func TestStatusCountsEachRequestOnceWhereItCameIn(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 2, N: 1}, func(t *testing.T, c *chaos.Cluster) {
		other := 1 - c.Owners("default", "k")[0]
		web := at(t, c, other)
		web.do("PUT "+keys+"k", "v").want(204)
		web.do("PUT /v1/kv/none/k", "v").want(404)
		must(t, c.Client(other).Bucket("default").Put(t.Context(), "k", nil))

		var status wire.ClusterStatus
		must(t, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal([]byte(web.get("/v1/status").want(200).body), &status))
		for i, want := range map[int]string{other: "map[no_bucket:1 ok:2]", 1 - other: "map[ok:0]"} {
			methods := status.Members[i].Traffic.GetMethods()
			put := methods[slices.IndexFunc(methods, func(m *wire.Traffic_Method) bool { return m.Name == "put" })]
			if got := fmt.Sprint(put.Outcomes); got != want {
				t.Errorf("%s counts %s, want %s", c.Name(i), got, want)
			}
		}
	})
}

func TestABlankNodeIsHealthyButNotReady(t *testing.T) {
	n := startNode(t, "a")
	web := callerOf(t, n)
	web.get("/healthz").want(200)
	web.get("/").want(200)
	for _, path := range []string{"/readyz", "/v1/status", keys + "k"} {
		web.get(path).wantError(503, "unavailable", "shoal init")
	}
	_, err := node.Init(t.Context(), []string{n.Addr()}, node.InitOptions{})
	must(t, err)
	web.get("/readyz").want(200)
}

func TestADrainingNodeIsUnreadyAndStillServes(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 1}, func(t *testing.T, c *chaos.Cluster) {
		web, stopped := at(t, c, 0), make(chan error)
		go func() { stopped <- c.Node(0).Shutdown(t.Context()) }()
		synctest.Wait()
		web.get("/readyz").wantError(503, "unavailable", "stopping")
		web.get("/healthz").want(200)
		web.do("PUT "+keys+"k", "v").want(204)
		must(t, <-stopped)
	})
}
