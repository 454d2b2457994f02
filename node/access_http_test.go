package node_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/trust"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node"
)

// mayRequest is mayCall for HTTP, by route.
var mayRequest = map[string]string{
	"GET /healthz": anyone, "GET /readyz": anyone, "GET /signin": anyone, "POST /signout": anyone,
	"GET /v1": tokens, "GET /v1/kv": tokens, "POST /signin": tokens,
	"GET /": watchers, "GET /v1/status": watchers, "GET /v1/ring": watchers, "GET /metrics": watchers,
	"GET /debug/pprof/profile": admins, "GET /debug/pprof/heap": admins, "GET /debug/pprof/allocs": admins, "GET /debug/pprof/goroutine": admins,
	"GET /v1/kv/BUCKET": readers, "GET /v1/kv/BUCKET/KEY": readers, "GET /v1/inspect/BUCKET/KEY": readers,
	"GET /v1/query/BUCKET":  readers,
	"PUT /v1/kv/BUCKET/KEY": writers, "DELETE /v1/kv/BUCKET/KEY": writers, "POST /v1/kv/BUCKET/KEY": updaters,
}

type answer struct {
	*http.Response
	body string
}

// request sends "METHOD PATH" to a node on a new connection. Headers are "Name: value".
func (k *keyed) request(n *node.Node, config *tls.Config, request, body string, headers ...string) (answer, error) {
	method, path, _ := strings.Cut(request, " ")
	q, err := http.NewRequestWithContext(k.t.Context(), method, "https://"+n.HTTPAddr()+path, strings.NewReader(body))
	must(k.t, err)
	for _, h := range headers {
		name, value, _ := strings.Cut(h, ": ")
		q.Header.Add(name, value)
	}
	r, err := (&http.Transport{
		TLSClientConfig: config, DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, addr string) (net.Conn, error) { return k.desk.Dial(ctx, addr) },
	}).RoundTrip(q)
	if err != nil {
		return answer{}, err
	}
	defer r.Body.Close()
	text, err := io.ReadAll(r.Body)
	return answer{r, string(text)}, err
}

func (k *keyed) ask(request, body string, headers ...string) answer {
	k.t.Helper()
	a, err := k.request(k.nodes[0], &tls.Config{RootCAs: k.roots()}, request, body, headers...)
	must(k.t, err)
	return a
}

func (a answer) want(t *testing.T, status int, words ...string) answer {
	t.Helper()
	if wantWords(t, errors.New(a.body), words...); a.StatusCode != status {
		t.Errorf("%s %s gave %d, want %d: %.200s", a.Request.Method, a.Request.URL.Path, a.StatusCode, status, a.body)
	}
	return a
}

func (a answer) refusal() *wire.Failure {
	switch a.StatusCode {
	case http.StatusUnauthorized:
		return wire.Unknown("%s", a.body)
	case http.StatusForbidden:
		return wire.Fail(wire.Code_DENIED, "%s", a.body)
	}
	return nil
}

func bearing(token string) string { return "Authorization: Bearer " + token }

const (
	asForm    = "Content-Type: application/x-www-form-urlencoded"
	asBrowser = "Accept: text/html"
)

func TestEveryHTTPRouteWithEveryCredential(t *testing.T) {
	// A CPU profile would stop fake time. With one under way, those who may ask are told so.
	if pprof.StartCPUProfile(io.Discard) == nil {
		defer pprof.StopCPUProfile()
	}
	onSite(t, func(t *testing.T, s *site) {
		k := s.keyed(1, 1)
		var index struct{ Routes []string }
		must(t, json.Unmarshal([]byte(k.ask("GET /v1", "", bearing(k.token("index", client.TokenConfig{}, client.MayRead))).body), &index))
		if len(index.Routes) < len(mayRequest) {
			t.Fatalf("the node lists only %q", index.Routes)
		}
		for _, c := range k.everyCaller() {
			if c.token == "" && c.name != "none" {
				continue // HTTP asks for no certificate
			}
			var headers []string
			if c.token != "" {
				headers = []string{bearing(c.token)}
			}
			for _, route := range index.Routes {
				request, body := strings.NewReplacer("BUCKET/KEY", theBucket+"/"+theKey, "BUCKET", theBucket+"?prefix="+theKey).Replace(route), ""
				switch route {
				case "POST /v1/kv/BUCKET/KEY":
					request += "?incr=1"
				case "POST /signin":
					body = "token=" + c.token
				}
				c.judge(t, route, mayRequest[route], k.ask(request, body, append(headers, asForm)...).refusal())
			}
		}
	})
}

func TestHTTPKeepsToATokensScopeAndRate(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		k := s.keyed(1, 1)
		must(t, k.root.CreateBucket(t.Context(), "hidden", client.BucketConfig{}))
		token := k.token("app", client.TokenConfig{Buckets: []string{"default"}, Prefix: "p/", Rate: 2}, client.MayWrite)
		as := bearing(token)
		if a := k.ask("GET /v1/kv", "", as).want(t, 200, "default"); strings.Contains(a.body, "hidden") {
			t.Errorf("the token sees %s", a.body)
		}
		for _, path := range []string{"default/q", "default/?key=q", "default/p", "default%2Fp/p/k", "hidden/p/k", "missing/p/k"} {
			k.ask("PUT /v1/kv/"+path, "", as).want(t, 403, `"denied"`)
		}
		k.ask("PUT /v1/kv/default/p/k", "", as, "If-None-Match: *").want(t, 403, "needs read,write")
		k.ask("PUT /v1/kv/default/p/k", "", as).want(t, 204)
		if a := k.ask("PUT /v1/kv/default/p/k", "", as).want(t, 429, `"quota"`, "rate of 2 a second"); a.Header.Get("Retry-After") != "1" {
			t.Errorf("the refusal's headers are %v", a.Header)
		}
		time.Sleep(time.Second)
		k.ask("PUT /v1/kv/default/p/k", "", as).want(t, 204)
		if a := k.ask("GET /v1/kv", "").want(t, 401, "a token is needed"); !strings.HasPrefix(a.Header.Get("WWW-Authenticate"), "Bearer") {
			t.Errorf("the refusal's headers are %v", a.Header)
		}
		k.ask("GET /v1/kv?"+token, "").want(t, 400, "shoal_token_...")
	})
}

func TestASessionOnlyReadsAndOnlyForThisOrigin(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		k := s.keyed(2, 2)
		token := k.token("ann", client.TokenConfig{}, client.MayAdminister)
		form, own := "token=+"+token+"%0D%0A", "Origin: https://"+k.nodes[0].HTTPAddr()
		k.ask("GET /", "", asBrowser).want(t, 401, `action="/signin"`)
		k.ask("POST /signin", "token=<b>", asForm, asBrowser).want(t, 401, "malformed")
		k.ask("POST /signin", "token="+strings.Repeat("x", 5000), asForm).want(t, 400)
		for _, foreign := range []string{"Origin: https://other.example", "Origin: null", "Sec-Fetch-Site: same-site", "Sec-Fetch-Site: cross-site"} {
			k.ask("POST /signin", form, asForm, foreign).want(t, 403)
			k.ask("POST /signout", "", foreign).want(t, 403)
		}
		set := k.ask("POST /signin", form, asForm, own, "Sec-Fetch-Site: same-origin").want(t, 303).Cookies()[0]
		if !set.Secure || !set.HttpOnly || set.SameSite != http.SameSiteStrictMode || strings.Contains(set.Value, token[12:36]) {
			t.Errorf("the cookie is %v", set)
		}
		cookie := "Cookie: " + set.Name + "=" + set.Value

		k.ask("GET /", "", cookie, asBrowser, "Sec-Fetch-Site: none").want(t, 200, "Members")
		other, err := k.request(k.nodes[1], &tls.Config{RootCAs: k.roots()}, "GET /v1/status", "", cookie)
		must(t, err)
		other.want(t, 200, `"name": "ann"`)
		for _, write := range []string{"PUT /v1/kv/default/k", "DELETE /v1/kv/default/k", "POST /v1/kv/default/k?incr=1"} {
			k.ask(write, "", cookie, own).want(t, 401)
		}
		k.ask("GET /v1/status", "", cookie, "Sec-Fetch-Site: same-site").want(t, 401)
		k.ask("GET /v1/status", "", cookie, "Origin: https://other.example").want(t, 403)
		k.ask("GET /v1/status", "", bearing(set.Value)).want(t, 401)
		if cleared := k.ask("POST /signout", "", cookie, own).want(t, 303).Cookies()[0]; cleared.MaxAge >= 0 {
			t.Errorf("signing out sets %v", cleared)
		}
		must(t, errorOf(k.root.RevokeToken(t.Context(), "ann")))
		k.ask("GET /", "", cookie, asBrowser).want(t, 401, "revoked")
	})
}

func TestHTTPPresentsTheOperatorsCertificateAndItsRenewal(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		certFile, keyFile := filepath.Join(t.TempDir(), "cert"), filepath.Join(t.TempDir(), "key")
		renew := func() *tls.Config {
			issuer := &keyed{keys: trust.NewKeys()}
			cert, err := issuer.keys.Issue(trust.Node, "db.example")
			must(t, err)
			private, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
			must(t, err)
			must(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Certificate[0]}), 0o600))
			must(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
			return &tls.Config{RootCAs: issuer.roots(), ServerName: "db.example"}
		}
		first := renew()
		k := s.keyed(1, 1, func(_ int, c *node.Config) { c.HTTPCertFile, c.HTTPKeyFile = certFile, keyFile })
		must(t, os.WriteFile(keyFile, nil, 0o600))
		must(t, errorOf(k.request(k.nodes[0], first, "GET /healthz", "")))
		broken := k.blank(1)
		broken.HTTPCertFile = certFile
		wantWords(t, startError(t, broken), "--http-key")
		broken.HTTPKeyFile = keyFile
		wantWords(t, startError(t, broken), keyFile, "certificate for HTTP")

		second := renew()
		time.Sleep(time.Minute)
		must(t, errorOf(k.request(k.nodes[0], second, "GET /healthz", "")))
	})
}

func TestRefusedCredentialsAreCounted(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		k := s.keyed(1, 1)
		watcher, revoked := k.token("watcher", client.TokenConfig{}, client.MaySeeStatus), k.token("revoked", client.TokenConfig{}, client.MayRead)
		linked := k.at(0, revoked).Bucket(wire.DefaultBucket)
		must(t, errorOf(linked.Read(t.Context(), "k")))
		must(t, errorOf(k.root.RevokeToken(t.Context(), "revoked")))
		wantCounts := func(missing, invalid string) {
			t.Helper()
			const name = "shoal_credentials_refused_total"
			k.ask("GET /metrics", "", bearing(watcher)).want(t, http.StatusOK, name+`{reason="missing"} `+missing+"\n", name+`{reason="invalid"} `+invalid+"\n")
		}
		k.ask("GET /v1/kv/default/k", "", bearing(watcher)).want(t, http.StatusForbidden)
		wantCounts("0", "0")
		for _, header := range []string{asBrowser, bearing("mistyped"), bearing(revoked), "Cookie: __Host-shoal=old"} {
			k.ask("GET /v1", "", header).want(t, http.StatusUnauthorized)
		}
		wantCounts("1", "3")
		wantWords(t, errorOf(wire.NewKVClient(k.conn(s.desk.Dial)).Layout(t.Context(), nil)), "only TLS")
		wantWords(t, errorOf(linked.Read(t.Context(), "k")), "revoked")
		wantCounts("2", "4")
	})
}
