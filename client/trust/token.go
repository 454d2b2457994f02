package trust

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

const tokenSecretBytes = 18

// A Token is a client's credential: a random secret, and the public key of the
// authority by which the client knows the cluster. What it allows is in the
// cluster's config, under its hash.
type Token struct {
	text *string // behind a pointer, as in key
	pin  pin
}

// NewToken returns a token that pins the authority in use.
func (k *Keys) NewToken() Token {
	b, p := make([]byte, tokenSecretBytes), k.current.pin()
	rand.Read(b)
	return Token{new(tokenForm.encode(append(b, p[:]...))), p}
}

// ParseToken reads what Reveal returned. Space around it is ignored.
func ParseToken(text string) (Token, error) {
	if text = strings.TrimSpace(text); keyForm.marks(text) {
		return Token{}, errors.New(`the cluster's key was given in place of a token; make one with "shoal token create"`)
	}
	b, err := tokenForm.decode(text)
	if err == nil && pin(b[tokenSecretBytes:]).public() == nil {
		err = errDamaged
	}
	if err != nil {
		return Token{}, fmt.Errorf("the token is malformed: %w", err)
	}
	return Token{new(tokenForm.encode(b)), pin(b[tokenSecretBytes:])}, nil
}

// Reveal returns the token as clients present it.
func (t Token) Reveal() string { return *t.text }

// Hash is what the cluster stores. The secret is random, so a fast hash will do.
func (t Token) Hash() string {
	sum := sha256.Sum256([]byte(*t.text))
	return hex.EncodeToString(sum[:])
}

// KeyID names the key whose authority t pins.
func (t Token) KeyID() string { return t.pin.id() }
