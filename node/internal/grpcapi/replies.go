package grpcapi

import (
	"runtime"
	"sync"

	"google.golang.org/grpc/mem"

	"github.com/shoal/shoal/client/link"
	"github.com/shoal/shoal/client/wire"
)

// A countingCodec counts the bytes of unary replies until they are sent. gRPC
// queues such a reply whatever its size and ends the call, so its buffer is the
// only sign of a caller that does not read.
type countingCodec struct {
	wire.Codec
	unsent *link.Unsent
}

// Marshal implements encoding.CodecV2.
func (c countingCodec) Marshal(v any) (mem.BufferSlice, error) {
	var size int
	switch reply := v.(type) {
	case *wire.Entry:
		size = reply.SizeVT()
	case *wire.Page:
		size = reply.SizeVT()
	}
	if size <= link.SmallReplyBytes {
		return c.Codec.Marshal(v)
	}
	c.unsent.Add(size)
	release := onFree(sync.OnceFunc(func() { c.unsent.Add(-size) }))
	encoded := new(wire.Append(nil, v.(wire.Message), size))
	// gRPC never frees what was queued on a connection that broke.
	runtime.AddCleanup(encoded, func(release onFree) { release() }, release)
	return mem.BufferSlice{mem.NewBuffer(encoded, release)}, nil
}

// onFree is a mem.BufferPool that only hears when its one buffer is freed.
type onFree func()

func (onFree) Get(length int) *[]byte { return new(make([]byte, length)) }
func (f onFree) Put(*[]byte)          { f() }
