package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/trust"
	"github.com/shoal/shoal/cmd/internal/load"
	"github.com/shoal/shoal/cmd/internal/load/shoalstore"
	"github.com/shoal/shoal/cmd/internal/procs"
)

const (
	shoalName   = "shoal"
	shoalModule = "github.com/shoal/shoal"
)

func shoalSystem() system {
	return system{
		Name:   shoalName,
		Setup:  "Shoal at its defaults (N=3, Quorum, synced), one client; built with its CPU profile, and run with GOGC=400 and at least 8 threads; 3 copies at any number of nodes",
		Writes: "synced on 2 of 3 owners; not linearizable",
		Reads:  "from 2 of 3 owners, so they see every acknowledged write; in " + readsAtOne + ", from one owner",
		start:  startShoal(connectShoal),
	}
}

// unhealedSystem shows what healing costs.
func unhealedSystem() system {
	s := shoalSystem()
	s.Name, s.Setup = "shoal-unhealed", "Shoal with no hints, exchanges or epochs"
	s.start = startShoal(connectShoal, "--repair-interval=off", "--hint-bytes=off")
	return s
}

func startShoal(open func(context.Context, *procs.Shoal) (session, error), serveFlags ...string) func(context.Context, site) (cluster, error) {
	return func(ctx context.Context, at site) (cluster, error) {
		s, err := procs.StartShoal(ctx, procs.ShoalConfig{Binary: at.shoal, Dir: at.dir, Nodes: at.nodes, ServeFlags: serveFlags})
		if err != nil {
			return cluster{}, err
		}
		return shoalCluster(s, "", open), nil
	}
}

// shoalCluster prepares the cluster as an operator, and leaves the load to open.
func shoalCluster(s *procs.Shoal, keyFile string, open func(context.Context, *procs.Shoal) (session, error)) cluster {
	connect := func(ctx context.Context) (session, error) {
		for i := range s.Nodes {
			operator, err := dialShoal(ctx, s, client.KeyFile(keyFile), client.Prefer(s.Nodes[i].Name()))
			if err != nil {
				return nil, err
			}
			operator.Close()
		}
		return open(ctx, s)
	}
	return cluster{
		nodes:   s.Nodes,
		connect: connect,
		fill: func(ctx context.Context, data *load.Dataset) error {
			operator, err := dialShoal(ctx, s, client.KeyFile(keyFile))
			if err != nil {
				return err
			}
			defer operator.Close()
			return operator.Bucket.PutMany(ctx, data.All(), client.All)
		},
		failover: func(ctx context.Context) (session, int, error) {
			opened, err := connect(ctx)
			return opened, 0, err
		},
	}
}

// securedSystem shows what TLS and tokens cost. Its token has every kind of
// limit, so that no check is skipped.
func securedSystem() system {
	s := shoalSystem()
	s.Name, s.Setup = "shoal-tls", "Shoal with a cluster key, and a token that has a bucket, a prefix, an expiry and a rate"
	s.start = func(ctx context.Context, at site) (cluster, error) {
		key := filepath.Join(at.dir, "cluster.key")
		if err := os.WriteFile(key, trust.NewKeys().Encode(), 0o600); err != nil {
			return cluster{}, err
		}
		nodes, err := procs.StartShoal(ctx, procs.ShoalConfig{Binary: at.shoal, Dir: at.dir, Nodes: at.nodes, KeyFile: key})
		if err != nil {
			return cluster{}, err
		}
		token, err := createToken(ctx, nodes.Seeds(), key)
		if err != nil {
			nodes.Nodes.Kill()
			return cluster{}, err
		}
		return shoalCluster(nodes, key, func(ctx context.Context, s *procs.Shoal) (session, error) {
			return dialShoal(ctx, s, client.Token(token))
		}), nil
	}
	return s
}

func createToken(ctx context.Context, seeds, key string) (string, error) {
	c, err := client.Dial(ctx, seeds, client.KeyFile(key))
	if err != nil {
		return "", err
	}
	defer c.Close()
	made, err := c.CreateToken(ctx, "peerbench", client.TokenConfig{
		Allow: []client.Right{client.MayRead, client.MayWrite}, Buckets: []string{"default"}, Prefix: load.KeyPrefix,
		Expires: time.Now().AddDate(0, 0, 7), Rate: math.MaxInt32,
	})
	return made.GetSecret(), err
}

type shoalSession struct {
	shoalstore.Store
	client *client.Client
}

func connectShoal(ctx context.Context, s *procs.Shoal) (session, error) { return dialShoal(ctx, s) }

// dialShoal returns once all the owners of a spread of keys answer.
func dialShoal(ctx context.Context, s *procs.Shoal, options ...client.DialOption) (shoalSession, error) {
	c, err := client.Dial(ctx, s.Seeds(), options...)
	if err != nil {
		return shoalSession{}, err
	}
	bucket := c.Bucket("default")
	err = await(ctx, "every Shoal node", func(ctx context.Context) error {
		for i := range 32 {
			if _, err := bucket.Read(ctx, fmt.Sprint(load.KeyPrefix, "-ready-", i), client.All); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		c.Close()
	}
	return shoalSession{shoalstore.Store{Bucket: bucket}, c}, err
}

func (s shoalSession) readingOne() load.Store {
	return shoalstore.Store{Bucket: s.Bucket.With(client.R(1))}
}

func (s shoalSession) Close() error { return s.client.Close() }

// buildShoal builds in Shoal's own module, so that the peers' requirements
// cannot change the versions of its dependencies.
func buildShoal(ctx context.Context, path string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", shoalModule).Output()
	if err != nil {
		return fmt.Errorf("find Shoal's source: %w; run peerbench inside the checkout, or pass --shoal", err)
	}
	build := exec.CommandContext(ctx, "go", "build", "-C", strings.TrimSpace(string(root)), "-o", path, "./cmd/shoal")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build shoal: %w\n%s", err, output)
	}
	return nil
}
