package wire_test

import (
	"runtime/metrics"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/shoal/shoal/client/wire"
	_ "github.com/shoal/shoal/client/wire/peerwire"
)

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func FuzzNoMessageAllocatesByALengthThatItOnlyClaims(f *testing.F) {
	var types []protoreflect.MessageType
	protoregistry.GlobalTypes.RangeMessages(func(m protoreflect.MessageType) bool {
		if strings.HasPrefix(string(m.Descriptor().FullName()), "shoal.") {
			types = append(types, m)
		}
		return true
	})
	if !slices.Contains(types, new(wire.PutRequest).ProtoReflect().Type()) {
		f.Fatal("the messages are not registered")
	}
	for field := range byte(16) {
		f.Add([]byte{field<<3 | 2, 0x80, 0x80, 0x80, 0x80, 0x01, 'x'}) // claims 256 MiB
		f.Add([]byte{field<<3 | 2, 2, 0x0a, 0})
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		// An empty element takes two bytes, and the largest struct under a thousand.
		const perByte, slack = 1 << 10, 16 << 20
		for _, typ := range types {
			m, before := typ.New().Interface().(wire.Message), allocated()
			failure := wire.Decode(body, m)
			if used := allocated() - before; used > slack+perByte*uint64(len(body)) {
				t.Fatalf("%T took %d bytes for %d", m, used, len(body))
			}
			if failure == nil {
				wire.Append(nil, m, m.SizeVT())
			}
		}
	})
}
