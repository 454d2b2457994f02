package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/netip"
	"net/url"

	"github.com/shoal/shoal/cmd/internal/load"
	"github.com/shoal/shoal/cmd/internal/procs"
)

const httpSetup = "net/http, HTTP/1.1, a kept connection for each caller"

func shoalHTTPSystem() system {
	s := shoalSystem()
	s.Name, s.Setup = "shoal-http", "Shoal at its defaults, by its HTTP API: "+httpSetup+", all to one node"
	s.versus = s.Name
	s.start = startShoal(func(_ context.Context, c *procs.Shoal) (session, error) {
		addr, err := netip.ParseAddrPort(c.Addrs[0])
		return shoalHTTP{newHTTPClient(procs.Loopback(int(addr.Port()) + 2))}, err
	})
	return s
}

func etcdHTTPSystem() system {
	s := etcdSystem()
	s.Name, s.Setup, s.versus = "etcd-http", etcdServer+", by its JSON gateway: "+httpSetup+", all to the leader", shoalHTTPSystem().Name
	s.start = startEtcd(func(l etcdLeader) (session, error) { return etcdHTTP{l, newHTTPClient(l.addr())}, nil })
	return s
}

// An httpClient has the settings that both systems are raced with.
type httpClient struct {
	client *http.Client
	origin string
}

func newHTTPClient(addr string) httpClient {
	return httpClient{&http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: math.MaxInt, DisableCompression: true}}, "http://" + addr}
}

func (c httpClient) do(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.origin+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	reply, err := c.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if body, err = io.ReadAll(reply.Body); err == nil && reply.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %s", reply.Status, body)
	}
	return body, err
}

type shoalHTTP struct{ httpClient }

func shoalPath(key string) string { return "/v1/kv/default/" + url.PathEscape(key) }

func (s shoalHTTP) Put(ctx context.Context, key string, value []byte) error {
	_, err := s.do(ctx, http.MethodPut, shoalPath(key), value)
	return err
}

func (s shoalHTTP) Get(ctx context.Context, key string) ([]byte, error) {
	return s.do(ctx, http.MethodGet, shoalPath(key), nil)
}

func (s shoalHTTP) Close() error {
	s.client.CloseIdleConnections()
	return nil
}

type etcdHTTP struct {
	etcdLeader
	httpClient
}

type gatewayRequest struct {
	Key          []byte `json:"key"`
	Value        []byte `json:"value,omitempty"`
	Serializable bool   `json:"serializable,omitempty"`
}

func (s etcdHTTP) post(ctx context.Context, path string, q gatewayRequest) ([]byte, error) {
	body, err := json.Marshal(q)
	if err != nil {
		return nil, err
	}
	return s.do(ctx, http.MethodPost, path, body)
}

func (s etcdHTTP) Put(ctx context.Context, key string, value []byte) error {
	_, err := s.post(ctx, "/v3/kv/put", gatewayRequest{Key: []byte(key), Value: value})
	return err
}

func (s etcdHTTP) Get(ctx context.Context, key string) ([]byte, error) {
	body, err := s.post(ctx, "/v3/kv/range", gatewayRequest{Key: []byte(key), Serializable: true})
	if err != nil {
		return nil, err
	}
	var reply struct{ Kvs []struct{ Value []byte } }
	if err := json.Unmarshal(body, &reply); err != nil {
		return nil, err
	}
	if len(reply.Kvs) == 0 {
		return nil, load.ErrNoKey
	}
	return reply.Kvs[0].Value, nil
}

func (s etcdHTTP) Close() error {
	s.client.CloseIdleConnections()
	return s.etcdLeader.Close()
}
