package auth

import (
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/node/internal/grant"
)

// A rule says what a gRPC method takes. The peer service has none, since all of
// it takes a node certificate.
type rule struct {
	public bool
	// need is what a request takes. If it is nil, any valid token gets as far as
	// the handler, which must use the Pass.
	need func(request any) grant.Need
}

func onCluster(r grant.Rights) rule {
	return rule{need: func(any) grant.Need { return grant.OnCluster(r) }}
}

func onKeys[Q any](r grant.Rights, of func(*Q) (bucket string, prefix []byte)) rule {
	return rule{need: func(request any) grant.Need {
		bucket, prefix := of(request.(*Q))
		return grant.OnKeys(r, bucket, prefix)
	}}
}

var (
	public   = rule{public: true}
	anyToken = rule{need: func(any) grant.Need { return grant.Anyone() }}
	// The handler puts each request through the Gate.
	gated = rule{}
)

// rules is by full method name. A method that is not here is refused.
var rules = map[string]rule{
	grpc_health_v1.Health_Check_FullMethodName: public,
	grpc_health_v1.Health_List_FullMethodName:  public,
	grpc_health_v1.Health_Watch_FullMethodName: public,

	grpc_reflection_v1.ServerReflection_ServerReflectionInfo_FullMethodName:      anyToken,
	grpc_reflection_v1alpha.ServerReflection_ServerReflectionInfo_FullMethodName: anyToken,

	wire.KV_Get_FullMethodName:    gated,
	wire.KV_Put_FullMethodName:    gated,
	wire.KV_Delete_FullMethodName: gated,
	wire.KV_Incr_FullMethodName:   gated,
	wire.KV_Scan_FullMethodName:   gated,
	wire.KV_Link_FullMethodName:   gated,
	// A client that is over its rate must still find the members. The handler
	// lists only the buckets that the token sees, as does that of Buckets.
	wire.KV_Layout_FullMethodName:     {},
	wire.Admin_Buckets_FullMethodName: anyToken,

	wire.Query_Run_FullMethodName:          onKeys(grant.Read, func(q *wire.QueryRequest) (string, []byte) { return q.Bucket, q.Prefix }),
	wire.Admin_Inspect_FullMethodName:      onKeys(grant.Read, func(q *wire.InspectRequest) (string, []byte) { return q.Bucket, q.Key }),
	wire.Admin_CreateBucket_FullMethodName: {need: toCreateBucket},
	wire.Admin_SetBucket_FullMethodName:    onKeys(grant.Admin, func(q *wire.SetBucketRequest) (string, []byte) { return q.Name, nil }),
	wire.Admin_DropBucket_FullMethodName:   onKeys(grant.Admin, func(q *wire.DropBucketRequest) (string, []byte) { return q.Name, nil }),

	wire.Admin_Status_FullMethodName:   onCluster(grant.Status),
	wire.Admin_OkToStop_FullMethodName: onCluster(grant.Status),

	wire.Admin_HotKeys_FullMethodName: onCluster(grant.Admin), // it shows keys

	wire.Admin_Repair_FullMethodName:      onCluster(grant.Admin),
	wire.Admin_Remove_FullMethodName:      onCluster(grant.Admin),
	wire.Admin_Replace_FullMethodName:     onCluster(grant.Admin),
	wire.Admin_CreateToken_FullMethodName: onCluster(grant.Admin),
	wire.Admin_Tokens_FullMethodName:      onCluster(grant.Admin),
	wire.Admin_RevokeToken_FullMethodName: onCluster(grant.Admin),
}

// toCreateBucket lets any token for a bucket make sure that it exists. The
// handler asks for the right admin if it does not.
func toCreateBucket(request any) grant.Need {
	q := request.(*wire.CreateBucketRequest)
	if q.MayExist {
		return grant.Seeing(q.Bucket.GetName())
	}
	return grant.OnKeys(grant.Admin, q.Bucket.GetName(), nil)
}
