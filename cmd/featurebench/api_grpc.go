package main

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

// grpcAPI is the generated stubs, on one connection to one node.
type grpcAPI struct {
	kv      wire.KVClient
	queries wire.QueryClient
}

func newGRPC(conn *grpc.ClientConn) grpcAPI {
	return grpcAPI{wire.NewKVClient(conn), wire.NewQueryClient(conn)}
}

func (grpcAPI) name() string { return "gRPC" }

func (a grpcAPI) put(ctx context.Context, key string, value []byte) error {
	_, err := a.kv.Put(ctx, &wire.PutRequest{Key: []byte(key), Value: value})
	return err
}

func (a grpcAPI) get(ctx context.Context, key string) ([]byte, error) {
	e, err := a.kv.Get(ctx, &wire.GetRequest{Key: []byte(key)})
	return soleData(e), err
}

// soleData is sole for a message.
func soleData(e *wire.Entry) []byte {
	if len(e.GetValues()) != 1 {
		return nil
	}
	return e.Values[0].Data
}

func (a grpcAPI) delete(ctx context.Context, key string) error {
	_, err := a.kv.Delete(ctx, &wire.DeleteRequest{Key: []byte(key)})
	return err
}

func (a grpcAPI) incr(ctx context.Context, key string) error {
	_, err := a.kv.Incr(ctx, &wire.IncrRequest{Key: []byte(key), Delta: 1})
	return err
}

func (a grpcAPI) scan(ctx context.Context, prefix string, keysOnly bool, each visit) error {
	for q := (&wire.ScanRequest{Prefix: []byte(prefix), KeysOnly: keysOnly}); ; {
		page, err := a.kv.Scan(ctx, q)
		if err != nil {
			return err
		}
		for _, e := range page.Entries {
			if err := each(string(e.Key), soleData(e)); err != nil {
				return err
			}
		}
		if q.After = page.Cursor; len(q.After) == 0 {
			return nil
		}
	}
}

func (a grpcAPI) query(ctx context.Context, prefix string) (groups []group, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := a.queries.Run(ctx, &wire.QueryRequest{Prefix: []byte(prefix), Group: []string{queryGroup}, Count: true, Sum: []string{querySum}})
	if err != nil {
		return nil, err
	}
	var columns []string
	for {
		reply, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return groups, nil
		} else if err != nil {
			return nil, err
		}
		columns = append(columns, reply.Columns...)
		for _, row := range reply.Rows {
			g, err := groupOf(client.QueryRow{Columns: columns, Cells: row.Cells})
			if err != nil {
				return nil, err
			}
			groups = append(groups, g)
		}
	}
}
