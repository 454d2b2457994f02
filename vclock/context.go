package vclock

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash"
	"sync"
)

// ErrContext reports a context that this cluster did not hand out for this key.
var ErrContext = errors.New("the version was not issued for this key, bucket and cluster; pass back one that a read of the key returned")

// A context starts with one of these. The second is followed by a count.
const (
	contextOfOneValue = 1
	contextWithCount  = 2
)

const macSize = 12

// A Signer turns clocks into contexts and back. A context is the clock that a
// caller has seen, as opaque text. It carries a MAC, because a clock from
// anywhere else would replace versions that its bearer never read.
type Signer struct{ macs sync.Pool }

// NewSigner returns a signer for the cluster that has the given secret.
func NewSigner(secret []byte) *Signer {
	secret = bytes.Clone(secret) // the pool reads it again whenever it runs empty
	return &Signer{macs: sync.Pool{New: func() any { return hmac.New(sha256.New, secret) }}}
}

// Context returns the context for c. It may only be handed out together with
// every live version that c covers. values is how many of those read as values:
// the clock alone cannot tell later whether one has since expired or been purged.
func (s *Signer) Context(bucket uint32, key string, c Clock, values int) string {
	body := append(make([]byte, 0, 64), contextOfOneValue)
	if values != 1 {
		body = binary.AppendUvarint(append(body[:0], contextWithCount), uint64(values))
	}
	body = c.Append(body)
	return base64.RawURLEncoding.EncodeToString(append(body, s.mac(bucket, key, body)...))
}

// Clock returns what Context was given, if it made the context for the same key.
func (s *Signer) Clock(bucket uint32, key, context string) (c Clock, values int, err error) {
	b, err := base64.RawURLEncoding.DecodeString(context)
	if err != nil || len(b) <= macSize || b[0] != contextOfOneValue && b[0] != contextWithCount {
		return nil, 0, ErrContext
	}
	body, mac := b[:len(b)-macSize], b[len(b)-macSize:]
	if !hmac.Equal(mac, s.mac(bucket, key, body)) {
		return nil, 0, ErrContext
	}
	count, size := uint64(1), 0
	if body[0] == contextWithCount {
		if count, size = binary.Uvarint(body[1:]); size <= 0 {
			return nil, 0, ErrContext
		}
	}
	c, err = DecodeClock(body[1+size:])
	return c, int(count), err
}

func (s *Signer) mac(bucket uint32, key string, body []byte) []byte {
	h := s.macs.Get().(hash.Hash)
	defer s.macs.Put(h)
	b := binary.BigEndian.AppendUint32(make([]byte, 0, sha256.Size+len(key)), bucket)
	b = append(binary.AppendUvarint(b, uint64(len(key))), key...)
	h.Reset()
	h.Write(b)
	h.Write(body)
	return h.Sum(b[:0])[:macSize]
}
