package main

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"net/http"
	"net/netip"
	"net/url"

	"github.com/go-json-experiment/json"

	"github.com/shoal/shoal/cmd/internal/procs"
)

const bucketPath = "/v1/kv/default"

// httpAPI is HTTP/1.1 to one node, with a kept connection for each caller.
type httpAPI struct {
	client *http.Client
	origin string
}

// newHTTP takes the node's client address. HTTP is two ports further.
func newHTTP(addr string) (httpAPI, error) {
	listen, err := netip.ParseAddrPort(addr)
	transport := &http.Transport{MaxIdleConnsPerHost: math.MaxInt, DisableCompression: true}
	return httpAPI{&http.Client{Transport: transport}, "http://" + procs.Loopback(int(listen.Port())+2)}, err
}

func (httpAPI) name() string { return "HTTP" }

func (a httpAPI) do(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, a.origin+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	reply, err := a.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	content := bytes.NewBuffer(make([]byte, 0, max(reply.ContentLength, 0)+bytes.MinRead))
	if _, err = content.ReadFrom(reply.Body); err == nil && reply.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", method, path, reply.Status, content)
	}
	return content.Bytes(), err
}

func (a httpAPI) getJSON(ctx context.Context, path string, into any) error {
	body, err := a.do(ctx, http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

func keyPath(key string) string { return bucketPath + "/" + url.PathEscape(key) }

func (a httpAPI) put(ctx context.Context, key string, value []byte) error {
	_, err := a.do(ctx, http.MethodPut, keyPath(key), value)
	return err
}

func (a httpAPI) get(ctx context.Context, key string) ([]byte, error) {
	return a.do(ctx, http.MethodGet, keyPath(key), nil)
}

func (a httpAPI) delete(ctx context.Context, key string) error {
	_, err := a.do(ctx, http.MethodDelete, keyPath(key), nil)
	return err
}

func (a httpAPI) incr(ctx context.Context, key string) error {
	_, err := a.do(ctx, http.MethodPost, keyPath(key)+"?incr=1", nil)
	return err
}

// scan gives no values, because a listing has none.
func (a httpAPI) scan(ctx context.Context, prefix string, _ bool, each visit) error {
	for path := bucketPath + "?limit=1000&prefix=" + url.QueryEscape(prefix); path != ""; {
		var page struct {
			Keys []struct {
				Key string `json:"key"`
			} `json:"keys"`
			Links map[string]string `json:"links"`
		}
		if err := a.getJSON(ctx, path, &page); err != nil {
			return err
		}
		for _, listed := range page.Keys {
			if err := each(listed.Key, nil); err != nil {
				return err
			}
		}
		path = page.Links["next"]
	}
	return nil
}

func (a httpAPI) query(ctx context.Context, prefix string) ([]group, error) {
	var result struct {
		Rows []group `json:"rows"`
	}
	q := url.Values{"prefix": {prefix}, "group": {queryGroup}, "sum": {querySum}}
	err := a.getJSON(ctx, "/v1/query/default?count&"+q.Encode(), &result)
	return result.Rows, err
}
