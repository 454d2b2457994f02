package httpapi

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/shoal/shoal/node/internal/grant"
)

// An access says who may make an operation, on a node that has a key. The zero
// one admits nobody.
type access struct {
	public bool
	need   func(*call) grant.Need
	// byGate says that the operation is served by Member.Do, which checks it in
	// full and counts it. The check here spares reading a stranger's body.
	byGate bool
}

var (
	public   = access{public: true}
	anyToken = access{need: func(*call) grant.Need { return grant.Anyone() }}
	watching = onCluster(grant.Status)
)

func onCluster(r grant.Rights) access {
	return access{need: func(*call) grant.Need { return grant.OnCluster(r) }}
}

func onKey(r grant.Rights) access {
	return access{need: func(c *call) grant.Need { return grant.OnKeys(r, c.bucket, []byte(c.key)) }}
}

func onPrefix(r grant.Rights) access {
	return access{need: func(c *call) grant.Need { return grant.OnKeys(r, c.bucket, []byte(c.params.prefix)) }}
}

func (a access) gated() access {
	a.byGate = true
	return a
}

// admit is the one place that decides whether a request may be served. It sees
// the operation, the bucket, the key and the parameters, and none of the body.
// It puts the caller's pass in the call's context.
func (c *call) admit() *problem {
	a := c.operation.access
	switch p := c.refuseOtherSites(); {
	case p != nil:
		return p
	case a.public:
		return nil
	case a.need == nil:
		return denied("no rule says who may make this request")
	}
	pass, f := c.identify()
	switch {
	case f == nil && a.byGate:
		f = pass.Check(a.need(c))
	case f == nil:
		f = pass.Spend(a.need(c))
	}
	if f != nil {
		return problemOf(f)
	}
	c.ctx = pass.Attach(c.ctx)
	return nil
}

// refuseOtherSites keeps out the pages in a caller's browser. Such a page gives
// itself away by its Origin or, once it has pointed its own name at this
// address, by the Host. With a key, that name gets it no certificate and no
// cookie, so any Host will do.
func (c *call) refuseOtherSites() *problem {
	if c.server.options.Guard.Keys() == nil && !c.server.isOwnHost(c.r.Host) {
		return denied("the host %.80q is not this node's; call it by localhost, or by the address that it listens on", c.r.Host)
	}
	for _, origin := range c.r.Header["Origin"] {
		if _, host, _ := strings.Cut(origin, "://"); !strings.EqualFold(host, c.r.Host) {
			return denied("pages from %.80q may not call this node", origin)
		}
	}
	return nil
}

// isOwnHost ignores the port, which a tunnel changes. A request with no Host,
// such as a load balancer's probe, is from no browser.
func (s *Server) isOwnHost(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	if ip, err := netip.ParseAddr(host); err == nil && ip.IsLoopback() {
		return true
	}
	is := func(own string) bool { return own != "" && strings.EqualFold(own, host) }
	return hostPort == "" || is("localhost") || slices.ContainsFunc(s.options.Hosts, is)
}

// Header values that replies share. Nothing appends to them in place, since
// each is full to its capacity.
var (
	noSniff    = []string{"nosniff"}
	sandbox    = []string{"sandbox; default-src 'none'"}
	sameOrigin = []string{"same-origin"}
	revalidate = []string{"no-cache"}
)

// confine gives a reply the headers that suit a stranger's bytes: a browser
// does not guess their type, run them, or lend them to another site. Only this
// package's own pages replace the policy.
func confine(h http.Header) {
	h["X-Content-Type-Options"] = noSniff
	h["Content-Security-Policy"] = sandbox
	h["Cross-Origin-Resource-Policy"] = sameOrigin
	h["Cache-Control"] = revalidate
}
