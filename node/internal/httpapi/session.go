package httpapi

import (
	"net/http"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/auth"
	"github.com/shoal/shoal/node/internal/grant"
	"github.com/shoal/shoal/node/internal/httpapi/dashboard"
)

// The prefix keeps other hosts of the domain from planting the cookie.
const cookieName = "__Host-shoal"

const maxFormBytes = 4 << 10

// identify returns the pass of the request's token or, failing one, its session.
func (c *call) identify() (auth.Pass, *wire.Failure) {
	guard, header := c.server.options.Guard, c.r.Header.Get("Authorization")
	if header == "" && guard.Keys() != nil {
		// A browser adds the cookie to whatever any page asks of it. So the cookie
		// changes nothing, and shows nothing to a page from elsewhere.
		if cookie, err := c.r.Cookie(cookieName); err == nil && c.operation.method == http.MethodGet && !c.fromElsewhere() {
			return guard.Resume(c.ctx, cookie.Value)
		}
	}
	return guard.Admit(c.ctx, header)
}

// fromElsewhere reports whether a browser says that a page of another origin
// made the request. SameSite alone lets other ports and subdomains through.
func (c *call) fromElsewhere() bool {
	site := c.r.Header.Get("Sec-Fetch-Site")
	return site != "" && site != "same-origin" && site != "none"
}

func (c *call) signInPage() *problem {
	if c.server.options.Guard.Keys() == nil {
		return c.seeOther("/")
	}
	_, f := c.identify()
	page := dashboard.SignIn(f == nil, "")
	c.sendPage(http.StatusOK, page.Policy, page.HTML)
	return nil
}

// sendSignIn stands in for a refusal. One who has shown nothing needs no reason.
func (c *call) sendSignIn(status int, reason string) {
	if _, err := c.r.Cookie(cookieName); err != nil && c.r.Method != http.MethodPost {
		reason = ""
	}
	page := dashboard.SignIn(false, reason)
	c.sendPage(status, page.Policy, page.HTML)
}

func (c *call) signIn() *problem {
	guard := c.server.options.Guard
	switch {
	case guard.Keys() == nil:
		return c.seeOther("/")
	case c.fromElsewhere():
		return denied("only this node's own page may sign in")
	}
	c.r.Body = http.MaxBytesReader(c.w, c.r.Body, maxFormBytes)
	if c.r.ParseForm() != nil {
		return invalid("the form is malformed, or over %d bytes", maxFormBytes)
	}
	pass, f := guard.Admit(c.ctx, "Bearer "+c.r.PostForm.Get("token"))
	if f != nil {
		return problemOf(f)
	}
	c.setCookie(guard.Session(pass), 0)
	if pass.Check(grant.OnCluster(grant.Status)) != nil {
		return c.seeOther(kvPath)
	}
	return c.seeOther("/")
}

func (c *call) signOut() *problem {
	if c.fromElsewhere() {
		return denied("only this node's own page may sign out")
	}
	c.setCookie("", -1)
	return c.seeOther(signInPath)
}

func (c *call) setCookie(value string, maxAge int) {
	http.SetCookie(c.w, &http.Cookie{Name: cookieName, Value: value, MaxAge: maxAge, Path: "/", Secure: true, HttpOnly: true, SameSite: http.SameSiteStrictMode})
}

func (c *call) seeOther(path string) *problem {
	http.Redirect(c.w, c.r, path, http.StatusSeeOther)
	return nil
}
