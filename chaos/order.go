package chaos

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

// An order is what an operator asks of a cluster.
type order struct {
	give func(context.Context, *client.Client) (*wire.Removal, error)
	// moot reports whether there is no more need of it, as when it was taken and
	// the reply was lost.
	moot func() bool
	// only, if set, is the one node to ask.
	only *int
}

func (c *Cluster) removal(force bool, nodes ...int) order {
	var names []string
	for _, i := range nodes {
		names = append(names, c.Name(i))
	}
	return order{
		give: func(ctx context.Context, operator *client.Client) (*wire.Removal, error) {
			return operator.Remove(ctx, force, names...)
		},
		moot: func() bool { return len(c.Others(nodes...)) == len(c.Members()) },
	}
}

func (c *Cluster) replacement(force bool, i int) order {
	return order{
		give: func(ctx context.Context, operator *client.Client) (*wire.Removal, error) {
			return operator.Replace(ctx, force, c.Name(i))
		},
		moot: func() bool { return c.admitted(i) },
	}
}

func (c *Cluster) mustOrder(what string, o order) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), c.tempo.patience)
	defer cancel()
	if err := c.insist(ctx, o); err != nil {
		c.t.Fatalf("chaos: cannot %s: %v", what, err)
	}
}

// insist gives an order to each running member in turn, until one takes it.
func (c *Cluster) insist(ctx context.Context, o order) error {
	const longestPause = time.Second
	err := errors.New("no member is running")
	for turn, pause := 0, 20*time.Millisecond; !o.moot(); turn, pause = turn+1, min(2*pause, longestPause) {
		nodes, _ := c.active()
		if nodes = slices.DeleteFunc(nodes, func(i int) bool { return o.only != nil && i != *o.only }); len(nodes) > 0 {
			if refusal := c.ask(ctx, nodes[turn%len(nodes)], o); refusal == nil {
				break
			} else if ctx.Err() == nil {
				err = refusal
			}
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
	return nil
}

// ask gives an order to node i, and to no other.
func (c *Cluster) ask(ctx context.Context, i int, o order) error {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	m := c.machine(i)
	operator, err := c.dial(i, client.Dialer(func(ctx context.Context, addr string) (net.Conn, error) {
		if addr != m.addr() {
			return nil, errors.New("only " + m.name + " is to be asked")
		}
		return m.clientHost.Dial(ctx, addr)
	}))
	if err != nil {
		return err
	}
	defer operator.Close()
	_, err = o.give(ctx, operator)
	return err
}
