package client

import (
	"testing"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/ring"
)

func FuzzALayoutThatIsTakenRoutesToItsMembers(f *testing.F) {
	table, err := ring.Plan(nil, []ring.Member{{ID: 1, Weight: 1}}, 1)
	if err != nil {
		f.Fatal(err)
	}
	encoded, _ := table.MarshalBinary()
	seed := &wire.LayoutReply{Members: []*wire.LayoutReply_Member{{Id: 1}, {Id: 2}}, Buckets: []*wire.LayoutReply_Bucket{{Name: "b", N: 1}}, From: 1}
	f.Add(wire.Append(nil, seed, seed.SizeVT()), encoded)
	f.Fuzz(func(t *testing.T, body, table []byte) {
		reply := new(wire.LayoutReply)
		if wire.Decode(body, reply) != nil {
			return
		}
		reply.Tables = append(reply.Tables, table)
		l, err := new(Client).newLayout(reply, "", new(layout)) // no link dials before it is used
		if err != nil {
			return
		}
		if links := l.route(nil, request{bucket: "b", key: "k"}, true); len(links) != len(reply.Members) {
			t.Errorf("%d members gave %d links", len(reply.Members), len(links))
		}
	})
}
