package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/version"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/shoal/shoal/cmd/internal/load"
	"github.com/shoal/shoal/cmd/internal/procs"
)

var etcdServer = "etcd " + version.Version + ", 8 GiB quota, history compacted every 5 minutes, " + serverGC

func etcdSystem() system {
	return system{
		Name: "etcd",
		Setup: etcdServer + ", one connection to the leader; scans name their last possible key; " +
			"under a fault the client has every endpoint, and gRPC's shortest keepalive",
		Writes: "linearizable; synced to the Raft log on a majority of the nodes",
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
	for i := range n.Ports.Nodes {
		peer := etcdURL(n.Ports.peerPort(i))
		members = append(members, nodeName(n.System, i)+"="+peer.String())
	}
	cfg.InitialCluster = strings.Join(members, ",")
	cfg.QuotaBackendBytes, cfg.EnableGRPCGateway = 8<<30, true
	cfg.AutoCompactionMode, cfg.AutoCompactionRetention = embed.CompactorModePeriodic, "5m"
	cfg.MaxRequestBytes = maxMessageBytes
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
		nodes, ports, err := startEmbedded("etcd", at)
		return cluster{
			nodes: nodes,
			connect: func(ctx context.Context) (session, error) {
				l, _, err := findEtcdLeader(ctx, ports)
				if err != nil {
					return nil, err
				}
				return open(l)
			},
			fill: func(ctx context.Context, data *load.Dataset) error { return fillEtcd(ctx, ports, data) },
			failover: func(ctx context.Context) (session, int, error) {
				l, index, err := findEtcdLeader(ctx, ports)
				if err != nil {
					return nil, 0, err
				}
				l.Close()
				all, err := dialEtcd(ports.clientAddrs()...)
				if err != nil {
					return nil, 0, err
				}
				s, err := open(etcdLeader{all})
				return s, index, err
			},
		}, err
	}
}

func dialEtcd(addrs ...string) (*clientv3.Client, error) {
	cfg := clientv3.Config{Endpoints: addrs, Logger: zap.NewNop(), MaxCallSendMsgSize: maxMessageBytes}
	if len(addrs) > 1 {
		cfg.DialKeepAliveTime, cfg.DialKeepAliveTimeout = 10*time.Second, time.Second
	}
	return clientv3.New(cfg)
}

// fillEtcd writes transactions of as many keys as etcd allows by default.
func fillEtcd(ctx context.Context, ports layout, data *load.Dataset) error {
	l, _, err := findEtcdLeader(ctx, ports)
	if err != nil {
		return err
	}
	defer l.Close()
	writers, ctx := errgroup.WithContext(ctx)
	writers.SetLimit(8)
	commit := func(puts []clientv3.Op) {
		writers.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, startTimeout)
			defer cancel()
			_, err := l.leader.Txn(ctx).Then(puts...).Commit()
			return err
		})
	}
	var puts []clientv3.Op
	for key, value := range data.All() {
		if ctx.Err() != nil {
			break
		}
		puts = append(puts, clientv3.OpPut(key, string(value)))
		if len(puts) == int(embed.DefaultMaxTxnOps) || len(puts)*len(value) >= 1<<20 {
			commit(puts)
			puts = nil
		}
	}
	commit(puts)
	return writers.Wait()
}

// An etcdLeader is etcd's own client. Except under a fault, it is connected to
// the leader alone.
type etcdLeader struct{ leader *clientv3.Client }

// findEtcdLeader returns once every node has applied all that the leader has.
func findEtcdLeader(ctx context.Context, ports layout) (l etcdLeader, index int, err error) {
	err = await(ctx, "an etcd leader with current followers", func(ctx context.Context) (err error) {
		index = -1
		for i, addr := range ports.clientAddrs() {
			leads, err := etcdLeads(ctx, addr)
			if err != nil {
				return err
			}
			if leads {
				index = i
			}
		}
		if index < 0 {
			return errors.New("no node leads")
		}
		l.leader, err = dialEtcd(ports.clientAddrs()[index])
		return err
	})
	return l, index, err
}

func etcdLeads(ctx context.Context, addr string) (bool, error) {
	c, err := dialEtcd(addr)
	if err != nil {
		return false, err
	}
	defer c.Close()
	// A linearizable read waits for the node to catch up.
	if _, err := c.Get(ctx, "ready"); err != nil {
		return false, err
	}
	return etcdLeader{c}.checkLeader(ctx) == nil, nil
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
		return nil, load.ErrNoKey
	}
	return reply.Kvs[0].Value, nil
}

// Scan gives an end to the range, because etcd counts all of a range whatever the limit.
func (s etcdSession) Scan(ctx context.Context, span load.Span, each func(string, []byte)) error {
	options := append([]clientv3.OpOption{clientv3.WithRange(span.Before), clientv3.WithLimit(int64(span.Limit))}, s.readOptions...)
	reply, err := s.leader.Get(ctx, span.After+"\x00", options...)
	if err != nil {
		return err
	}
	for _, kv := range reply.Kvs {
		each(string(kv.Key), kv.Value)
	}
	return nil
}
