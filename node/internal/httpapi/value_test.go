package httpapi_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

func TestAValueComesBackAsItWasPut(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 4}, func(t *testing.T, c *chaos.Cluster) {
		web, b := at(t, c, 0), c.Client(1).Bucket("default")
		web.get(keys+"k").wantError(404, "not_found").version()
		web.do("PUT "+keys+"k", "<p>\x00\xff", "Content-Type: text/html").want(204)
		for i := range 4 { // one of them is no owner
			at(t, c, i).get(keys+"k").wantValue("<p>\x00\xff").wantHeader("Content-Type", "text/html").
				wantHeader("X-Content-Type-Options", "nosniff").wantHeader("Content-Security-Policy", "sandbox; default-src 'none'")
		}
		web.do("HEAD "+keys+"k", "").wantValue("").wantHeader("Content-Length", "5")
		if v, err := b.Get(t.Context(), "k"); string(v) != "<p>\x00\xff" {
			t.Errorf("by gRPC it is %q, %v", v, err)
		}
		web.do("PUT "+keys+"k?nosync", "").want(204)
		web.get(keys+"k").wantValue("").wantHeader("Content-Type", "application/octet-stream")
		must(t, b.Put(t.Context(), "k", []byte("v"), client.ContentType("text/plain\r\nSet-Cookie: a=b")))
		web.get(keys+"k").wantValue("v").wantHeader("Content-Type", "application/octet-stream")
		web.do("DELETE "+keys+"k", "").want(204)
		web.get(keys+"k").wantError(404, "not_found")
		web.do("DELETE "+keys+"k", "").want(204)
	})
}

func TestKeysAreNeverCleaned(t *testing.T) {
	chaos.Run(t, chaos.Config{Nodes: 1}, func(t *testing.T, c *chaos.Cluster) {
		web, b := at(t, c, 0), c.Client(0).Bucket("default")
		var everyByte []byte
		for i := range 256 {
			everyByte = append(everyByte, byte(i))
		}
		longest := strings.Repeat("\xff", wire.MaxKeyBytes)
		paths := map[string]string{
			"a/b": "a/b", "a//b": "a//b", "a/b/": "a/b/", "/a/b": "/a/b", "/": "/", "a/./b": "a/./b", "a/../b": "a/../b", "..": "..",
			"x%2Fy": "x/y", "x%252Fy": "x%2Fy", "a+b%20c": "a+b c", "%3F%23": "?#", "é": "é", "?key=.": ".",
			url.PathEscape(string(everyByte)): string(everyByte), url.PathEscape(longest): longest,
		}
		for path, key := range paths {
			web.do("PUT "+keys+path, key).want(204)
		}
		for path, key := range paths {
			web.get(keys + path).wantValue(key)
			if v, err := b.Get(t.Context(), key); string(v) != key {
				t.Errorf("%s is not the key %q: %v", path, key, err)
			}
		}
		listed := decode[page](web.get("/v1/kv/default").want(200)).Keys
		for _, k := range listed {
			// As in a browser, a link is resolved against the page that it is on.
			link, err := url.Parse(k.Links["value"])
			must(t, err)
			web.get((&url.URL{Path: "/v1/kv/default"}).ResolveReference(link).String()).wantValue(k.name())
		}
		if len(listed) != len(paths) {
			t.Errorf("%d keys are listed, want %d", len(listed), len(paths))
		}
	})
}

func TestAValueExpires(t *testing.T) {
	onOneNode(t, func(_ *testing.T, web caller) {
		expires := time.Now().Add(90 * time.Second).Truncate(time.Millisecond).UTC()
		web.do("PUT "+keys+"k?ttl=1m30s", "v").want(204)
		web.get(keys+"k").wantValue("v").wantHeader("Shoal-Expires", expires.Format(time.RFC3339Nano))
		web.do("PUT "+keys+"brief?ttl=1ns", "v").want(204)
		web.do("PUT "+keys+"lasting?ttl=0", "v").want(204)
		time.Sleep(91 * time.Second)
		web.get(keys + "k").want(404)
		web.get(keys + "brief").want(404)
		web.get(keys+"lasting").wantValue("v").wantHeader("Shoal-Expires", "")
	})
}

func TestBadRequestsAreExplainedAndChangeNothing(t *testing.T) {
	onOneNode(t, func(_ *testing.T, web caller) {
		web.do("PUT "+keys+"k", "kept").want(204)
		for request, says := range map[string]string{
			"PUT k?quorum=all": `"quorum"`, "PUT k?level=most": "quorum", "PUT k?level=": "quorum", "PUT k?level=one&level=all": "2 times",
			"PUT k?w=0": "from 1", "PUT k?w=4": "4", "PUT k?w=two": "number", "PUT k?r=1": "takes level, w", "GET k?w=1": "takes level, r",
			"PUT k?ttl=60": "unit", "PUT k?ttl=-1s": "ttl", "PUT k?ttl=2000000h": "100 years", "DELETE k?ttl=1s": `"ttl"`,
			"PUT k?sloppy=maybe": "true or false", "PUT k?timeout=0s": "above 0", "PUT k?timeout=2m": "1m",
			"PUT k?a=%zz": "malformed", "PUT k?w=1;ttl=1s": "malformed", "PUT k?key=k": "twice", "PUT ": "empty", "DELETE ?key=": "empty",
			"POST k": "?incr=N", "POST k?incr": "whole number", "POST k?incr=1.5": "whole number", "POST k?incr=9223372036854775808": "64 bits",
			"PUT k?incr=1": `"incr"`,
		} {
			web.do(strings.Replace(request, " ", " "+keys, 1), "").wantError(400, "invalid", says)
		}
		for header, says := range map[string]string{
			"Shoal-Version: nonsense": "version", "If-Match: unquoted": "double quotes", "If-Match: ": "double quotes",
			`If-None-Match: "x"`: "only If-None-Match: *", "Content-Encoding: gzip": "as it is sent", "Content-Range: bytes 0-1/9": "whole",
			"Content-Type: " + strings.Repeat("x", 256): "255",
		} {
			web.do("PUT "+keys+"k", "lost", header).wantError(400, "invalid", says)
		}
		web.do("PUT "+keys+"other", "v", web.get(keys+"k").version()).wantError(400, "invalid", "version")
		web.do("POST "+keys+"k?incr=1", "5").wantError(400, "invalid", "no body")
		web.do("POST "+keys+"k?incr=1", "", "If-Match: *").wantError(400, "invalid", "If-Match")
		for _, path := range []string{"/v1/kv/default?limit=0", "/v1/kv/default?limit=1001", "/v1/status?verbose"} {
			web.get(path).wantError(400, "invalid")
		}
		for _, path := range []string{"/v1/kv//k", "//v1/kv/default/k", "/v1/kvx", "/v2", "/v1/inspect/default"} {
			web.get(path).wantError(404, "not_found", "/v1")
		}
		for _, path := range []string{"/v1/kv/none", "/v1/kv/none/k", "/v1/kv/default%2Fk", "/v1/kv/%FF/k", "/v1/inspect/none/k"} {
			web.get(path).wantError(404, "no_bucket")
		}
		web.do("PATCH "+keys+"k", "").wantError(405, "method_not_allowed").wantHeader("Allow", "DELETE, GET, HEAD, POST, PUT")
		web.do("DELETE /v1/kv/default", "").wantError(405, "method_not_allowed").wantHeader("Allow", "GET, HEAD")
		web.do("PUT "+keys+strings.Repeat("k", wire.MaxKeyBytes+1), "").wantError(413, "too_large", "1024")
		web.get(keys + "k").wantValue("kept")
	})
}

// begin sends the start of a request by hand.
func (c caller) begin(format string, args ...any) net.Conn {
	conn, err := c.dial(c.t.Context(), c.addr)
	must(c.t, err)
	c.t.Cleanup(func() { conn.Close() })
	_, err = fmt.Fprintf(conn, format, args...)
	must(c.t, err)
	return conn
}

const putOfLength = "PUT " + keys + "k HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\npart"

func wantStatus(t *testing.T, conn net.Conn, status int) {
	t.Helper()
	r, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(t, err)
	if r.StatusCode != status {
		t.Errorf("%s, want %d", r.Status, status)
	}
}

func TestBodiesAreLimited(t *testing.T) {
	onOneNode(t, func(t *testing.T, web caller) {
		largest := strings.Repeat("x", wire.MaxValueBytes)
		chunked := func(s string) io.Reader { return io.MultiReader(strings.NewReader(s)) }
		web.do("PUT "+keys+"k", largest).want(204)
		web.stream("PUT "+keys+"k", chunked(largest+"y")).wantError(413, "too_large", "8 MiB")
		wantStatus(t, web.begin(putOfLength, wire.MaxValueBytes+1), 413)
		web.get(keys + "k").wantValue(largest)
		web.stream("PUT "+keys+"k", chunked("short")).want(204)
		web.get(keys + "k").wantValue("short")
	})
}

func TestStalledCallersAreBoundedAndDropped(t *testing.T) {
	onOneNode(t, func(t *testing.T, web caller) {
		began, silent := time.Now(), web.begin("GET / HTTP/1.1\r\n")
		var uploads []net.Conn
		for range 8 {
			uploads = append(uploads, web.begin(putOfLength, wire.MaxValueBytes))
		}
		time.Sleep(time.Second)
		synctest.Wait()
		large := strings.Repeat("x", 20<<10)
		web.do("PUT "+keys+"large", large).wantError(429, "busy").wantHeader("Retry-After", "1")
		web.do("PUT "+keys+"small", "v").want(204)

		if _, err := io.ReadAll(silent); err != nil || time.Since(began) > 11*time.Second {
			t.Errorf("a header that never ends was dropped after %v, with %v", time.Since(began), err)
		}
		for _, conn := range uploads {
			wantStatus(t, conn, 400)
		}
		web.get(keys + "k").want(404)
		web.do("PUT "+keys+"large", large).want(204)
	})
}

func TestForeignPagesAreRefused(t *testing.T) {
	onOneNode(t, func(t *testing.T, web caller) {
		wantStatus(t, web.begin("GET /readyz HTTP/1.0\r\n\r\n"), 200)
		for _, header := range []string{
			"Host: other.example", "Host: localhost.other.example:7422", "Host: 127.0.0.1.other.example", "Host: 192.0.2.1",
			"Origin: http://other.example", "Origin: null", "Origin: http://localhost:3000", "Origin: http://" + web.addr + ".other.example",
		} {
			for _, request := range []string{"PUT " + keys + "k", "POST " + keys + "k?incr=1", "GET /v1/status", "GET /"} {
				web.do(request, "", header).wantError(403, "denied")
			}
		}
		for _, header := range []string{"Host: LOCALHOST:9000", "Host: [::1]:9000", "Host: 127.0.0.1", "Origin: http://" + web.addr} {
			web.get(keys+"k", header).wantError(404, "not_found").wantHeader("Cross-Origin-Resource-Policy", "same-origin")
		}
	})
}
