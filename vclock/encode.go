package vclock

import (
	"sync"

	"github.com/vmihailenco/msgpack/v5"
)

// The encoding is msgpack:
//
//	record  = [clock, [version...]]
//	clock   = [[actor, counter, epoch]...]
//	version = [actor, counter, kind, written, expires, content type, value]
const (
	recordFields  = 2
	entryFields   = 3
	versionFields = 7
)

// Append appends r's encoding to b.
func (r Record) Append(b []byte) []byte {
	w := newWriter(b)
	w.array(recordFields)
	w.clock(r.Clock)
	w.array(len(r.Versions))
	for _, v := range r.Versions {
		w.array(versionFields)
		w.uint(uint64(v.Dot.Actor), v.Dot.Counter, uint64(v.Kind), uint64(v.Written), uint64(v.Expires))
		_ = w.enc.EncodeString(v.ContentType)
		_ = w.enc.EncodeBytesLen(len(v.Value))
		w.buf = append(w.buf, v.Value...)
	}
	return w.finish()
}

// MaxEncodedSize is an upper bound on what Append adds.
func (r Record) MaxEncodedSize() int {
	const header, integer = 5, 9
	n := 1 + 2*header + len(r.Clock)*(1+entryFields*integer)
	for _, v := range r.Versions {
		n += 1 + 5*integer + 2*header + len(v.ContentType) + len(v.Value)
	}
	return n
}

// Append appends c's encoding to b.
func (c Clock) Append(b []byte) []byte {
	w := newWriter(b)
	w.clock(c)
	return w.finish()
}

// A writer is a msgpack encoder over a slice. Its writes cannot fail, so the
// encoder's errors are not looked at.
type writer struct {
	enc *msgpack.Encoder
	buf []byte
}

var writers = sync.Pool{New: func() any {
	w := new(writer)
	w.enc = msgpack.NewEncoder(w)
	return w
}}

func newWriter(b []byte) *writer {
	w := writers.Get().(*writer)
	w.buf = b
	return w
}

func (w *writer) finish() []byte {
	b := w.buf
	w.buf = nil
	writers.Put(w)
	return b
}

func (w *writer) Write(p []byte) (int, error) {
	w.buf = append(w.buf, p...)
	return len(p), nil
}

func (w *writer) WriteByte(c byte) error {
	w.buf = append(w.buf, c)
	return nil
}

func (w *writer) array(n int) { _ = w.enc.EncodeArrayLen(n) }

func (w *writer) uint(values ...uint64) {
	for _, n := range values {
		_ = w.enc.EncodeUint(n)
	}
}

func (w *writer) clock(c Clock) {
	w.array(len(c))
	for _, e := range c {
		w.array(entryFields)
		w.uint(uint64(e.Actor), e.Counter, uint64(e.Epoch))
	}
}
