package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/shoal/shoal/cmd/internal/procs"
)

const (
	natsBucket = "bench"
	natsStream = "KV_" + natsBucket
)

func natsSystem() system {
	return system{
		Name:   "nats",
		Setup:  "NATS " + server.VERSION + " KV, 3 replicas, file storage, history 1, sync_interval always, one connection to the leader, " + serverGC,
		Writes: "ordered by the leader; synced to the Raft log on 2 of 3 nodes",
		Reads:  "direct gets, from one replica alone; may be stale",
		start: func(_ context.Context, at site) (cluster, error) {
			nodes, ports, err := startEmbedded("nats", at.dir)
			return cluster{nodes, func(ctx context.Context) (session, error) { return connectNATS(ctx, ports) }}, err
		},
	}
}

func serveNATS(n node) error {
	opts := &server.Options{
		ServerName: nodeName(n.System, n.Index),
		Host:       "127.0.0.1",
		Port:       n.Ports.clientPort(n.Index),
		Cluster:    server.ClusterOpts{Name: "peerbench", Host: "127.0.0.1", Port: n.Ports.peerPort(n.Index)},
		JetStream:  true,
		StoreDir:   n.Dir,
		SyncAlways: true,
	}
	for i := range nodeCount {
		opts.Routes = append(opts.Routes, &url.URL{Scheme: "nats", Host: procs.Loopback(n.Ports.peerPort(i))})
	}
	s, err := server.NewServer(opts)
	if err != nil {
		return err
	}
	s.ConfigureLogger()
	s.Start()
	s.WaitForShutdown()
	return nil
}

type natsSession struct {
	conn   *nats.Conn
	js     jetstream.JetStream
	bucket jetstream.KeyValue
}

// connectNATS makes the bucket, and tries each node in turn until it is on the leader.
func connectNATS(ctx context.Context, ports layout) (session, error) {
	s, next := &natsSession{}, 0
	return s, await(ctx, "a NATS bucket with a leader and current replicas", func(ctx context.Context) (err error) {
		next++
		if s.conn, err = nats.Connect(procs.Loopback(ports.clientPort(next%nodeCount)), nats.NoReconnect()); err != nil {
			return err
		}
		if err = s.open(ctx); err != nil {
			s.conn.Close()
		}
		return err
	})
}

func (s *natsSession) open(ctx context.Context) (err error) {
	if s.js, err = jetstream.New(s.conn); err != nil {
		return err
	}
	s.bucket, err = s.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{
		Bucket: natsBucket, Replicas: nodeCount, Storage: jetstream.FileStorage, History: 1,
	})
	if err != nil {
		return err
	}
	group, err := s.leadingGroup(ctx)
	if err != nil {
		return err
	}
	current := 1
	for _, replica := range group.Replicas {
		if replica.Current {
			current++
		}
	}
	if current < nodeCount {
		return errors.New("a replica has not caught up")
	}
	return nil
}

// leadingGroup describes the bucket's Raft group, if the connected node leads it.
func (s *natsSession) leadingGroup(ctx context.Context) (*jetstream.ClusterInfo, error) {
	stream, err := s.js.Stream(ctx, natsStream)
	if err != nil {
		return nil, err
	}
	group, connected := stream.CachedInfo().Cluster, s.conn.ConnectedServerName()
	if group == nil || group.Leader != connected {
		return nil, fmt.Errorf("%s is not the leader", connected)
	}
	return group, nil
}

func (s *natsSession) checkLeader(ctx context.Context) error {
	_, err := s.leadingGroup(ctx)
	return err
}

func (s *natsSession) Put(ctx context.Context, key string, value []byte) error {
	_, err := s.bucket.Put(ctx, key, value)
	return err
}

func (s *natsSession) Get(ctx context.Context, key string) ([]byte, error) {
	entry, err := s.bucket.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	return entry.Value(), nil
}

func (s *natsSession) Close() error {
	s.conn.Close()
	return nil
}
