package httpapi

import (
	"net/http"
	"strconv"
	"time"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/shoal/shoal/client/wire"
)

func (c *call) get() *problem {
	conditions, p := parseConditions(c.r.Header)
	if p != nil {
		return p
	}
	e, p := ask[wire.Entry](c, wire.MethodGet, &wire.GetRequest{Bucket: c.bucket, Key: []byte(c.key), Consistency: c.params.consistency(), WithTag: true})
	if p != nil {
		return p
	}
	if len(e.Values) == 0 && e.NoOwner {
		return problemOf(wire.Fail(wire.Code_UNAVAILABLE, "no owner answered, and no stand-in has the key"))
	}
	h := c.w.Header()
	if e.Degraded {
		h.Set("Shoal-Degraded", "true")
	}
	if len(e.Values) > 0 && !wire.Differ(e.Values) && conditions.changed(e.Tag) {
		return preconditionFailed("the key has changed: its ETag is not one of those in %s", ifMatchHeader)
	}
	nameEntry(h, e)
	switch {
	case len(e.Values) == 0:
		return notFound("there is no key %.80q in bucket %s", c.key, c.bucket)
	case wire.Differ(e.Values):
		return c.conflict(e)
	case conditions.cached(e.Tag):
		c.w.WriteHeader(http.StatusNotModified)
	default:
		c.sendValue(e.Values)
	}
	return nil
}

// nameEntry sets the headers with which a later write can refer to e.
func nameEntry(h http.Header, e *wire.Entry) {
	h[versionHeader] = []string{e.Version}
	if len(e.Values) > 0 {
		h["Etag"] = []string{`"` + e.Tag + `"`}
	}
}

// sendValue sends the latest of values that are equal.
func (c *call) sendValue(values []*wire.Value) {
	v, h := values[len(values)-1], c.w.Header()
	contentType := v.ContentType
	if v.Counter {
		contentType = "text/plain; charset=utf-8"
	} else if contentType == "" || !httpguts.ValidHeaderFieldValue(contentType) { // gRPC stores any text
		contentType = "application/octet-stream"
	}
	h["Content-Type"], h["Content-Length"] = []string{contentType}, []string{strconv.Itoa(len(v.Data))}
	if last := wire.LastExpiryMs(values); last != 0 {
		h.Set("Shoal-Expires", timeOf(last).Format(time.RFC3339Nano))
	}
	_, _ = c.w.Write(v.Data) // a caller that has gone can be told nothing
}

func (c *call) conflict(e *wire.Entry) *problem {
	p := newProblem(http.StatusConflict, "conflict",
		"the key has %d siblings, from writes that did not see each other; merge them, and PUT the result with this %s", len(e.Values), versionHeader)
	p.Version, p.Links = e.Version, links{"inspect": keyLink(inspectPath, c.bucket, c.key)}
	for _, v := range e.Values {
		p.Siblings = append(p.Siblings, valueOf(v.Data, v.ContentType, v.WrittenMs, v.ExpiresMs))
	}
	return p
}

// A value is the JSON form of one sibling, with the names that an export uses.
type value struct {
	Text        *string   `json:"value,omitzero"`
	Base64      []byte    `json:"value_base64,omitzero"`
	ContentType string    `json:"content_type,omitzero"`
	Written     time.Time `json:"written,omitzero"`
	Expires     time.Time `json:"expires,omitzero"`
}

func valueOf(data []byte, contentType string, writtenMs, expiresMs int64) value {
	v := value{ContentType: contentType, Written: timeOf(writtenMs), Expires: timeOf(expiresMs)}
	v.Text, v.Base64 = textOrBytes(data)
	return v
}

// A keyName is the JSON form of a key.
type keyName struct {
	Text   *string `json:"key,omitzero"`
	Base64 []byte  `json:"key_base64,omitzero"`
}

func keyNameOf(key []byte) (k keyName) {
	k.Text, k.Base64 = textOrBytes(key)
	return k
}

func textOrBytes(b []byte) (*string, []byte) {
	if utf8.Valid(b) {
		return new(string(b)), nil
	}
	return nil, b
}

func timeOf(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms).UTC()
}
