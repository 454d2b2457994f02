package wire

import (
	"bytes"
	"slices"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
)

// A Message is a generated message. Decoding keeps pointers into its input.
type Message interface {
	SizeVT() int
	MarshalToSizedBufferVT([]byte) (int, error)
	UnmarshalVTUnsafe([]byte) error
}

// Append appends m, whose SizeVT is size, to b.
func Append(b []byte, m Message, size int) []byte {
	b = slices.Grow(b, size)[:len(b)+size]
	_, _ = m.MarshalToSizedBufferVT(b[len(b)-size:]) // cannot fail, given the size
	return b
}

// Encode returns m's bytes.
func Encode(m Message) []byte { return Append(nil, m, m.SizeVT()) }

// Decode reads a request into m, and names the cause if it is malformed.
func Decode(b []byte, m Message) *Failure {
	if err := m.UnmarshalVTUnsafe(b); err != nil {
		return Malformed(err)
	}
	return nil
}

// Malformed reports an error from decoding. Hot paths use it in place of
// Decode, through which a message escapes to the heap.
func Malformed(err error) *Failure { return Fail(Code_INVALID, "malformed message: %v", err) }

// Raw is a Message that is passed on without being decoded.
type Raw []byte

// SizeVT implements Message.
func (r *Raw) SizeVT() int { return len(*r) }

// MarshalToSizedBufferVT implements Message.
func (r *Raw) MarshalToSizedBufferVT(b []byte) (int, error) { return copy(b[len(b)-len(*r):], *r), nil }

// UnmarshalVTUnsafe implements Message.
func (r *Raw) UnmarshalVTUnsafe(b []byte) error {
	*r = b
	return nil
}

// Codec is gRPC's protobuf codec, made faster for this package's messages.
type Codec struct{}

// Name implements encoding.CodecV2.
func (Codec) Name() string { return proto.Name }

// Marshal implements encoding.CodecV2.
func (Codec) Marshal(v any) (mem.BufferSlice, error) {
	m, ok := v.(Message)
	if !ok {
		return encoding.GetCodecV2(proto.Name).Marshal(v)
	}
	size := m.SizeVT()
	if mem.IsBelowBufferPoolingThreshold(size) {
		return mem.BufferSlice{mem.SliceBuffer(Append(nil, m, size))}, nil
	}
	b := buffers.Get(size)
	*b = Append((*b)[:0], m, size)
	return mem.BufferSlice{mem.NewBuffer(b, buffers)}, nil
}

// buffers has a size for every frame. gRPC's own pool has none between 32 KiB and
// 1 MiB, and clears the whole of each buffer.
var buffers = mem.NewTieredBufferPool(2<<10, 4<<10, 8<<10, 16<<10, 32<<10, 64<<10, 96<<10, 144<<10, 208<<10, 288<<10, 400<<10, 528<<10)

// Unmarshal implements encoding.CodecV2.
func (Codec) Unmarshal(data mem.BufferSlice, v any) error {
	m, ok := v.(Message)
	if !ok {
		return encoding.GetCodecV2(proto.Name).Unmarshal(data, v)
	}
	// Unlike Materialize, Join does not first clear the memory that it fills.
	pieces := make([][]byte, 0, 32)
	for _, b := range data {
		pieces = append(pieces, b.ReadOnlyData())
	}
	return m.UnmarshalVTUnsafe(bytes.Join(pieces, nil))
}
