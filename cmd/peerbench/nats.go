package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/shoal/shoal/cmd/internal/load"
	"github.com/shoal/shoal/cmd/internal/procs"
)

const (
	natsBucket = "bench"
	natsStream = "KV_" + natsBucket
)

func natsSystem() system {
	return system{
		Name: "nats",
		Setup: "NATS " + server.VERSION + " KV, 3 replicas, file storage, history 1, sync_interval always, one connection to the leader, " + serverGC +
			"; under a fault the client has every address, and starts on a node that does not fail",
		Writes: "ordered by the leader; synced to the Raft log on 2 of 3 nodes",
		Reads:  "direct gets, from one replica alone; may be stale",
		lags:   true,
		start: func(_ context.Context, at site) (cluster, error) {
			nodes, ports, err := startEmbedded("nats", at)
			return cluster{
				nodes:    nodes,
				connect:  func(ctx context.Context) (session, error) { return connectNATS(ctx, ports) },
				fill:     func(ctx context.Context, data *load.Dataset) error { return fillNATS(ctx, ports, data) },
				failover: func(ctx context.Context) (session, int, error) { return connectPastNATSLeader(ctx, ports) },
			}, err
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
		MaxPayload: maxMessageBytes,
	}
	for i := range n.Ports.Nodes {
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
func connectNATS(ctx context.Context, ports layout) (*natsSession, error) {
	s, next := &natsSession{}, 0
	return s, await(ctx, "a NATS bucket with a leader and current replicas", func(ctx context.Context) error {
		next++
		// A question that is asked during an election is never answered.
		ctx, cancel := context.WithTimeout(ctx, attemptTimeout/4)
		defer cancel()
		err := s.open(ctx, ports.clientAddrs()[next%ports.Nodes], nats.NoReconnect())
		if err == nil {
			err = s.checkReplicas(ctx)
		}
		if err != nil {
			s.conn.Close()
		}
		return err
	})
}

// connectPastNATSLeader starts on the node after the leader. That is the client's
// best case: it keeps its connection when the leader is lost.
func connectPastNATSLeader(ctx context.Context, ports layout) (session, int, error) {
	s, err := connectNATS(ctx, ports)
	if err != nil {
		return nil, 0, err
	}
	leader := slices.Index(ports.clientAddrs(), s.conn.ConnectedAddr())
	s.Close()
	if err := s.open(ctx, strings.Join(rotated(ports.clientAddrs(), leader+1), ","), nats.DontRandomize()); err != nil {
		s.Close()
		return nil, 0, err
	}
	return s, leader, nil
}

// fillNATS publishes to the bucket's subjects as Put does, without waiting for each.
func fillNATS(ctx context.Context, ports layout, data *load.Dataset) error {
	s, err := connectNATS(ctx, ports)
	if err != nil {
		return err
	}
	defer s.Close()
	var pending []jetstream.PubAckFuture
	drainTo := func(most int) error {
		for ; len(pending) > most; pending = pending[1:] {
			select {
			case <-pending[0].Ok():
			case err := <-pending[0].Err():
				return err
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		return nil
	}
	for key, value := range data.All() {
		ack, err := s.js.PublishAsync("$KV."+natsBucket+"."+key, bytes.Clone(value))
		if err != nil {
			return err
		}
		pending = append(pending, ack)
		if err := drainTo(min(2000, (8<<20)/len(value))); err != nil {
			return err
		}
	}
	return drainTo(0)
}

func (s *natsSession) open(ctx context.Context, addrs string, option nats.Option) (err error) {
	if s.conn, err = nats.Connect(addrs, option); err != nil {
		return err
	}
	if s.js, err = jetstream.New(s.conn, jetstream.WithPublishAsyncTimeout(startTimeout)); err != nil {
		return err
	}
	if s.bucket, err = s.js.KeyValue(ctx, natsBucket); errors.Is(err, jetstream.ErrBucketNotFound) {
		s.bucket, err = s.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{
			Bucket: natsBucket, Replicas: replicas, Storage: jetstream.FileStorage, History: 1,
		})
	}
	return err
}

// checkReplicas writes too, because a leader that has just thawed may be about
// to step down, and still believes that its replicas are current.
func (s *natsSession) checkReplicas(ctx context.Context) error {
	if err := s.Put(ctx, "ready", nil); err != nil {
		return err
	}
	group, err := s.leadingGroup(ctx)
	if err != nil {
		return err
	}
	current := 1
	for _, replica := range group.Replicas {
		if replica.Current && replica.Lag == 0 {
			current++
		}
	}
	if current < replicas {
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
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, load.ErrNoKey
	}
	if err != nil {
		return nil, err
	}
	return entry.Value(), nil
}

func (s *natsSession) Close() error {
	s.conn.Close()
	return nil
}
