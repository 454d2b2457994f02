package node

import (
	"context"
	"iter"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/store"
)

// The methods in this file look at one node directly. They use no network, and
// repair nothing.

func (n *Node) asMember() (*member, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.member == nil {
		return nil, wire.Blank()
	}
	return n.member, nil
}

// Status returns the node's report on itself.
func (n *Node) Status() (*wire.MemberStatus, error) {
	m, err := n.asMember()
	if err != nil {
		return nil, err
	}
	return m.OwnStatus(context.Background(), nil)
}

// Owners returns the names of a key's owners, in the order that clients try them.
func (n *Node) Owners(bucket, key string) ([]string, error) {
	m, err := n.asMember()
	if err != nil {
		return nil, err
	}
	_, ids, err := m.Locate(bucket, key)
	var names []string
	for _, id := range ids {
		owner, _ := m.Roster.Config().Member(id)
		names = append(names, owner.Name)
	}
	return names, err
}

// Record returns the node's own record of a key, without its hints.
func (n *Node) Record(bucket, key string) (store.Item, error) {
	m, err := n.asMember()
	if err != nil {
		return store.Item{}, err
	}
	k, _, err := m.Locate(bucket, key)
	if err != nil {
		return store.Item{}, err
	}
	item, _, err := m.Replica.Get(k)
	return item, err
}

// Records yields the node's own records of a bucket in key order, tombstones
// included.
func (n *Node) Records(bucket string) iter.Seq2[store.Item, error] {
	return func(yield func(store.Item, error) bool) {
		m, err := n.asMember()
		if err != nil {
			yield(store.Item{}, err)
		} else if b, f := m.Roster.Config().Bucket(bucket); f != nil {
			yield(store.Item{}, f)
		} else {
			m.Store.Scan(store.Records, b.ID, "", "")(yield)
		}
	}
}

// An Outline is the names in one version of a cluster's config.
type Outline struct {
	Version uint64
	// Members has those that are joining or leaving, and not those that are lost.
	Members []string
	Buckets []string
}

// Outline returns the names in the node's config.
func (n *Node) Outline() (Outline, error) {
	m, err := n.asMember()
	if err != nil {
		return Outline{}, err
	}
	config := m.Roster.Config()
	o := Outline{Version: config.Version}
	for _, member := range config.Members {
		if config.Serves(member.ID) {
			o.Members = append(o.Members, member.Name)
		}
	}
	for _, b := range config.Buckets {
		o.Buckets = append(o.Buckets, b.Name)
	}
	return o, nil
}
