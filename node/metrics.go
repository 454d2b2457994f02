package node

import (
	"context"

	"github.com/shoal/shoal/node/internal/metrics"
)

// report returns the node's figures for a scrape, or nil while it is blank.
func (n *Node) report() *metrics.Report {
	m, err := n.asMember()
	if err != nil {
		return nil
	}
	config := m.Roster.Config()
	status, _ := m.OwnStatus(context.Background(), nil) // it never fails
	r := &metrics.Report{MemberStatus: status, Members: len(config.Members), Changing: config.Joint()}
	r.NoCredential, r.BadCredential = n.security.guard.Refused()
	for i := range config.Buckets {
		b := &config.Buckets[i]
		out := metrics.Bucket{Name: b.Name, Quota: b.MaxBytes, Used: m.Quotas.Used(config, b)}
		for _, held := range status.Holdings {
			if held.BucketId == b.ID {
				out.Keys, out.Bytes = held.Keys, held.Bytes
			}
		}
		r.Buckets = append(r.Buckets, out)
	}
	return r
}
