package vclock

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
)

// ErrMalformed is the class of every decoding error.
var ErrMalformed = errors.New("malformed record")

// Decode reads what Record.Append wrote, and checks the package's invariants.
// The values of the result point into b.
func Decode(b []byte) (Record, error) {
	r := newReader(b)
	r.tuple(recordFields)
	rec := Record{Clock: r.clock()}
	if n := r.array(versionFields); n > 0 {
		rec.Versions = make([]Version, n)
	}
	for i := 0; i < len(rec.Versions) && r.err == nil; i++ {
		v := r.version()
		r.require(v.Dot.Counter > 0 && rec.Clock.Covers(v.Dot), "a version is outside the clock")
		r.require(i == 0 || rec.Versions[i-1].Dot.Compare(v.Dot) < 0, "versions are out of order")
		rec.Versions[i] = v
	}
	if err := r.finish(); err != nil {
		return Record{}, err
	}
	return rec, nil
}

// DecodeClock reads what Clock.Append wrote.
func DecodeClock(b []byte) (Clock, error) {
	r := newReader(b)
	c := r.clock()
	if err := r.finish(); err != nil {
		return nil, err
	}
	return c, nil
}

// A reader is a msgpack decoder that checks every length against the bytes
// left before it allocates, which the library's own decoders do not. After an
// error it returns zeros, and finish reports the first.
type reader struct {
	dec *msgpack.Decoder
	src bytes.Reader // an io.ByteScanner, so dec reads no further than it must
	all []byte
	err error
}

var readers = sync.Pool{New: func() any {
	r := new(reader)
	r.dec = msgpack.NewDecoder(&r.src)
	return r
}}

func newReader(b []byte) *reader {
	r := readers.Get().(*reader)
	r.all, r.err = b, nil
	r.src.Reset(b)
	return r
}

func (r *reader) finish() error {
	r.require(r.src.Len() == 0, "bytes are left over")
	err := r.err
	r.all = nil
	r.src.Reset(nil)
	readers.Put(r)
	return err
}

func (r *reader) check(err error) {
	if err != nil {
		r.require(false, err.Error())
	}
}

func (r *reader) require(ok bool, problem string) {
	if !ok && r.err == nil {
		r.err = fmt.Errorf("%w: %s", ErrMalformed, problem)
	}
}

// length accepts a count of n items that take at least size bytes each.
func (r *reader) length(n int, err error, size int) int {
	r.check(err)
	r.require(n >= 0 && n <= r.src.Len()/size, "a length runs past the end")
	if r.err != nil {
		return 0
	}
	return n
}

// array reads the length of an array of tuples with the given number of fields.
func (r *reader) array(fields int) int {
	n, err := r.dec.DecodeArrayLen()
	return r.length(n, err, 1+fields)
}

func (r *reader) tuple(fields int) {
	n, err := r.dec.DecodeArrayLen()
	r.check(err)
	r.require(n == fields, "wrong number of fields")
}

func (r *reader) uint(limit uint64) uint64 {
	n, err := r.dec.DecodeUint64()
	r.check(err)
	r.require(n <= limit, "a number is out of range")
	return n
}

func (r *reader) bytes() []byte {
	n, err := r.dec.DecodeBytesLen()
	n = r.length(n, err, 1)
	rest := r.all[len(r.all)-r.src.Len():]
	r.src.Reset(rest[n:])
	return rest[:n:n]
}

func (r *reader) clock() Clock {
	n := r.array(entryFields)
	if n == 0 {
		return nil
	}
	c := make(Clock, n)
	for i := 0; i < n && r.err == nil; i++ {
		r.tuple(entryFields)
		c[i] = Entry{Actor(r.uint(math.MaxUint64)), r.uint(math.MaxUint64), Epoch(r.uint(math.MaxInt64))}
		r.require(i == 0 || c[i-1].Actor < c[i].Actor, "clock entries are out of order")
	}
	return c
}

func (r *reader) version() Version {
	r.tuple(versionFields)
	return Version{
		Dot:         Dot{Actor(r.uint(math.MaxUint64)), r.uint(math.MaxUint64)},
		Kind:        Kind(r.uint(math.MaxUint8)),
		Written:     Time(r.uint(math.MaxUint64)),
		Expires:     Time(r.uint(math.MaxUint64)),
		ContentType: string(r.bytes()),
		Value:       r.bytes(),
	}
}
