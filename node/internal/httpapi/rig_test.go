package httpapi_test

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/shoal/shoal/chaos"
	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/node"
)

// A caller sends requests to one node, and follows no redirect.
type caller struct {
	t      *testing.T
	addr   string
	dial   func(ctx context.Context, addr string) (net.Conn, error)
	client *http.Client
}

func newCaller(t *testing.T, addr string, dial func(context.Context, string) (net.Conn, error)) caller {
	transport := &http.Transport{DialContext: func(ctx context.Context, _, addr string) (net.Conn, error) { return dial(ctx, addr) }}
	t.Cleanup(transport.CloseIdleConnections)
	return caller{t, addr, dial, &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}
}

// at returns a caller on node i's own machine.
func at(t *testing.T, c *chaos.Cluster, i int) caller {
	return newCaller(t, c.Node(i).HTTPAddr(), c.Host(i).Dial)
}

// startNode starts a blank node on real sockets.
func startNode(t *testing.T, name string, join ...string) *node.Node {
	n, err := node.Start(t.Context(), node.Config{Name: name, Dir: t.TempDir(), Listen: "127.0.0.1:0", Join: join, MemoryBytes: 16 << 20})
	must(t, err)
	t.Cleanup(func() { n.Close() })
	return n
}

func callerOf(t *testing.T, n *node.Node) caller { return newCaller(t, n.HTTPAddr(), link.DialTCP) }

// onOneNode runs test on fake time.
func onOneNode(t *testing.T, test func(*testing.T, caller)) {
	chaos.Run(t, chaos.Config{Nodes: 1}, func(t *testing.T, c *chaos.Cluster) { test(t, at(t, c, 0)) })
}

type reply struct {
	t       *testing.T
	request string
	status  int
	header  http.Header
	body    string
}

// do sends "METHOD PATH", with headers written as "Name: value".
func (c caller) do(request, body string, headers ...string) reply {
	c.t.Helper()
	return c.stream(request, strings.NewReader(body), headers...)
}

func (c caller) stream(request string, body io.Reader, headers ...string) reply {
	c.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	q, err := http.NewRequestWithContext(c.t.Context(), method, "http://"+c.addr+path, body)
	must(c.t, err)
	for _, h := range headers {
		if name, value, _ := strings.Cut(h, ": "); name == "Host" {
			q.Host = value
		} else {
			q.Header.Add(name, value)
		}
	}
	r, err := c.client.Do(q)
	must(c.t, err)
	defer r.Body.Close()
	text, err := io.ReadAll(r.Body)
	must(c.t, err)
	return reply{c.t, request, r.StatusCode, r.Header, string(text)}
}

func (c caller) get(path string, headers ...string) reply {
	c.t.Helper()
	return c.do("GET "+path, "", headers...)
}

// want checks the status, and that the body has each of the words.
func (r reply) want(status int, words ...string) reply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("%.100s: %d %.300s; want %d", r.request, r.status, r.body, status)
	}
	for _, word := range words {
		if !strings.Contains(r.body, word) {
			r.t.Errorf("%.100s: no %q in %.600s", r.request, word, r.body)
		}
	}
	return r
}

func (r reply) wantValue(value string) reply {
	r.t.Helper()
	if r.want(http.StatusOK); r.body != value {
		r.t.Errorf("%.100s: %.100q, want %.100q", r.request, r.body, value)
	}
	return r
}

// wantError checks a failure's status and code, and that its message has each of the words.
func (r reply) wantError(status int, code string, words ...string) reply {
	r.t.Helper()
	failure := decode[struct{ Error, Message string }](r.want(status))
	if failure.Error != code || failure.Message == "" {
		r.t.Errorf("%.100s: %s, want the code %s and a message", r.request, r.body, code)
	}
	for _, word := range words {
		if !strings.Contains(failure.Message, word) {
			r.t.Errorf("%.100s: no %q in %q", r.request, word, failure.Message)
		}
	}
	return r
}

func (r reply) wantHeader(name, value string) reply {
	r.t.Helper()
	if got := r.header.Get(name); got != value {
		r.t.Errorf("%.100s: %s is %q, want %q", r.request, name, got, value)
	}
	return r
}

// as returns one of the reply's headers under another name, for a later request.
func (r reply) as(name, from string) string {
	r.t.Helper()
	if r.header.Get(from) == "" {
		r.t.Fatalf("%.100s: no %s in %v", r.request, from, r.header)
	}
	return name + ": " + r.header.Get(from)
}

func (r reply) version() string {
	r.t.Helper()
	return r.as("Shoal-Version", "Shoal-Version")
}

func decode[T any](r reply) (document T) {
	r.t.Helper()
	must(r.t, json.Unmarshal([]byte(r.wantHeader("Content-Type", "application/json").body), &document))
	return document
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const (
	keys      = "/v1/kv/default/"
	asBrowser = "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
	asJSON    = "Accept: application/json"
)
