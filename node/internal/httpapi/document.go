package httpapi

import (
	"mime"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/shoal/shoal/node/internal/httpapi/dashboard"
)

const (
	jsonType = "application/json"
	htmlType = "text/html"
)

// send replies with a document: as JSON or, to a browser, as a page that shows
// the same. It fails only before it has sent anything.
func (c *call) send(status int, title string, document any) *problem {
	// Users' bytes are checked where they go in, so this only spares messages that quote them.
	body, err := json.Marshal(document, json.Deterministic(true), jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return internal(err)
	}
	if c.quality(htmlType) <= c.quality(jsonType) {
		c.sendBody(status, jsonType, append(body, '\n'))
		return nil
	}
	page, err := dashboard.Render(title, body)
	if err != nil {
		return internal(err)
	}
	c.sendPage(status, page.Policy, page.HTML)
	return nil
}

func (c *call) sendPage(status int, policy string, html []byte) {
	c.w.Header().Set("Content-Security-Policy", policy)
	c.sendBody(status, htmlType+"; charset=utf-8", html)
}

func (c *call) sendBody(status int, contentType string, body []byte) {
	h := c.w.Header()
	h.Set("Content-Type", contentType)
	h.Set("Content-Length", strconv.Itoa(len(body)))
	h.Set("Vary", "Accept")
	c.w.WriteHeader(status)
	_, _ = c.w.Write(body) // a caller that has gone can be told nothing
}

// quality is how much the caller wants a type that it names. Wildcards count
// for nothing, since they favour neither of the two.
func (c *call) quality(mediaType string) float64 {
	for _, line := range c.r.Header["Accept"] {
		for item := range strings.SplitSeq(line, ",") {
			if name, params, err := mime.ParseMediaType(item); err == nil && name == mediaType {
				if q, err := strconv.ParseFloat(params["q"], 64); err == nil {
					return q
				}
				return 1
			}
		}
	}
	return 0
}
