package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/cluster"
	"github.com/shoal/shoal/node/internal/peer"
	"github.com/shoal/shoal/node/internal/work"
	"github.com/shoal/shoal/ring"
)

// DefaultN is the number of replicas of a new cluster's default bucket.
const DefaultN = 3

// InitOptions configures Init.
type InitOptions struct {
	// N is the default bucket's number of replicas, from 1 to 7. Zero means
	// DefaultN, or whatever the cluster already has.
	N int
	// KeyFile is the nodes' key file, if they have one.
	KeyFile string
	// Network replaces the real network.
	Network Network
}

// A Cluster is what Init formed or found.
type Cluster struct {
	ID      string
	N       int
	Members []string // their names
	// Created is false if the nodes already were this cluster.
	Created bool
}

// A founder is a node named to Init.
type founder struct {
	addr   string
	member cluster.Member
	config *cluster.Config // nil while blank
}

// Init forms a cluster from the blank nodes at addrs, and waits for them to
// listen for as long as ctx allows. It is safe to repeat, also after it was
// interrupted: it never moves a node to another cluster.
func Init(ctx context.Context, addrs []string, o InitOptions) (Cluster, error) {
	if o.N < 0 || o.N > ring.MaxN {
		return Cluster{}, fmt.Errorf("%w: N must be from 1 to %d, not %d", ErrConfig, ring.MaxN, o.N)
	}
	if o.Network == nil {
		o.Network = realNetwork{}
	}
	_, dial, err := dialAsNode(o.KeyFile, o.Network)
	if err != nil {
		return Cluster{}, err
	}
	visitor := peer.Visitor{Dial: dial}
	founders, err := identifyAll(ctx, visitor, addrs)
	if err != nil {
		return Cluster{}, err
	}
	config, err := configFor(founders, o.N)
	if err != nil {
		return Cluster{}, err
	}
	created := false
	var seen []cluster.Member // so that members that have all moved find each other
	for _, f := range founders {
		seen = append(seen, f.member)
	}
	for i, f := range founders {
		created = created || f.config == nil
		err := f.call(ctx, func() (peer.Identity, *wire.Failure) { return visitor.Install(ctx, f.addr, config, seen...) })
		if err != nil {
			return Cluster{}, err
		}
		// Every Init goes in the same order, so of two at once, the one that
		// reaches the first node second takes on the other's config.
		if f.config.Cluster != config.Cluster {
			if config, err = configFor(founders, o.N); err != nil {
				return Cluster{}, err
			}
			created = i < len(founders)-1
		}
	}
	out := Cluster{ID: config.Cluster, N: config.Buckets[0].N, Created: created}
	for _, m := range config.Members {
		out.Members = append(out.Members, m.Name)
	}
	return out, nil
}

// identifyAll returns the nodes at addrs in order of id.
func identifyAll(ctx context.Context, visitor peer.Visitor, addrs []string) (founders []*founder, err error) {
	if len(addrs) == 0 {
		return nil, fmt.Errorf("%w: no address given", ErrConfig)
	}
	for _, addr := range addrs {
		if _, _, err := split(addr); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrConfig, err)
		}
	}
	for _, addr := range addrs {
		f := &founder{addr: addr}
		err := f.call(ctx, func() (peer.Identity, *wire.Failure) { return visitor.Identify(ctx, addr) })
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(founders, func(o *founder) bool { return o.member.ID == f.member.ID }); i >= 0 {
			return nil, fmt.Errorf("%w: %s and %s are the same node, or copies of one data directory", ErrConfig, founders[i].addr, addr)
		}
		if i := slices.IndexFunc(founders, func(o *founder) bool { return o.member.Addr == f.member.Addr }); i >= 0 {
			return nil, fmt.Errorf("%w: %s and %s both advertise %s; give each its own --advertise", ErrConfig, founders[i], f, f.member.Addr)
		}
		founders = append(founders, f)
	}
	slices.SortFunc(founders, func(a, b *founder) int { return cmp.Compare(a.member.ID, b.member.ID) })
	return founders, nil
}

// configFor returns the config that some of the founders already have, if it is
// the one asked for, or else a new one.
func configFor(founders []*founder, n int) (*cluster.Config, error) {
	var members []cluster.Member
	var first *founder
	for _, f := range founders {
		members = append(members, f.member)
		if f.config == nil {
			continue
		}
		if first = cmp.Or(first, f); f.config.Cluster != first.config.Cluster {
			return nil, fmt.Errorf("%s belongs to cluster %s, and %s to another cluster, %s", first, first.config.Cluster, f, f.config.Cluster)
		} else if f.config.Version > first.config.Version {
			first = f
		}
	}
	if first == nil {
		return cluster.New(members, cmp.Or(n, DefaultN))
	}
	config := first.config
	for _, f := range founders {
		if _, ok := config.Member(f.member.ID); !ok {
			return nil, fmt.Errorf("%s already belongs to cluster %s, of which %s is not a member; start that one with --join", first, config.Cluster, f)
		}
	}
	if config.Version == 1 && len(config.Members) != len(founders) {
		return nil, fmt.Errorf("%s already belongs to cluster %s, which has %d members, not %d", first, config.Cluster, len(config.Members), len(founders))
	}
	if has := config.Buckets[0].N; n != 0 && n != has {
		return nil, fmt.Errorf("the nodes already form cluster %s with N=%d, which cannot be changed to %d", config.Cluster, has, n)
	}
	return config, nil
}

func (f *founder) String() string { return fmt.Sprintf("the node %s at %s", f.member.Name, f.addr) }

// call makes one call, trying again while the node cannot be reached, and takes
// in the identity that it returns.
func (f *founder) call(ctx context.Context, call func() (peer.Identity, *wire.Failure)) error {
	var failure *wire.Failure
	for {
		identity, latest := call()
		if latest == nil {
			f.member, f.config = identity.Member, identity.Config
			return nil
		}
		if failure == nil || ctx.Err() == nil {
			failure = latest
		}
		if failure.Code == wire.Code_DENIED {
			return fmt.Errorf("%s: %w: %w", f.addr, client.ErrDenied, failure)
		}
		if failure.Code != wire.Code_UNREACHABLE {
			return fmt.Errorf("%s: %w", f.addr, failure)
		}
		if err := work.Sleep(ctx, 20*time.Millisecond); err != nil {
			return fmt.Errorf("no node answers at %s: %w (%w)", f.addr, failure, err)
		}
	}
}
