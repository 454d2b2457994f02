package main

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/shoal/shoal/cmd/internal/load"
	"github.com/shoal/shoal/cmd/internal/procs"
)

const (
	// replicas is how many copies are kept by the systems that let one choose.
	replicas     = 3
	startTimeout = time.Minute
	pollInterval = 50 * time.Millisecond
	// attemptTimeout bounds one question to a cluster that may still be forming.
	attemptTimeout = 2 * time.Second
)

// system is one contestant.
type system struct {
	Name   string `json:"name"`
	Setup  string `json:"setup"`
	Writes string `json:"writes"` // what an acknowledged write promises
	Reads  string `json:"reads"`  // what a read promises

	// versus is the Shoal that it is compared with, if not the one with the Go client.
	versus string
	// lags says that a read may miss a key that was only just inserted.
	lags  bool
	needs string // a program that must be on PATH
	// start returns a new, empty cluster, or leaves no process behind.
	start func(context.Context, site) (cluster, error)
}

// site is what a system is given to start a cluster with.
type site struct {
	dir   string // empty, and removed with the cluster
	shoal string // the shoal program
	nodes int
}

// cluster is a system's running nodes.
type cluster struct {
	nodes procs.Group
	// connect waits until the cluster is ready for load, as it may not be after a
	// start or a thaw.
	connect func(context.Context) (session, error)
	// fill, if set, is a quicker way than load.Preload to write the dataset.
	fill func(context.Context, *load.Dataset) error
	// failover, if set, is connect for a client that should outlive any one node.
	// It also returns the index of the node whose loss hurts most.
	failover func(context.Context) (session, int, error)
}

// session is a client of a cluster that is ready for load.
type session interface {
	load.Store
	Close() error
}

// led is a session that was pointed at the leader, and would be handicapped if
// another node took over.
type led interface {
	checkLeader(context.Context) error
}

func allSystems() []system {
	return []system{
		shoalSystem(), unhealedSystem(), securedSystem(), etcdSystem(), etcdLinearizableSystem(), natsSystem(), valkeySystem(),
		shoalHTTPSystem(), etcdHTTPSystem(), shoalGRPCSystem(), etcdGRPCSystem(),
	}
}

func systemNames() string {
	var names []string
	for _, s := range allSystems() {
		names = append(names, s.Name)
	}
	return strings.Join(names, ", ")
}

func findSystem(name string) (system, error) {
	for _, s := range allSystems() {
		if s.Name != name {
			continue
		}
		if s.needs != "" {
			if _, err := exec.LookPath(s.needs); err != nil {
				return system{}, fmt.Errorf("install %s or leave %s out: %w", s.needs, name, err)
			}
		}
		return s, nil
	}
	return system{}, fmt.Errorf("unknown system %q: choose from %s", name, systemNames())
}

// await repeats attempt until it succeeds, for at most startTimeout.
func await(ctx context.Context, what string, attempt func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		attemptCtx, cancel := context.WithTimeout(ctx, attemptTimeout)
		err := attempt(attemptCtx)
		cancel()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w (last attempt: %w)", what, context.Cause(ctx), err)
		case <-time.After(pollInterval):
		}
	}
}
