package grpcapi

import (
	"context"
	"time"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/admin"
)

type operator struct {
	wire.UnimplementedAdminServer
	server *Server
}

// operate gives a call to the member. A call with no deadline gets one.
func operate[Q, R any](ctx context.Context, o operator, q *Q, call func(*admin.Admin, context.Context, *Q) (*R, error)) (*R, error) {
	m, err := o.server.get()
	if err != nil {
		return nil, err
	}
	const longest = time.Minute
	ctx, cancel := context.WithTimeout(ctx, longest)
	defer cancel()
	reply, err := call(m, ctx, q)
	if err != nil {
		return nil, wire.FailureOf(err, wire.Code_INTERNAL)
	}
	return reply, nil
}

func (o operator) Status(ctx context.Context, _ *wire.StatusRequest) (*wire.ClusterStatus, error) {
	m, err := o.server.get()
	if err != nil {
		return nil, err
	}
	return m.Status(ctx), nil
}

func (o operator) Buckets(ctx context.Context, _ *wire.StatusRequest) (*wire.BucketList, error) {
	m, err := o.server.get()
	if err != nil {
		return nil, err
	}
	return m.Buckets(ctx), nil
}

func (o operator) Repair(_ *wire.RepairRequest, stream wire.Admin_RepairServer) error {
	m, err := o.server.get()
	if err != nil {
		return err
	}
	return m.Repair(stream.Context(), stream.Send)
}

func (o operator) Inspect(ctx context.Context, q *wire.InspectRequest) (*wire.Inspection, error) {
	return operate(ctx, o, q, (*admin.Admin).Inspect)
}

func (o operator) CreateBucket(ctx context.Context, q *wire.CreateBucketRequest) (*wire.Bucket, error) {
	return operate(ctx, o, q, (*admin.Admin).CreateBucket)
}

func (o operator) SetBucket(ctx context.Context, q *wire.SetBucketRequest) (*wire.Bucket, error) {
	return operate(ctx, o, q, (*admin.Admin).SetBucket)
}

func (o operator) DropBucket(ctx context.Context, q *wire.DropBucketRequest) (*wire.Bucket, error) {
	return operate(ctx, o, q, (*admin.Admin).DropBucket)
}

func (o operator) Remove(ctx context.Context, q *wire.RemoveRequest) (*wire.Removal, error) {
	return operate(ctx, o, q, (*admin.Admin).Remove)
}

func (o operator) Replace(ctx context.Context, q *wire.ReplaceRequest) (*wire.Removal, error) {
	return operate(ctx, o, q, (*admin.Admin).Replace)
}

func (o operator) OkToStop(ctx context.Context, q *wire.OkToStopRequest) (*wire.OkToStopReply, error) {
	return operate(ctx, o, q, (*admin.Admin).OkToStop)
}

func (o operator) HotKeys(ctx context.Context, q *wire.StatusRequest) (*wire.HotKeyList, error) {
	return operate(ctx, o, q, (*admin.Admin).HotKeys)
}

func (o operator) CreateToken(ctx context.Context, q *wire.Token) (*wire.NewToken, error) {
	return operate(ctx, o, q, (*admin.Admin).CreateToken)
}

func (o operator) Tokens(ctx context.Context, q *wire.StatusRequest) (*wire.TokenList, error) {
	return operate(ctx, o, q, (*admin.Admin).Tokens)
}

func (o operator) RevokeToken(ctx context.Context, q *wire.RevokeTokenRequest) (*wire.Revocation, error) {
	return operate(ctx, o, q, (*admin.Admin).RevokeToken)
}
