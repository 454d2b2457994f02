//go:build external

package httpapi_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "a `directory` for pictures of the dashboard")

// A tab is a page in headless Chromium, which can resolve no name.
type tab struct {
	t   *testing.T
	ctx context.Context

	mu         sync.Mutex
	requests   []string
	complaints []string // exceptions, and what the policy blocked
}

func openTab(t *testing.T, options ...chromedp.ExecAllocatorOption) *tab {
	ctx, cancel := context.WithTimeout(context.Background(), 90*time.Second)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(append(options, chromedp.DefaultExecAllocatorOptions[:]...),
		chromedp.DisableGPU, chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := &tab{t: t, ctx: ctx}
	b.do(chromedp.EmulateViewport(1280, 900))
	must(t, chromedp.Listen(ctx, func(event any) {
		b.mu.Lock()
		defer b.mu.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			b.requests = append(b.requests, e.Request.URL)
		case *runtime.EventExceptionThrown:
			b.complaints = append(b.complaints, e.ExceptionDetails.Exception.Description)
		case *log.EventEntryAdded:
			if e.Entry.Source == "security" {
				b.complaints = append(b.complaints, e.Entry.Text)
			}
		}
	}))
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, steps...))
}

func (b *tab) eval(expression string) string {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("(async () => String(await ("+expression+")))()", chromedp.EvalAwaitPromise))
	must(b.t, err)
	return result
}

// await waits until an expression is true, and calls meanwhile between looks.
func (b *tab) await(expression string, meanwhile ...func()) {
	b.t.Helper()
	for tries := 0; b.eval(expression) != "true"; tries++ {
		if tries == 600 {
			b.t.Fatalf("never true: %s\nThe page says: %s\nComplaints: %q", expression, b.eval("document.body.innerText"), b.complained())
		}
		for _, f := range meanwhile {
			f()
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (b *tab) complained() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.complaints
}

func says(selector, pattern string) string {
	return fmt.Sprintf("new RegExp(%q).test(document.querySelector(%q)?.textContent)", pattern, selector)
}

func count(selector string) string {
	return fmt.Sprintf("document.querySelectorAll(%q).length", selector)
}

func (b *tab) choose(key string) {
	b.t.Helper()
	button := fmt.Sprintf("[...document.querySelectorAll('#keys button')].find((b) => b.textContent === %q)", key)
	b.await("!!" + button)
	b.eval(button + ".click()")
	b.await(fmt.Sprintf("document.querySelector('#copies h3')?.textContent === %q", key))
}

// picture first lets the plots fill.
func (b *tab) picture(name string, load func()) {
	if *screenshots == "" {
		return
	}
	b.await(fmt.Sprint("Date.now() > ", time.Now().Add(8*time.Second).UnixMilli()), load)
	png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	must(b.t, err)
	must(b.t, os.WriteFile(filepath.Join(*screenshots, name), png, 0o644))
}

func TestTheDashboardInABrowser(t *testing.T) {
	nodes := onLoopback(t, "a", "b", "c", "d")
	web, origin := callerOf(t, nodes[0]), "http://"+nodes[0].HTTPAddr()
	const (
		hostileKey   = `<img src=x onerror="document.title='ran'">`
		hostileValue = `<h1>stored</h1><script>document.title = "ran"</script>`
	)
	absent := web.get(keys + "cart/ann").version()
	web.do("PUT "+keys+"cart/ann?level=all", `["tea", "milk"]`, absent, "Content-Type: application/json").want(204)
	web.do("PUT "+keys+"cart/ann?level=all", `["tea", "eggs"]`, absent, "Content-Type: application/json").want(204)
	web.do("PUT "+keys+hostileKey, hostileValue, "Content-Type: text/html").want(204)
	web.do("PUT "+keys+"script.js", `document.title = "ran"`, "Content-Type: text/javascript").want(204)
	web.do("PUT "+keys+"bytes%FF", "\x00\xfe").want(204)
	web.do("PUT "+keys+"..", "dots\u202e").want(204)
	sent := 0
	load := func() {
		for range 5 {
			sent++
			web.do(fmt.Sprintf("PUT %svisit/%03d?level=any", keys, sent%150), "v")
			web.get(keys + "script.js")
			web.get(keys + "cart/ann")
		}
	}
	for range 30 {
		load()
	}

	b := openTab(t)
	b.do(chromedp.Navigate(origin))
	b.await(says("#verdict h1", "^Healthy$"))
	b.await(count("#members .pill.good") + " === 4")
	b.await(says("[data-member=d]", "25.0%"))
	b.await(says("#ring-legend", "d: 768.*every owner is up: 1,024"))
	b.await(says("#rate-legend", "reads [1-9].*writes [1-9]")+" && "+says("#latency-legend", `write p50 [\d.]+ m?s`), load)
	b.await(count("#rate .series") + " >= 2 && " + count("#latency .series") + " === 4")

	b.choose(hostileKey)
	b.await(fmt.Sprintf("document.querySelector('#copies pre').textContent === %q", hostileValue))
	b.choose(`bytes\xff`)
	b.await(says("#copies pre", `^\\x00\\xfe$`))
	b.choose("..")
	b.await(says("#copies pre", `^dots\\u\{202e\}$`))
	b.eval("document.querySelector('#more').click()")
	b.choose("visit/149")
	b.do(chromedp.SendKeys(chromedp.CSS("#prefix"), "cart/"))
	b.await(count("#keys button") + " === 1")
	web.do("PUT "+keys+"cart/bob", `["jam"]`).want(204)
	b.await(count("#keys button") + " === 2")
	b.choose("cart/ann")
	b.await(says("#copies .heading", "3 owners agree2 siblings") + " && " + count("#copies pre") + " === 6")
	b.picture("dash-healthy.png", load)

	// The last of the key's owners that is not the node being looked through.
	down := b.eval("[...document.querySelectorAll('.copy h3')].map((h) => h.textContent).findLast((name) => name !== 'a')")
	must(t, nodes[down[0]-'a'].Close())
	b.await(says("#verdict h1", "1 of 4 members is down") + " && " + says("[data-member="+down+"] .pill", "down"))
	b.await(says("#ring-legend", "every owner is up: 256a quorum is up: 768below a quorum: 0") + " && " + count("#ring .down") + " > 0")
	b.await(says("#healing", `Hints\d+ waiting`), load)
	b.await(says("#copies .heading", "1 of 3 did not answer"))
	b.picture("dash-down.png", load)

	// A join cannot end while an old owner is down, so its progress stays in view.
	startNode(t, "e", nodes[0].Addr())
	b.await(says("[data-member=e] .pill", "joining") + " && " + says("#healing", `e is joining\d+ of [1-9]\d+ filled`))
	b.picture("dash-joining.png", load)

	b.do(chromedp.Navigate(origin + "/v1/inspect/default/cart/ann"))
	b.await(says("main", "eggs") + " && getComputedStyle(document.body).margin === '0px'")
	if complaints := b.complained(); len(complaints) > 0 {
		t.Errorf("the browser complained: %q", complaints)
	}
	b.mu.Lock()
	for _, url := range b.requests {
		if !strings.HasPrefix(url, origin+"/") && !strings.HasPrefix(url, "data:") {
			t.Errorf("the page fetched %s", url)
		}
	}
	b.mu.Unlock()

	b.do(chromedp.Navigate(origin + keys + hostileKey))
	if got := b.eval("[document.body.innerText, document.title, origin]"); got != "stored,,null" {
		t.Errorf("a stored page's text, title and origin are %q", got)
	}

	b.do(chromedp.Navigate(origin))
	b.await(says("#verdict h1", "down"))
	// Even with a way to add a script element, a stored script is not loaded.
	if got := b.eval(`new Promise((end) => document.body.append(Object.assign(document.createElement("script"), {
		src: trustedTypes.createPolicy("test", { createScriptURL: String }).createScriptURL("` + keys + `script.js"),
		onload: () => end("ran"), onerror: () => end("blocked") })))`); got != "blocked" {
		t.Errorf("a stored script %s", got)
	}
	must(t, nodes[0].Close())
	b.await(says("#verdict h1", "no status"))
}
