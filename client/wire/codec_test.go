package wire

import (
	"testing"

	"google.golang.org/grpc/encoding"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
)

func TestCodecAgreesWithTheStockOne(t *testing.T) {
	stock := encoding.GetCodecV2(Codec{}.Name())
	for _, m := range []proto.Message{
		// An empty version and a TTL of zero differ from none.
		&PutRequest{Key: []byte{0, 0xff}, Version: new(""), TtlMs: new(int64(0)), Consistency: &Consistency{Level: Level_ALL}},
		&PutRequest{},
		&Page{Entries: []*Entry{{Values: []*Value{{}, {Data: []byte("v")}}}}},
		&Frame{ClockUs: -1},
		durationpb.New(1),
	} {
		for _, codecs := range [][2]encoding.CodecV2{{Codec{}, stock}, {stock, Codec{}}} {
			got := m.ProtoReflect().New().Interface()
			data, err := codecs[0].Marshal(m)
			if err == nil {
				err = codecs[1].Unmarshal(data, got)
			}
			if err != nil || !proto.Equal(got, m) {
				t.Errorf("from %T, %v became %v, %v", codecs[0], m, got, err)
			}
		}
	}
}
