package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/cmd/internal/procs"
)

const (
	shoalName   = "shoal"
	shoalModule = "github.com/shoal/shoal"
)

func shoalSystem() system {
	return system{
		Name:   shoalName,
		Setup:  "Shoal at its defaults (N=3, Quorum, synced), one client",
		Writes: "synced on 2 of 3 owners; not linearizable",
		Reads:  "from 2 of 3 owners, so they see every acknowledged write",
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
		s, err := procs.StartShoal(ctx, procs.ShoalConfig{Binary: at.shoal, Dir: at.dir, Nodes: nodeCount, ServeFlags: serveFlags})
		if err != nil {
			return cluster{}, err
		}
		return cluster{s.Nodes, func(ctx context.Context) (session, error) { return open(ctx, s) }}, nil
	}
}

type shoalSession struct {
	client *client.Client
	bucket *client.Bucket
}

func connectShoal(ctx context.Context, s *procs.Shoal) (session, error) {
	dialCtx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	c, err := client.Dial(dialCtx, s.Seeds())
	if err != nil {
		return nil, err
	}
	return shoalSession{c, c.Bucket("default")}, nil
}

func (s shoalSession) Put(ctx context.Context, key string, value []byte) error {
	return s.bucket.Put(ctx, key, value)
}

func (s shoalSession) Get(ctx context.Context, key string) ([]byte, error) {
	return s.bucket.Get(ctx, key)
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
