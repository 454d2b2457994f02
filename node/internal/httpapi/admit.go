package httpapi

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// admit is the one place that decides whether a request may be served. It sees
// the operation, the bucket, the key and the parameters, and none of the body.
//
// Whoever reaches the port is trusted, but a page in their browser is not. Such
// a page gives itself away by its Origin or, once it has pointed its own name at
// this address, by the Host.
func (c *call) admit() *problem {
	if !c.server.isOwnHost(c.r.Host) {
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
