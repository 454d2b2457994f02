package httpapi

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/shoal/shoal/node/internal/grant"
)

// An operation is one method of one resource.
type operation struct {
	method string
	access access
	serve  func(*call) *problem
	// params are the query parameters that it takes.
	params []string
	// whileBlank says that it needs no cluster.
	whileBlank bool
}

// A resource is the operations on one kind of path.
type resource []operation

func readOnly(a access, serve func(*call) *problem, params ...string) resource {
	return resource{{method: http.MethodGet, access: a, serve: serve, params: params}}
}

func alwaysThere(a access, serve func(*call) *problem) resource {
	return resource{{method: http.MethodGet, access: a, serve: serve, whileBlank: true}}
}

// The paths that links are made from.
const (
	indexPath   = "/v1"
	kvPath      = "/v1/kv"
	queryPath   = "/v1/query"
	inspectPath = "/v1/inspect"
	statusPath  = "/v1/status"
	ringPath    = "/v1/ring"
	healthPath  = "/healthz"
	readyPath   = "/readyz"
	signInPath  = "/signin"
	signOutPath = "/signout"
)

// fixed holds the resources that have one path each.
var fixed = map[string]resource{
	"/":         alwaysThere(watching, (*call).home),
	indexPath:   alwaysThere(anyToken, (*call).index),
	healthPath:  alwaysThere(public, (*call).health),
	readyPath:   readOnly(public, (*call).ready),
	kvPath:      readOnly(anyToken, (*call).buckets),
	statusPath:  readOnly(watching, (*call).status),
	ringPath:    readOnly(watching, (*call).ring),
	signInPath:  append(alwaysThere(public, (*call).signInPage), operation{method: http.MethodPost, access: public, serve: (*call).signIn}),
	signOutPath: {{method: http.MethodPost, access: public, serve: (*call).signOut, whileBlank: true}},

	metricsPath:                alwaysThere(watching, (*call).metrics),
	profilesPath + "profile":   readOnly(onCluster(grant.Admin), (*call).cpuProfile, "seconds"),
	profilesPath + "heap":      readOnly(onCluster(grant.Admin), snapshot("heap")),
	profilesPath + "allocs":    readOnly(onCluster(grant.Admin), snapshot("allocs")),
	profilesPath + "goroutine": readOnly(onCluster(grant.Admin), snapshot("goroutine")),
}

// A tree is the resources at ROOT/BUCKET and ROOT/BUCKET/KEY.
type tree struct {
	root        string
	bucket, key resource
}

var trees = []tree{
	{
		root:   kvPath,
		bucket: readOnly(onPrefix(grant.Read).gated(), (*call).list, "prefix", "after", "limit", "level", "r", "sloppy", "timeout"),
		key: resource{
			{method: http.MethodGet, access: onKey(grant.Read).gated(), serve: (*call).get, params: []string{"level", "r", "sloppy", "timeout", "key"}},
			{method: http.MethodPut, access: onKey(grant.Write).gated(), serve: (*call).put, params: []string{"level", "w", "sloppy", "ttl", "nosync", "timeout", "key"}},
			{method: http.MethodDelete, access: onKey(grant.Write).gated(), serve: (*call).delete, params: []string{"level", "w", "sloppy", "nosync", "timeout", "key"}},
			{method: http.MethodPost, access: onKey(grant.Write).gated(), serve: (*call).incr, params: []string{"incr", "level", "w", "sloppy", "ttl", "timeout", "key"}},
		},
	},
	{root: queryPath, bucket: readOnly(onPrefix(grant.Read), (*call).query, slices.Concat([]string{"prefix", "where", "count"}, expressionParams, []string{"level", "r", "timeout"})...)},
	{root: inspectPath, key: readOnly(onKey(grant.Read), (*call).inspect, "timeout", "key")},
}

// routes lists every operation, as "METHOD PATH".
func routes() (all []string) {
	add := func(path string, r resource) {
		for _, o := range r {
			all = append(all, o.method+" "+path)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(fixed)) {
		add(path, fixed[path])
	}
	for _, t := range trees {
		add(t.root+"/BUCKET", t.bucket)
		add(t.root+"/BUCKET/KEY", t.key)
	}
	return all
}

// route works out what a request asks for. It stands in for http.ServeMux,
// which cleans paths.
func (c *call) route() *problem {
	res, keyed := c.locate()
	if res == nil {
		return notFound("there is nothing at %.80q; %s links to all that there is", c.r.URL.EscapedPath(), indexPath)
	}
	method := c.r.Method
	if method == http.MethodHead {
		method = http.MethodGet
	}
	i := slices.IndexFunc(res, func(o operation) bool { return o.method == method })
	if i < 0 {
		c.w.Header().Set("Allow", res.methods())
		return newProblem(http.StatusMethodNotAllowed, "method_not_allowed", "this path takes %s, not %.20s", res.methods(), method)
	}
	c.operation = &res[i]
	if p := c.params.parse(c.r.URL.RawQuery, c.operation); p != nil {
		return p
	}
	if c.key != "" && c.params.key != "" {
		return invalid("the key is given twice: in the path, and as a parameter")
	}
	if c.key = cmp.Or(c.key, c.params.key); keyed && c.key == "" {
		return invalid("the key is empty; name one after the slash, or list the keys at %s", bucketLink(c.bucket))
	}
	return nil
}

// locate returns the resource at the request's path or nil, and sets the bucket and the key.
func (c *call) locate() (_ resource, keyed bool) {
	// RawPath is empty unless it says more than Path does, as with %2F.
	path, decode := c.r.URL.Path, func(s string) string { return s }
	if c.r.URL.RawPath != "" {
		path, decode = c.r.URL.RawPath, func(s string) string {
			s, _ = url.PathUnescape(s) // the server has decoded the whole path once
			return s
		}
	}
	for _, t := range trees {
		rest, ok := strings.CutPrefix(path, t.root)
		if !ok || len(rest) < 2 || rest[0] != '/' || rest[1] == '/' {
			continue
		}
		bucket, key, keyed := strings.Cut(rest[1:], "/")
		if c.bucket, c.key = decode(bucket), decode(key); keyed {
			return t.key, true
		}
		return t.bucket, false
	}
	return fixed[cmp.Or(strings.TrimSuffix(path, "/"), "/")], false
}

func (r resource) methods() string {
	methods := []string{http.MethodHead}
	for _, o := range r {
		methods = append(methods, o.method)
	}
	slices.Sort(methods)
	return strings.Join(methods, ", ")
}

// links are paths on this node, by what they lead to.
type links map[string]string

func bucketLink(bucket string) string { return kvPath + "/" + url.PathEscape(bucket) }

// keyLink returns a path that every client sends as it is. Browsers resolve the
// segments "." and ".." however those are escaped, so such a key goes in the query.
func keyLink(root, bucket, key string) string {
	base, segments := root+"/"+url.PathEscape(bucket)+"/", strings.Split(key, "/")
	for i, s := range segments {
		if s == "." || s == ".." {
			return base + "?key=" + url.QueryEscape(key)
		}
		segments[i] = url.PathEscape(s)
	}
	return base + strings.Join(segments, "/")
}

func keyLinks(bucket, key string) links {
	return links{"value": keyLink(kvPath, bucket, key), "inspect": keyLink(inspectPath, bucket, key)}
}
