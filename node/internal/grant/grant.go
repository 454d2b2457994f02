package grant

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/shoal/shoal/client/wire"
)

// MaxBuckets limits the buckets that one grant names.
const MaxBuckets = 64

// A Grant is all that the cluster keeps of a token.
type Grant struct {
	Name  string `json:"name"`
	Hash  string `json:"hash"`
	KeyID string `json:"key_id"` // of the authority that the token pins

	Rights  Rights   `json:"rights"`
	Buckets []string `json:"buckets,omitempty"` // none means all
	Prefix  []byte   `json:"prefix,omitempty"`
	// Rate is in requests a second on each member. Zero means any number.
	Rate uint32 `json:"rate,omitempty"`

	// These are in milliseconds since 1970. An expiry of zero means never.
	CreatedMs int64 `json:"created_ms"`
	ExpiresMs int64 `json:"expires_ms,omitempty"`
}

// Check refuses a scope that would not do what it seems to say.
func (g *Grant) Check() error {
	switch {
	case g.Rights == 0:
		return errors.New("a token needs at least one right")
	case len(g.Buckets) > MaxBuckets:
		return fmt.Errorf("a token names at most %d buckets, not %d", MaxBuckets, len(g.Buckets))
	case slices.Contains(g.Buckets, ""):
		return errors.New("a bucket's name is empty")
	case len(g.Prefix) > wire.MaxKeyBytes:
		return fmt.Errorf("the prefix has %d bytes; the limit is %d", len(g.Prefix), wire.MaxKeyBytes)
	case g.Rights&Admin != 0 && len(g.Prefix) > 0:
		return errors.New("the right admin covers whole buckets, so it cannot have a prefix")
	case g.Rights&Status != 0 && g.Confined():
		return errors.New("the right status covers the whole cluster, so it cannot have a bucket or a prefix")
	}
	return nil
}

// Confined reports whether some keys are out of g's reach.
func (g *Grant) Confined() bool { return len(g.Buckets) > 0 || len(g.Prefix) > 0 }

// Expired reports whether g has ended at the given time.
func (g *Grant) Expired(nowMs int64) bool { return g.ExpiresMs != 0 && nowMs >= g.ExpiresMs }

// Sees reports whether g may know of a bucket.
func (g *Grant) Sees(bucket string) bool {
	return len(g.Buckets) == 0 || slices.Contains(g.Buckets, bucket)
}

// A Need is what a request takes.
type Need struct {
	rights Rights
	anyone bool
	bucket string // empty for the whole cluster
	prefix []byte
}

// Anyone is the need of a request that every valid token may make.
func Anyone() Need { return Need{anyone: true} }

// Seeing is the need of a request that any token for the bucket may make.
func Seeing(bucket string) Need {
	return Need{anyone: true, bucket: cmp.Or(bucket, wire.DefaultBucket)}
}

// OnCluster needs rights that are confined to no bucket and no prefix.
func OnCluster(r Rights) Need { return Need{rights: r} }

// OnKeys needs rights to every key of a bucket that starts with prefix. That
// is also what one key needs, since a scope that has it has all that extend it.
// An empty bucket is the default one, as in requests.
func OnKeys(r Rights, bucket string, prefix []byte) Need {
	return Need{rights: r, bucket: cmp.Or(bucket, wire.DefaultBucket), prefix: prefix}
}

// Refusal returns nil if g allows n, and else says what it lacks.
func (g *Grant) Refusal(n Need) *wire.Failure {
	lacking := n.rights &^ g.Rights
	switch {
	case n.anyone && (n.bucket == "" || g.Sees(n.bucket)):
		return nil
	case n.rights == 0 && !n.anyone:
		return wire.Fail(wire.Code_DENIED, "no token may make this call")
	case lacking != 0 && g.Rights&Admin == 0:
		return wire.Fail(wire.Code_DENIED, "the token %q allows %v, and this needs %v", g.Name, g.Rights, n.rights)
	case !g.Sees(n.bucket):
		return wire.Fail(wire.Code_DENIED, "the token %q is only for bucket %s", g.Name, strings.Join(g.Buckets, ", "))
	case !bytes.HasPrefix(n.prefix, g.Prefix):
		return wire.Fail(wire.Code_DENIED, "the token %q is only for keys that start with %.80q", g.Name, g.Prefix)
	}
	return nil
}

// Describe returns g for a listing, without its hash.
func (g *Grant) Describe(nowMs int64) *wire.Token {
	return &wire.Token{
		Name: g.Name, Rights: g.Rights.Names(), Buckets: g.Buckets, Prefix: g.Prefix, Rate: g.Rate,
		CreatedMs: g.CreatedMs, ExpiresMs: g.ExpiresMs, Expired: g.Expired(nowMs), KeyId: g.KeyID,
	}
}
