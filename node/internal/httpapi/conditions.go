package httpapi

import (
	"net/http"
	"slices"
	"strings"

	"github.com/shoal/shoal/client/wire"
)

const (
	versionHeader     = "Shoal-Version"
	ifMatchHeader     = "If-Match"
	ifNoneMatchHeader = "If-None-Match"
)

// A tagList is the value of If-Match or If-None-Match, without the quotes.
type tagList struct {
	given, star  bool
	strong, weak []string
}

// parseTags follows RFC 9110, section 13.1. A tag may hold commas.
func parseTags(h http.Header, name string) (tagList, *problem) {
	lines := h[name]
	if lines == nil {
		return tagList{}, nil
	}
	text := strings.Join(lines, ",")
	list := tagList{given: true, star: text == "*"}
	for rest := text; !list.star; {
		if rest = strings.TrimLeft(rest, ", \t"); rest == "" && len(list.strong)+len(list.weak) > 0 {
			break
		}
		quoted, weak := strings.CutPrefix(rest, "W/")
		inside, opened := strings.CutPrefix(quoted, `"`)
		tag, after, closed := strings.Cut(inside, `"`)
		if !opened || !closed {
			return list, invalid(`%s is %.80q; give * or an ETag as it came, with its double quotes`, name, text)
		}
		if rest = after; weak {
			list.weak = append(list.weak, tag)
		} else {
			list.strong = append(list.strong, tag)
		}
	}
	return list, nil
}

// conditions is what a request's headers require of the key.
type conditions struct{ match, noneMatch tagList }

func parseConditions(h http.Header) (c conditions, p *problem) {
	if c.match, p = parseTags(h, ifMatchHeader); p == nil {
		c.noneMatch, p = parseTags(h, ifNoneMatchHeader)
	}
	return c, p
}

// changed reports whether If-Match fails on a key that has a value and this tag.
func (c conditions) changed(tag string) bool {
	return c.match.given && !c.match.star && !slices.Contains(c.match.strong, tag)
}

// cached reports whether the caller says that it has the value with this tag.
func (c conditions) cached(tag string) bool {
	return c.noneMatch.star || slices.Contains(c.noneMatch.strong, tag) || slices.Contains(c.noneMatch.weak, tag)
}

// writeTerms returns the version that a write replaces and its condition. Either may be nil.
func writeTerms(h http.Header) (version *string, _ *wire.Condition, _ *problem) {
	if versions := h[versionHeader]; len(versions) > 1 {
		return nil, nil, invalid("%s is given %d times", versionHeader, len(versions))
	} else if len(versions) == 1 {
		version = &versions[0]
	}
	c, p := parseConditions(h)
	switch {
	case p != nil || !c.match.given && !c.noneMatch.given:
		return version, nil, p
	case c.noneMatch.given && !c.noneMatch.star:
		return nil, nil, invalid("a write takes only %s: *, which requires the key to be absent", ifNoneMatchHeader)
	case c.match.given && c.noneMatch.given:
		return nil, nil, preconditionFailed("no key is both present, for %s, and absent, for %s", ifMatchHeader, ifNoneMatchHeader)
	case c.match.given && !c.match.star && len(c.match.strong) == 0:
		return nil, nil, preconditionFailed("a weak ETag never satisfies %s", ifMatchHeader)
	}
	return version, &wire.Condition{Absent: c.noneMatch.star, Present: c.match.given, Tags: c.match.strong}, nil
}

// refuseHeaders is for headers that would change a request's meaning, if they were honoured.
func refuseHeaders(h http.Header, why string, names ...string) *problem {
	for _, name := range names {
		if h[name] != nil {
			return invalid("%s cannot be honoured: %s", name, why)
		}
	}
	return nil
}
