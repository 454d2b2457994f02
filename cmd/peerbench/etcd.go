package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"go.etcd.io/etcd/api/v3/version"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/shoal/shoal/cmd/internal/procs"
)

func etcdSystem() system {
	return system{
		Name:   "etcd",
		Setup:  "etcd " + version.Version + ", one connection to the leader, 8 GiB quota, no compaction, " + serverGC,
		Writes: "linearizable; synced to the Raft log on 2 of 3 nodes",
		Reads:  "serializable, from the leader alone; stale if it has been deposed",
		start:  startEtcd(clientv3.WithSerializable()),
	}
}

// etcdLinearizableSystem has etcd's default reads, which are slower and promise more.
func etcdLinearizableSystem() system {
	s := etcdSystem()
	s.Name = "etcd-linearizable"
	s.Reads = "linearizable; the leader confirms with a majority that it still leads"
	s.start = startEtcd()
	return s
}

func etcdURL(port int) url.URL { return url.URL{Scheme: "http", Host: procs.Loopback(port)} }

func serveEtcd(n node) error {
	cfg := embed.NewConfig()
	cfg.Name, cfg.Dir = nodeName(n.System, n.Index), n.Dir
	cfg.ListenClientUrls = []url.URL{etcdURL(n.Ports.clientPort(n.Index))}
	cfg.ListenPeerUrls = []url.URL{etcdURL(n.Ports.peerPort(n.Index))}
	cfg.AdvertiseClientUrls, cfg.AdvertisePeerUrls = cfg.ListenClientUrls, cfg.ListenPeerUrls
	var members []string
	for i := range nodeCount {
		peer := etcdURL(n.Ports.peerPort(i))
		members = append(members, nodeName(n.System, i)+"="+peer.String())
	}
	cfg.InitialCluster = strings.Join(members, ",")
	cfg.QuotaBackendBytes = 8 << 30
	// Under full load many requests count as slow, and logging them would slow the rest.
	cfg.LogLevel = "error"
	server, err := embed.StartEtcd(cfg)
	if err != nil {
		return err
	}
	return <-server.Err()
}

func startEtcd(readOptions ...clientv3.OpOption) func(context.Context, site) (cluster, error) {
	return func(_ context.Context, at site) (cluster, error) {
		nodes, ports, err := startEmbedded("etcd", at.dir)
		return cluster{nodes, func(ctx context.Context) (session, error) {
			s := &etcdSession{readOptions: readOptions}
			return s, await(ctx, "an etcd leader", func(ctx context.Context) error { return s.findLeader(ctx, ports) })
		}}, err
	}
}

type etcdSession struct {
	leader      *clientv3.Client
	readOptions []clientv3.OpOption
}

func (s *etcdSession) findLeader(ctx context.Context, ports layout) (err error) {
	for i := range nodeCount {
		s.leader, err = clientv3.New(clientv3.Config{Endpoints: []string{procs.Loopback(ports.clientPort(i))}, Logger: zap.NewNop()})
		if err != nil {
			return err
		}
		if err = s.checkLeader(ctx); err == nil {
			return nil
		}
		s.leader.Close()
	}
	return err
}

func (s *etcdSession) checkLeader(ctx context.Context) error {
	addr := s.leader.Endpoints()[0]
	status, err := s.leader.Status(ctx, addr)
	if err != nil {
		return err
	}
	if status.Leader != status.Header.MemberId {
		return fmt.Errorf("etcd at %s is not the leader", addr)
	}
	return nil
}

func (s *etcdSession) Put(ctx context.Context, key string, value []byte) error {
	_, err := s.leader.Put(ctx, key, string(value))
	return err
}

func (s *etcdSession) Get(ctx context.Context, key string) ([]byte, error) {
	reply, err := s.leader.Get(ctx, key, s.readOptions...)
	if err != nil {
		return nil, err
	}
	if len(reply.Kvs) == 0 {
		return nil, errors.New("key not found")
	}
	return reply.Kvs[0].Value, nil
}

func (s *etcdSession) Close() error { return s.leader.Close() }
