package httpapi_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func TestQuery(t *testing.T) {
	onOneNode(t, func(t *testing.T, c caller) {
		for i, value := range []string{`{"g":"<b>","n":9007199254740993}`, `{"g":"<b>","n":2}`, `{"g":"a","n":3}`, `{"g":"a"}`, `text`} {
			c.do(fmt.Sprint("PUT /v1/kv/default/o/", i), value).want(http.StatusNoContent)
		}
		const grouped = "/v1/query/default?prefix=o/&where=value.n>0&group=value.g&count&sum=value.n&sum=1"
		r := c.get(grouped).want(http.StatusOK, `"columns": ["value.g","count","sum(value.n)","sum(1)"]`,
			`{"value.g":"<b>","count":2,"sum(value.n)":9007199254740995,"sum(1)":2},`+"\n"+`{"value.g":"a",`,
			`"read":5,"matched":3,"not_json":1,"failed":1,"siblings":0`, `"key":"o/3"`)
		if !json.Valid([]byte(r.body)) {
			t.Errorf("not JSON: %s", r.body)
		}
		if page := c.get(grouped, "Accept: text/html").want(http.StatusOK, "9007199254740995", "&lt;b&gt;"); strings.Contains(page.body, "<b>") {
			t.Errorf("a value became markup: %s", page.body)
		}
		c.get("/v1/query/default?prefix=none").want(http.StatusOK, "\"rows\": [\n]")
		c.get("/v1/query/default?where=value.n>").want(http.StatusBadRequest, `"invalid"`, "^")
		c.get("/v1/query/default?where=true&where=false").want(http.StatusBadRequest, "2 times")
		c.get("/v1/query/nope?count").want(http.StatusNotFound, "no_bucket")
	})
}

func TestAQueryThatFailsLateCannotPassForWhole(t *testing.T) {
	onOneNode(t, func(t *testing.T, c caller) {
		for i := range 4 {
			c.do(fmt.Sprint("PUT /v1/kv/default/", i), `"`+strings.Repeat("a", 600_000)+`"`).want(http.StatusNoContent)
		}
		if whole := c.get("/v1/query/default").want(http.StatusOK, `"matched":4`); !json.Valid([]byte(whole.body)) {
			t.Error("a streamed result is not JSON")
		}
		failingAt := func(key string) string {
			return "/v1/query/default?select=" + url.QueryEscape(`key == "`+key+`" ? value.replace("a", value) : value`)
		}
		c.get(failingAt("0")).want(http.StatusRequestEntityTooLarge, "costs more")

		r, err := c.client.Get("http://" + c.addr + failingAt("3"))
		must(t, err)
		defer r.Body.Close()
		body, err := io.ReadAll(r.Body)
		if err == nil || json.Valid(body) || !strings.Contains(string(body), `"error": "too_large"`) {
			t.Errorf("got %v, and a body that ends %q", err, body[max(len(body)-200, 0):])
		}
	})
}
