package trust

import (
	"crypto/x509"
	"errors"
	"slices"
)

// Keys are the content of a key file: the key in use and, during a rotation,
// one more that is accepted. They never change once made.
type Keys struct {
	current        *key
	next, previous *key // at most one is set
	// endorsements are what removed keys left behind, oldest first: each one's
	// signature on the authority that followed it. They let a token that pins a
	// removed key's authority go on recognising the cluster, and grant nothing.
	endorsements []*x509.Certificate
}

// maxEndorsements bounds the chain that a node presents.
const maxEndorsements = 16

// NewKeys returns the keys of a new cluster.
func NewKeys() *Keys { return &Keys{current: newKey()} }

// all returns the accepted keys, starting with the one in use.
func (k *Keys) all() []*key {
	return slices.DeleteFunc([]*key{k.current, k.next, k.previous}, func(k *key) bool { return k == nil })
}

func each[T any](k *Keys, of func(*key) T) (out []T) {
	for _, key := range k.all() {
		out = append(out, of(key))
	}
	return out
}

// IDs names the accepted keys, starting with the one in use.
func (k *Keys) IDs() []string { return each(k, func(k *key) string { return k.pin().id() }) }

// Gossip returns the AES-256 keys of gossip, starting with the one in use.
func (k *Keys) Gossip() [][]byte { return each(k, func(k *key) []byte { return k.derive("gossip") }) }

// Sessions returns the key that signs the sessions of browsers.
func (k *Keys) Sessions() []byte { return k.current.derive("sessions") }

// Add is the first step of a rotation: it returns k with a new key that is
// accepted, and not yet used. Nodes that are one step apart understand each other.
func (k *Keys) Add() (*Keys, error) {
	switch {
	case k.next != nil:
		return nil, errors.New(`a new key has been added already; the next step is "use"`)
	case k.previous != nil:
		return nil, errors.New(`the last rotation is not finished; the next step is "remove"`)
	}
	return &Keys{current: k.current, next: newKey(), endorsements: k.endorsements}, nil
}

// Use is the second step: the added key is used, and the old one still accepted.
func (k *Keys) Use() (*Keys, error) {
	switch {
	case k.previous != nil:
		return nil, errors.New(`the new key is in use already; the next step is "remove"`)
	case k.next == nil:
		return nil, errors.New(`there is no new key to use; the first step is "add"`)
	}
	return &Keys{current: k.next, previous: k.current, endorsements: k.endorsements}, nil
}

// Remove is the last step: the old key opens nothing any more.
func (k *Keys) Remove() (*Keys, error) {
	switch {
	case k.next != nil:
		return nil, errors.New(`the new key is not in use yet; the next step is "use"`)
	case k.previous == nil:
		return nil, errors.New(`there is no old key to remove; the first step is "add"`)
	}
	kept := k.endorsements[max(len(k.endorsements)-maxEndorsements+1, 0):]
	return &Keys{current: k.current, endorsements: append(slices.Clone(kept), k.previous.endorse(k.current))}, nil
}
