package link

import (
	"context"
	"strconv"

	"google.golang.org/grpc/metadata"

	"github.com/shoal/shoal/client/wire"
)

// Protocol is the version of the framing, and of the methods.
const Protocol = 1

// A Hello names the two ends of a link. Whatever answers at a member's old
// address is not that member, so the receiver checks it.
type Hello struct {
	Cluster    string
	Generation string // between members only
	From       string // a member's id; empty for a client
	To         string
}

// Attach returns ctx with h as its outgoing metadata.
func (h Hello) Attach(ctx context.Context) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "shoal-protocol", strconv.Itoa(Protocol),
		"shoal-cluster", h.Cluster, "shoal-generation", h.Generation, "shoal-from", h.From, "shoal-to", h.To)
}

// Greet reads the Hello of an incoming call, and checks that it is meant for
// the given member of the given cluster.
func Greet(ctx context.Context, cluster, self string) (Hello, error) {
	get := func(key string) string {
		if v := metadata.ValueFromIncomingContext(ctx, key); len(v) > 0 {
			return v[0]
		}
		return ""
	}
	h := Hello{get("shoal-cluster"), get("shoal-generation"), get("shoal-from"), get("shoal-to")}
	switch theirs := get("shoal-protocol"); {
	case theirs != strconv.Itoa(Protocol):
		return h, wire.Fail(wire.Code_INVALID, "the link asks for protocol %q, and this node speaks %d", theirs, Protocol)
	case h.Cluster != cluster:
		return h, wire.Fail(wire.Code_INVALID, "the node at this address belongs to cluster %s, not to %q", cluster, h.Cluster)
	case h.To != self:
		return h, wire.Fail(wire.Code_INVALID, "the node at this address is member %s, not %q", self, h.To)
	}
	return h, nil
}
