package main

import (
	"context"
	"errors"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/cmd/internal/load"
	"github.com/shoal/shoal/cmd/internal/procs"
)

const grpcSetup = "generated stubs on one connection at gRPC's defaults"

func shoalGRPCSystem() system {
	s := shoalSystem()
	s.Name, s.Setup = "shoal-grpc", "Shoal at its defaults, by unary gRPC: "+grpcSetup+", to one node"
	s.versus = s.Name
	s.start = startShoal(func(_ context.Context, c *procs.Shoal) (session, error) {
		conn, err := dialGRPC(c.Addrs[0])
		return shoalGRPC{conn, wire.NewKVClient(conn)}, err
	})
	return s
}

func etcdGRPCSystem() system {
	s := etcdSystem()
	s.Name, s.Setup, s.versus = "etcd-grpc", etcdServer+", by unary gRPC: "+grpcSetup+", to the leader", shoalGRPCSystem().Name
	s.start = startEtcd(func(l etcdLeader) (session, error) {
		conn, err := dialGRPC(l.addr())
		return etcdGRPC{l, conn, etcdserverpb.NewKVClient(conn)}, err
	})
	return s
}

// dialGRPC has the settings that both systems are raced with.
func dialGRPC(addr string) (*grpc.ClientConn, error) {
	return grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
}

type shoalGRPC struct {
	*grpc.ClientConn
	kv wire.KVClient
}

func (s shoalGRPC) Put(ctx context.Context, key string, value []byte) error {
	_, err := s.kv.Put(ctx, &wire.PutRequest{Key: []byte(key), Value: value})
	return err
}

func (s shoalGRPC) Get(ctx context.Context, key string) ([]byte, error) {
	entry, err := s.kv.Get(ctx, &wire.GetRequest{Key: []byte(key)})
	if err != nil {
		return nil, err
	}
	if len(entry.Values) == 0 {
		return nil, load.ErrNoKey
	}
	return entry.Values[0].Data, nil
}

type etcdGRPC struct {
	etcdLeader
	conn *grpc.ClientConn
	kv   etcdserverpb.KVClient
}

func (s etcdGRPC) Put(ctx context.Context, key string, value []byte) error {
	_, err := s.kv.Put(ctx, &etcdserverpb.PutRequest{Key: []byte(key), Value: value})
	return err
}

func (s etcdGRPC) Get(ctx context.Context, key string) ([]byte, error) {
	reply, err := s.kv.Range(ctx, &etcdserverpb.RangeRequest{Key: []byte(key), Serializable: true})
	if err != nil {
		return nil, err
	}
	if len(reply.Kvs) == 0 {
		return nil, load.ErrNoKey
	}
	return reply.Kvs[0].Value, nil
}

func (s etcdGRPC) Close() error { return errors.Join(s.conn.Close(), s.etcdLeader.Close()) }
