package httpapi

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"

	"github.com/shoal/shoal/client/wire"
)

const (
	// uploadBytes limits the memory in large bodies, over all connections.
	uploadBytes = 8 * wire.MaxValueBytes
	// smallBodyBytes is the size up to which maxConnections is limit enough.
	smallBodyBytes = 16 << 10
)

func (c *call) put() *problem {
	h := c.r.Header
	version, condition, p := writeTerms(h)
	if p = cmp.Or(p, refuseHeaders(h, "a value is stored whole, and as it is sent", "Content-Range", "Content-Encoding")); p != nil {
		return p
	}
	if f := wire.CheckValue(c.r.ContentLength); f != nil {
		return problemOf(f)
	}
	size := c.r.ContentLength
	if size < 0 {
		size = wire.MaxValueBytes
	}
	if size > smallBodyBytes {
		if p := c.reserve(size); p != nil {
			return p
		}
		defer c.server.uploads.Release(size)
	}
	body, p := c.readBody()
	if p != nil {
		return p
	}
	return c.write(wire.MethodPut, func(v *wire.Value) bool { return !bytes.Equal(v.Data, body) }, &wire.PutRequest{
		Bucket: c.bucket, Key: []byte(c.key), Consistency: c.params.consistency(), Version: version, Condition: condition,
		NoSync: c.params.noSync, Value: body, ContentType: h.Get("Content-Type"), TtlMs: c.params.ttlMs,
	})
}

// reserve waits a little for room to read a large body into.
func (c *call) reserve(size int64) *problem {
	ctx, cancel := c.timed()
	defer cancel()
	if c.server.uploads.Acquire(ctx, size) != nil {
		return problemOf(wire.Fail(wire.Code_BUSY, "the node is receiving too many large values; retry later"))
	}
	return nil
}

func (c *call) readBody() (body []byte, _ *problem) {
	var err error
	if c.r.ContentLength >= 0 {
		body = make([]byte, c.r.ContentLength)
		_, err = io.ReadFull(c.r.Body, body)
	} else {
		body, err = io.ReadAll(http.MaxBytesReader(c.w, c.r.Body, wire.MaxValueBytes))
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, problemOf(wire.Fail(wire.Code_TOO_LARGE, "the value is over the limit of %d bytes (8 MiB)", wire.MaxValueBytes))
	} else if err != nil {
		return nil, invalid("the body did not arrive whole, so nothing was written: %v", err)
	}
	return body, nil
}

func (c *call) delete() *problem {
	version, condition, p := writeTerms(c.r.Header)
	if p != nil {
		return p
	}
	return c.write(wire.MethodDelete, func(*wire.Value) bool { return true }, &wire.DeleteRequest{
		Bucket: c.bucket, Key: []byte(c.key), Consistency: c.params.consistency(), Version: version, Condition: condition, NoSync: c.params.noSync,
	})
}

// write gives the key's new version, unless that covers a value which the caller
// has not seen, and would replace with its next write.
func (c *call) write(method wire.Method, unseen func(*wire.Value) bool, q wire.Message) *problem {
	e, p := ask[wire.Entry](c, method, q)
	if p != nil {
		return p
	}
	if slices.ContainsFunc(e.GetValues(), unseen) {
		c.w.Header().Set("Shoal-Siblings", strconv.Itoa(len(e.Values)))
	} else if e.GetVersion() != "" {
		nameEntry(c.w.Header(), e)
	}
	c.w.WriteHeader(http.StatusNoContent)
	return nil
}

func (c *call) incr() *problem {
	if !c.params.given.Has("incr") {
		return invalid("POST adds to a counter, and needs ?incr=N; to store a value, use PUT")
	}
	if c.r.ContentLength != 0 {
		return invalid("an increment has no body; the amount goes in ?incr=N")
	}
	if p := refuseHeaders(c.r.Header, "an increment adds to whatever the total is", versionHeader, ifMatchHeader, ifNoneMatchHeader); p != nil {
		return p
	}
	e, p := ask[wire.Entry](c, wire.MethodIncr, &wire.IncrRequest{
		Bucket: c.bucket, Key: []byte(c.key), Consistency: c.params.consistency(), Delta: c.params.incr, TtlMs: c.params.ttlMs,
	})
	if p != nil {
		return p
	}
	c.sendValue(e.Values)
	return nil
}
