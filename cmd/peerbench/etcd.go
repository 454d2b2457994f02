package main

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"go.etcd.io/etcd/api/v3/version"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/shoal/shoal/cmd/internal/procs"
)

var etcdServer = "etcd " + version.Version + ", 8 GiB quota, no compaction, " + serverGC

func etcdSystem() system {
	return system{
		Name:   "etcd",
		Setup:  etcdServer + ", one connection to the leader",
		Writes: "linearizable; synced to the Raft log on 2 of 3 nodes",
		Reads:  "serializable, from the leader alone; stale if it has been deposed",
		start:  startEtcd(byEtcdClient(clientv3.WithSerializable())),
	}
}

// etcdLinearizableSystem has etcd's default reads, which are slower and promise more.
func etcdLinearizableSystem() system {
	s := etcdSystem()
	s.Name = "etcd-linearizable"
	s.Reads = "linearizable; the leader confirms with a majority that it still leads"
	s.start = startEtcd(byEtcdClient())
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
	cfg.QuotaBackendBytes, cfg.EnableGRPCGateway = 8<<30, true
	// Under full load many requests count as slow, and logging them would slow the rest.
	cfg.LogLevel = "error"
	server, err := embed.StartEtcd(cfg)
	if err != nil {
		return err
	}
	return <-server.Err()
}

// startEtcd starts clusters whose sessions are opened, once there is a leader, by open.
func startEtcd(open func(etcdLeader) (session, error)) func(context.Context, site) (cluster, error) {
	return func(_ context.Context, at site) (cluster, error) {
		nodes, ports, err := startEmbedded("etcd", at.dir)
		return cluster{nodes, func(ctx context.Context) (session, error) {
			var l etcdLeader
			if err := await(ctx, "an etcd leader", func(ctx context.Context) error { return l.find(ctx, ports) }); err != nil {
				return nil, err
			}
			return open(l)
		}}, err
	}
}

// An etcdLeader is etcd's own client, connected to the leader alone.
type etcdLeader struct{ leader *clientv3.Client }

func (l *etcdLeader) find(ctx context.Context, ports layout) (err error) {
	for i := range nodeCount {
		l.leader, err = clientv3.New(clientv3.Config{Endpoints: []string{procs.Loopback(ports.clientPort(i))}, Logger: zap.NewNop()})
		if err != nil {
			return err
		}
		if err = l.checkLeader(ctx); err == nil {
			return nil
		}
		l.Close()
	}
	return err
}

func (l etcdLeader) addr() string { return l.leader.Endpoints()[0] }

func (l etcdLeader) checkLeader(ctx context.Context) error {
	status, err := l.leader.Status(ctx, l.addr())
	if err != nil {
		return err
	}
	if status.Leader != status.Header.MemberId {
		return fmt.Errorf("etcd at %s is not the leader", l.addr())
	}
	return nil
}

func (l etcdLeader) Close() error { return l.leader.Close() }

type etcdSession struct {
	etcdLeader
	readOptions []clientv3.OpOption
}

func byEtcdClient(readOptions ...clientv3.OpOption) func(etcdLeader) (session, error) {
	return func(l etcdLeader) (session, error) { return etcdSession{l, readOptions}, nil }
}

func (s etcdSession) Put(ctx context.Context, key string, value []byte) error {
	_, err := s.leader.Put(ctx, key, string(value))
	return err
}

func (s etcdSession) Get(ctx context.Context, key string) ([]byte, error) {
	reply, err := s.leader.Get(ctx, key, s.readOptions...)
	if err != nil {
		return nil, err
	}
	if len(reply.Kvs) == 0 {
		return nil, errNoKey
	}
	return reply.Kvs[0].Value, nil
}
