package httpapi

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/ring"
)

func FuzzALinkLeadsBackToItsKey(f *testing.F) {
	for _, key := range []string{"a", "a//b/", ".", "a/../b", "%2F?#+ ", "\x00\xff", `a\..\b`} {
		f.Add(key)
	}
	f.Fuzz(func(t *testing.T, key string) {
		if key == "" {
			return
		}
		link := keyLink(kvPath, "b", key)
		resolved, err := (&url.URL{Path: "/"}).Parse(link)
		if err != nil {
			t.Fatal(err)
		}
		c := call{r: &http.Request{Method: http.MethodGet, URL: resolved}}
		if p := c.route(); p != nil || c.bucket != "b" || c.key != key {
			t.Errorf("%q became %s, and then %q in %q: %v", key, link, c.key, c.bucket, p)
		}
	})
}

func FuzzTagsThatParseCanBeWrittenAgain(f *testing.F) {
	for _, text := range []string{`*`, `"a"`, `W/"a", "b,c"`, `"a`, ``, `,`, `*, "a"`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		list, p := parseTags(http.Header{ifMatchHeader: {text}}, ifMatchHeader)
		if p != nil || list.star {
			return
		}
		var lines []string
		for _, tag := range list.weak {
			lines = append(lines, `W/"`+tag+`"`)
		}
		for _, tag := range list.strong {
			lines = append(lines, `"`+tag+`"`)
		}
		again, p := parseTags(http.Header{ifMatchHeader: lines}, ifMatchHeader)
		if p != nil || !slices.Equal(again.weak, list.weak) || !slices.Equal(again.strong, list.strong) || 2*len(lines) != strings.Count(text, `"`) {
			t.Errorf("%q gave %+v, and then %+v: %v", text, list, again, p)
		}
	})
}

func TestEveryFailureHasItsStatus(t *testing.T) {
	for code := range wire.Code_name {
		status := problemOf(&wire.Failure{Code: wire.Code(code)}).status
		if (status == 500) != (wire.Code(code) == wire.Code_INTERNAL) || (status == 504) != (wire.Code(code) == wire.Code_INDETERMINATE) {
			t.Errorf("%v is %d", wire.Code(code), status)
		}
	}
	if p := problemOf(&wire.Failure{Code: wire.Code_QUOTA, RetryAfterMs: 1200}); p.status != 429 || p.retryAfterSec != 2 {
		t.Errorf("a rate that is used up is %+v", p)
	}
}

func FuzzARequestIsRoutedOrRefusedInRange(f *testing.F) {
	f.Add("PUT", "/v1/kv/b/a%2Fb?w=2&ttl=1h&nosync&timeout=1s", "text/html;q=0.5")
	f.Add("GET", "/v1/kv/b?prefix=%ff&limit=1000&level=any", "application/json, */*")
	f.Add("POST", "/v1/kv/b/?key=..&incr=-1", "")
	f.Add("GET", "/v1/query/b?sum=a&sum=b&count", "")
	f.Add("HEAD", "/debug/pprof/profile?seconds=60", "")
	f.Fuzz(func(t *testing.T, method, target, accept string) {
		u, err := url.ParseRequestURI(target)
		if err != nil {
			return
		}
		c := call{w: httptest.NewRecorder(), r: &http.Request{Method: method, URL: u, Header: http.Header{"Accept": {accept}}}}
		if p := c.route(); p != nil {
			if c.fail(p); p.status/100 != 4 {
				t.Errorf("%s %q got %d: %s", method, target, p.status, p.Message)
			}
			return
		}
		p := c.params
		if p.limit > wire.MaxPageEntries || p.timeout > maxTimeout || p.count > ring.MaxN || min(p.limit, p.count, p.seconds, int(p.timeout)) < 0 ||
			p.ttlMs != nil && wire.CheckTTL(*p.ttlMs) != nil {
			t.Errorf("%q gave %+v", target, p)
		}
	})
}
