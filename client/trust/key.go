package trust

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
)

const keyBytes = 32

// A key is a cluster's root credential. It is used only through derive, with
// one label for each use. The labels are part of the format of the key file.
type key struct {
	// Behind a pointer, which fmt prints as an address in whatever holds the key.
	secret *string
}

func newKey() *key {
	b := make([]byte, keyBytes)
	rand.Read(b)
	return &key{new(string(b))}
}

func (k *key) text() string { return keyForm.encode([]byte(*k.secret)) }

func (k *key) derive(label string) []byte {
	b, _ := hkdf.Key(sha256.New, []byte(*k.secret), nil, "shoal v1 "+label, 32) // fails only for longer output
	return b
}

// signer returns the private key of k's authority.
func (k *key) signer() *ecdsa.PrivateKey {
	for try := 0; ; try++ { // one number in 2^32 is past the curve's order
		if private, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), k.derive("authority "+strconv.Itoa(try))); err == nil {
			return private
		}
	}
}

func (k *key) pin() pin { return pinOf(&k.signer().PublicKey) }

const pinBytes = 33

// A pin is the public key of an authority, as a compressed point.
type pin [pinBytes]byte

// pinOf returns the zero pin, which verifies nothing, for any but a P-256 key.
func pinOf(public any) (p pin) {
	if k, ok := public.(*ecdsa.PublicKey); ok && k.Curve == elliptic.P256() {
		if point, err := k.Bytes(); err == nil {
			p[0] = 2 | point[len(point)-1]&1
			copy(p[1:], point[1:])
		}
	}
	return p
}

// public returns nil if p is not on the curve.
func (p pin) public() *ecdsa.PublicKey {
	x, y := elliptic.UnmarshalCompressed(elliptic.P256(), p[:])
	if x == nil {
		return nil
	}
	point := make([]byte, 65)
	point[0] = 4
	x.FillBytes(point[1:33])
	y.FillBytes(point[33:])
	public, _ := ecdsa.ParseUncompressedPublicKey(elliptic.P256(), point) // it is on the curve
	return public
}

// id is what people call the key behind p. It is no secret.
func (p pin) id() string {
	sum := sha256.Sum256(p[:])
	return hex.EncodeToString(sum[:4])
}
