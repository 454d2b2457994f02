package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/shoal/shoal/cmd/internal/procs"
)

const valkeyProgram = "valkey-server"

func valkeySystem() system {
	return system{
		Name:   "valkey",
		Setup:  "Valkey from PATH, a primary with the other nodes as its replicas, appendfsync always, no snapshots or log rewrites, one auto-pipelined connection each for reads and writes",
		Writes: "SET, then WAITAOF 1 1: synced on the primary and 1 replica; no automatic failover",
		Reads:  "from the primary's memory alone; may show a write that no replica has yet",
		needs:  valkeyProgram,
		start:  startValkey,
	}
}

func startValkey(_ context.Context, at site) (cluster, error) {
	primary, err := procs.FreePorts(at.nodes)
	if err != nil {
		return cluster{}, err
	}
	specs := make([]procs.Spec, at.nodes)
	for i := range specs {
		name := nodeName("valkey", i)
		dir := filepath.Join(at.dir, name)
		if err := os.Mkdir(dir, 0o700); err != nil {
			return cluster{}, err
		}
		args := []string{
			"--bind", "127.0.0.1", "--port", strconv.Itoa(primary + i), "--dir", dir,
			"--appendonly", "yes", "--appendfsync", "always",
			"--save", "", "--auto-aof-rewrite-percentage", "0", "--repl-diskless-sync-delay", "0",
		}
		if i > 0 {
			args = append(args, "--replicaof", "127.0.0.1", strconv.Itoa(primary))
		}
		specs[i] = procs.Spec{Name: name, Path: valkeyProgram, Args: args, Log: dir + ".log"}
	}
	nodes, err := procs.StartGroup(specs)
	return cluster{nodes: nodes, connect: func(ctx context.Context) (session, error) {
		return connectValkey(ctx, procs.Loopback(primary), at.nodes)
	}}, err
}

// valkeySession keeps reads off the writes' connection, which WAITAOF holds up.
type valkeySession struct {
	reads, writes valkey.Client
}

func connectValkey(ctx context.Context, addr string, nodes int) (session, error) {
	// One connection each, because WAITAOF covers only its own connection's writes.
	option := valkey.ClientOption{
		InitAddress: []string{addr}, ForceSingleClient: true, PipelineMultiplex: -1,
		DisableCache: true, DisableRetry: true,
		// A short pause between flushes makes for longer pipelines and fewer system calls.
		MaxFlushDelay: 20 * time.Microsecond,
	}
	s := &valkeySession{}
	err := await(ctx, "the Valkey primary", func(context.Context) (err error) {
		s.writes, err = valkey.NewClient(option)
		return err
	})
	if err != nil {
		return nil, err
	}
	err = await(ctx, "the Valkey replicas", func(ctx context.Context) error {
		return s.set(ctx, "ready", nil, int64(nodes-1))
	})
	if err == nil {
		s.reads, err = valkey.NewClient(option)
	}
	if err != nil {
		s.writes.Close()
		return nil, err
	}
	return s, nil
}

func (s *valkeySession) Put(ctx context.Context, key string, value []byte) error {
	return s.set(ctx, key, value, 1)
}

// set returns once the write is synced on the primary and that many replicas.
func (s *valkeySession) set(ctx context.Context, key string, value []byte, replicas int64) error {
	c := s.writes
	if err := c.Do(ctx, c.B().Set().Key(key).Value(valkey.BinaryString(value)).Build()).Error(); err != nil {
		return err
	}
	// Sent apart from its SET, and through the pipeline instead of on a connection
	// of its own, one WAITAOF does the waiting for a whole run of SETs before it.
	wait := c.B().Waitaof().Numlocal(1).Numreplicas(replicas).Timeout(0).Build().ToPipe()
	synced, err := c.Do(ctx, wait).AsIntSlice()
	if err != nil {
		return err
	}
	if len(synced) != 2 || synced[0] < 1 || synced[1] < replicas {
		return fmt.Errorf("WAITAOF 1 %d answered %v", replicas, synced)
	}
	return nil
}

func (s *valkeySession) Get(ctx context.Context, key string) ([]byte, error) {
	return s.reads.Do(ctx, s.reads.B().Get().Key(key).Build()).AsBytes()
}

func (s *valkeySession) Close() error {
	s.reads.Close()
	s.writes.Close()
	return nil
}
