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

const (
	contextFormat = 1
	macSize       = 12
)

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
// every live version that c covers.
func (s *Signer) Context(bucket uint32, key string, c Clock) string {
	body := c.Append(append(make([]byte, 0, 64), contextFormat))
	return base64.RawURLEncoding.EncodeToString(append(body, s.mac(bucket, key, body)...))
}

// Clock returns the clock in a context that Context made for the same key.
func (s *Signer) Clock(bucket uint32, key, context string) (Clock, error) {
	b, err := base64.RawURLEncoding.DecodeString(context)
	if err != nil || len(b) <= macSize || b[0] != contextFormat {
		return nil, ErrContext
	}
	body, mac := b[:len(b)-macSize], b[len(b)-macSize:]
	if !hmac.Equal(mac, s.mac(bucket, key, body)) {
		return nil, ErrContext
	}
	return DecodeClock(body[1:])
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
