package httpapi_test

import (
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/chaos"
)

func TestEveryNodeRevalidatesTheSameETag(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 4}, func(t *testing.T, c *chaos.Cluster) {
		web := at(t, c, 0)
		web.do("PUT "+keys+"k", "one").want(204)
		first := web.get(keys + "k")
		etag := first.header.Get("ETag")
		for i := range 4 {
			at(t, c, i).get(keys+"k", first.as("If-None-Match", "ETag")).want(304).wantHeader("ETag", etag).version()
		}
		web.get(keys+"k", `If-None-Match: "a,b", W/`+etag).want(304)
		web.get(keys+"k", "If-None-Match: *").want(304)
		web.get(keys+"k", "If-Match: "+etag).wantValue("one")
		web.do("PUT "+keys+"k", "two").want(204)
		web.get(keys+"k", "If-None-Match: "+etag).wantValue("two")
		web.get(keys+"k", "If-Match: "+etag).wantError(412, "precondition").wantHeader("Shoal-Version", "")
	})
}

func TestConditionalWrites(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		a, b := at(t, c, 0), at(t, c, 1)
		const put, del = "PUT " + keys + "k", "DELETE " + keys + "k"
		a.do(put, "lost", "If-Match: *").wantError(412, "precondition")
		created := a.do(put, "one", "If-None-Match: *").want(204)
		b.do(put, "lost", "If-None-Match: *").wantError(412, "precondition")

		one := a.get(keys+"k").wantValue("one").wantHeader("ETag", created.header.Get("ETag"))
		b.do(put, "lost", "If-Match: W/"+one.header.Get("ETag")).wantError(412, "precondition")
		b.do(put, "lost", "If-Match: *", "If-None-Match: *").wantError(412, "precondition")
		b.do(put, "two", `If-Match: "other"`, one.as("If-Match", "ETag")).want(204)
		a.do(put, "lost", one.as("If-Match", "ETag")).wantError(412, "precondition")
		a.do(del, "", one.as("If-Match", "ETag")).wantError(412, "precondition")
		a.do(del, "", a.get(keys+"k").wantValue("two").as("If-Match", "ETag")).want(204)
		b.do(put, "three", "If-None-Match: *").want(204)
	})
}

func TestCountersAddUp(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		at(t, c, 0).do("POST "+keys+"n?incr=5&level=all", "").wantValue("5")
		at(t, c, 1).do("POST "+keys+"n?incr=-7&level=all&ttl=10s", "").wantValue("-2")
		at(t, c, 2).get(keys+"n").wantValue("-2").wantHeader("Content-Type", "text/plain; charset=utf-8")
		at(t, c, 2).get("/v1/inspect/default/n").want(200, `"counter": true`, `"value": "-7"`)
		at(t, c, 0).do("PUT "+keys+"text", "v").want(204)
		at(t, c, 0).do("POST "+keys+"text?incr=1", "").wantError(412, "precondition")
	})
}

type conflict struct {
	Version  string
	Siblings []struct {
		Value       *string
		ValueBase64 []byte `json:"value_base64"`
		ContentType string `json:"content_type"`
	}
}

func TestAPartitionLeavesSiblingsThatAVersionReplaces(t *testing.T) {
	chaos.Run(t, chaos.Config{}, func(t *testing.T, c *chaos.Cluster) {
		left, right := at(t, c, 0), at(t, c, 1)
		c.Partition([]int{0})
		left.do("PUT "+keys+"k?level=any", "milk", "Content-Type: text/plain").want(204)
		time.Sleep(time.Second)
		right.do("PUT "+keys+"k", "\xff").want(204)
		c.Heal()
		c.Converge()

		read := left.get(keys+"k").wantError(409, "conflict", "2 siblings")
		got := decode[conflict](read)
		if s := got.Siblings; len(s) != 2 || *s[0].Value != "milk" || s[0].ContentType != "text/plain" || s[1].Value != nil || string(s[1].ValueBase64) != "\xff" {
			t.Errorf("the siblings are %s", read.body)
		}
		read.wantHeader("Shoal-Version", got.Version)
		left.get("/v1/inspect/default/k").want(200, `"member": "n2"`, `"value": "milk"`, `"value_base64": "/w=="`)
		right.do("PUT "+keys+"k", "merged", read.version()).want(204)
		left.get(keys + "k").wantValue("merged")
	})
}

func TestAVersionIsNotGivenForValuesThatWereNotSeen(t *testing.T) {
	onOneNode(t, func(_ *testing.T, web caller) {
		const put = "PUT " + keys + "k"
		absent := web.get(keys + "k").want(404).version()
		mine := web.do(put, "mine", absent).want(204).wantHeader("Shoal-Siblings", "").version()
		mine = web.do(put, "mine again", mine).want(204).version()
		web.do(put, "theirs", absent).want(204).wantHeader("Shoal-Siblings", "2").wantHeader("Shoal-Version", "").wantHeader("ETag", "")
		web.do("DELETE "+keys+"k", "", mine).want(204).wantHeader("Shoal-Siblings", "1").wantHeader("Shoal-Version", "")
		web.get(keys + "k").wantValue("theirs")

		web.do(put, "theirs", absent).want(204).wantHeader("Shoal-Siblings", "")
		web.get(keys + "k").wantValue("theirs") // equal siblings are no conflict
	})
}

func TestLevelsAreChosenPerRequest(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 5}, func(t *testing.T, c *chaos.Cluster) {
		owners := c.Owners("default", "k")
		web := at(t, c, owners[0])
		c.Partition(owners[1:])
		// It does not yet know that the others are out of reach.
		web.do("PUT "+keys+"k?timeout=300ms", "maybe").wantError(504, "indeterminate")
		time.Sleep(30 * time.Second)
		for _, query := range []string{"", "?level=quorum", "?level=ALL", "?level=one&w=2", "?sloppy=false"} {
			web.do("PUT "+keys+"k"+query, "lost").wantError(503, "unavailable").want(503, `"answered": 1`, c.Name(owners[1]))
			web.get(keys+"k"+strings.Replace(query, "w=", "r=", 1)).wantError(503, "unavailable")
		}
		web.get("/v1/kv/default").wantError(503, "unavailable")
		for _, query := range []string{"?level=one", "?level=any", "?w=1", "?sloppy", "?level=all&sloppy=true"} {
			web.do("PUT "+keys+"k"+query, query).want(204)
			web.get(keys + "k?r=1").wantValue(query)
		}
		web.get(keys+"k?sloppy").want(200).wantHeader("Shoal-Degraded", "true")
		web.get("/readyz").want(200)
		web.get("/v1/status").want(200, `"all_up": false`)
	})
}

func TestAKeyIsNotCalledAbsentUnlessAnOwnerSaysSo(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 2, N: 1}, func(t *testing.T, c *chaos.Cluster) {
		owner := c.Owners("default", "k")[0]
		c.Crash(owner)
		at(t, c, 1-owner).get(keys+"k?level=any").wantError(503, "unavailable", "no owner")
	})
}
