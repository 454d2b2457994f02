//go:build external

package httpapi_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/trust"
	"github.com/shoal/shoal/node"
)

func TestSigningInWithABrowser(t *testing.T) {
	ctx, keyFile := t.Context(), filepath.Join(t.TempDir(), "key")
	must(t, os.WriteFile(keyFile, trust.NewKeys().Encode(), 0o600))
	n, err := node.Start(ctx, node.Config{Name: "a", Dir: t.TempDir(), Listen: "127.0.0.1:0", KeyFile: keyFile})
	must(t, err)
	defer n.Close()
	_, err = node.Init(ctx, []string{n.Addr()}, node.InitOptions{N: 1, KeyFile: keyFile})
	must(t, err)
	operator, err := client.Dial(ctx, n.Addr(), client.KeyFile(keyFile))
	must(t, err)
	defer operator.Close()
	must(t, operator.Bucket("default").Put(ctx, "motd", []byte("private")))
	made, err := operator.CreateToken(ctx, "ann", client.TokenConfig{Allow: []client.Right{client.MaySeeStatus, client.MayRead}, Rate: 500})
	must(t, err)

	// The browser does not know the authority of this test's own node.
	b, origin := openTab(t, chromedp.IgnoreCertErrors), "https://"+n.HTTPAddr()
	submit := func(token string) {
		b.await(says("h1", "^Sign in$"))
		b.do(chromedp.SendKeys(chromedp.CSS("input"), token))
		b.click("button")
	}
	b.do(chromedp.Navigate(origin))
	submit("wrong")
	b.await(says("[role=alert]", "malformed"))
	b.picture("signin.png", func() {})
	submit(made.Secret)
	b.await(says("#verdict h1", "^Healthy$") + " && " + says("[data-token=ann]", "500") + " && document.cookie === ''")
	b.choose("motd")
	b.picture("dash-tokens.png", func() {})

	// Another port of the same host is the same site, so its links carry the cookie.
	neighbour := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><a href="%s">link</a>`, origin+keys+"motd")
	}))
	defer neighbour.Close()
	b.do(chromedp.Navigate(neighbour.URL))
	b.click("a")
	b.await(says("h1", "^Sign in$"))

	b.do(chromedp.Navigate(origin))
	b.await(says("#session", "Sign out"))
	b.click("#session a")
	b.await(says("h1", "You are signed in"))
	b.click("button")
	submit(made.Secret)
	b.await(says("#verdict h1", "^Healthy$"))
	_, err = operator.RevokeToken(ctx, "ann")
	must(t, err)
	b.await(says("h1", "^Sign in$"))
	if complaints := b.complained(); len(complaints) > 0 {
		t.Errorf("the browser complained: %q", complaints)
	}
}

func (b *tab) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}
