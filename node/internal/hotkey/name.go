package hotkey

import (
	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
)

// A name is a key as a request spells it.
type name struct{ bucket, key []byte }

func (n name) id() uint64 { return xxh3.HashSeed(n.key, xxh3.Hash(n.bucket)) }

// The fields with which every request for one key begins.
const bucketField, keyField protowire.Number = 1, 2

var defaultBucket = []byte(wire.DefaultBucket)

// nameOf reads no further than the key, since it runs for requests that are about
// to be refused. A request with its fields in another order is not counted.
func nameOf(r *link.Request) (n name, ok bool) {
	if r.Method == wire.MethodScan {
		return n, false
	}
	bucket, rest := field(r.Body, bucketField)
	if n.bucket = bucket; len(bucket) == 0 {
		n.bucket = defaultBucket
	}
	n.key, _ = field(rest, keyField)
	return n, len(n.key) > 0 && max(len(n.key), len(n.bucket)) <= wire.MaxKeyBytes
}

// field returns the content of the given field if b begins with it, and what follows.
func field(b []byte, number protowire.Number) (content, rest []byte) {
	if len(b) > 0 && uint64(b[0]) == protowire.EncodeTag(number, protowire.BytesType) {
		if content, size := protowire.ConsumeBytes(b[1:]); size > 0 {
			return content, b[1+size:]
		}
	}
	return nil, b
}
