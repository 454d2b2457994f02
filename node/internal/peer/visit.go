package peer

import (
	"context"
	"encoding/json"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
	"github.com/shoal/shoal/node/internal/cluster"
)

// An Identity is what a node says of itself.
type Identity struct {
	Member cluster.Member
	Config *cluster.Config // nil while it is blank
}

// Encode returns i as it is sent.
func (i Identity) Encode() *peerwire.Identity {
	member, _ := json.Marshal(i.Member) // every field has an encoding
	out := &peerwire.Identity{MemberJson: member}
	if i.Config != nil {
		out.Config = &peerwire.Config{Json: i.Config.Encode()}
	}
	return out
}

// ParseIdentity undoes Encode.
func ParseIdentity(q *peerwire.Identity) (i Identity, f *wire.Failure) {
	err := json.Unmarshal(q.MemberJson, &i.Member)
	if err == nil && q.Config != nil {
		i.Config, err = cluster.Parse(q.Config.Json)
	}
	if err != nil {
		return i, wire.Fail(wire.Code_INVALID, "%v", err)
	}
	return i, nil
}

// A Visitor calls nodes by address, on a connection of its own each time. It is
// for nodes to which there is no link.
type Visitor struct{ Dial link.Dialer }

func (v Visitor) visit(addr string, call func(peerwire.PeerClient) (*peerwire.Identity, error)) (Identity, *wire.Failure) {
	conn, err := link.NewConn(v.Dial, addr)
	if err != nil {
		return Identity{}, wire.Fail(wire.Code_INVALID, "%v", err)
	}
	defer conn.Close()
	reply, err := call(peerwire.NewPeerClient(conn))
	if err != nil {
		return Identity{}, conn.Explain(err)
	}
	return ParseIdentity(reply)
}

// Identify asks who is at addr.
func (v Visitor) Identify(ctx context.Context, addr string) (Identity, *wire.Failure) {
	return v.visit(addr, func(c peerwire.PeerClient) (*peerwire.Identity, error) { return c.Identify(ctx, new(peerwire.Empty)) })
}

// Install offers the node at addr a config, and says where some members now are.
func (v Visitor) Install(ctx context.Context, addr string, config *cluster.Config, seen ...cluster.Member) (Identity, *wire.Failure) {
	q := &peerwire.Introduction{ConfigJson: config.Encode()}
	for _, m := range seen {
		q.MembersJson = append(q.MembersJson, Identity{Member: m}.Encode().MemberJson)
	}
	return v.visit(addr, func(c peerwire.PeerClient) (*peerwire.Identity, error) { return c.Install(ctx, q) })
}

// Join asks the member at addr to have the blank node self admitted.
func (v Visitor) Join(ctx context.Context, addr string, self cluster.Member) (Identity, *wire.Failure) {
	return v.visit(addr, func(c peerwire.PeerClient) (*peerwire.Identity, error) {
		return c.Join(ctx, Identity{Member: self}.Encode())
	})
}
