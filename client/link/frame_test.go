package link

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/shoal/shoal/client/wire"
)

type message struct {
	header
	body []byte
}

func (m message) equal(o message) bool { return m.header == o.header && bytes.Equal(m.body, o.body) }

// drain moves up to the given number of frames from out to in.
func drain(t rapid.TB, out *outbox, in *inbox, frames int) (got []message) {
	for ; frames > 0 && out.bytes > 0; frames-- {
		var f wire.Frame
		out.take(&f)
		if size := len(f.Messages) + len(f.Chunk); size > batchBytes+2*chunkBytes+lengthBytes+maxHeaderBytes {
			t.Fatalf("a frame has %d bytes", size)
		}
		if err := in.unpack(&f, func(h header, body []byte) { got = append(got, message{h, bytes.Clone(body)}) }); err != nil {
			t.Fatal(err)
		}
	}
	return got
}

func TestFramesCarryEveryMessageWhole(t *testing.T) {
	nearChunks := rapid.Custom(func(t *rapid.T) int {
		return rapid.IntRange(1, 2).Draw(t, "chunks")*chunkBytes + rapid.IntRange(-maxHeaderBytes, 1).Draw(t, "off")
	})
	noise := make([]byte, 3*chunkBytes)
	for i := range noise {
		noise[i] = byte(i % 251)
	}
	rapid.Check(t, func(t *rapid.T) {
		out, in := new(outbox), &inbox{maxMessageBytes: len(noise)}
		var sent, got []message
		for i, size := range rapid.SliceOfN(rapid.OneOf(rapid.IntRange(0, 100), nearChunks), 1, 10).Draw(t, "sizes") {
			m := message{header{uint64(i) << 60, rapid.Byte().Draw(t, "kind"), rapid.Uint64().Draw(t, "deadline")}, noise[i : i+size]}
			out.add(m.header, pack(new(wire.Raw(m.body))))
			sent, got = append(sent, m), append(got, drain(t, out, in, rapid.IntRange(0, 1).Draw(t, "frames"))...)
		}
		got = append(got, drain(t, out, in, 100)...)
		if len(got) != len(sent) || out.bytes != 0 {
			t.Fatalf("%d of %d messages came, and %d bytes are left", len(got), len(sent), out.bytes)
		}
		for _, m := range sent {
			if !slices.ContainsFunc(got, m.equal) {
				t.Fatalf("the message %v, of %d bytes, did not come whole", m.header, len(m.body))
			}
		}
	})
}

func TestASmallMessageOvertakesALargeOne(t *testing.T) {
	out, in := new(outbox), &inbox{maxMessageBytes: MaxMessageBytes}
	out.add(header{id: 1}, pack(new(make(wire.Raw, 8*chunkBytes))))
	drain(t, out, in, 2)
	out.add(header{id: 2}, pack(nil))
	if got := drain(t, out, in, 1); len(got) != 1 || got[0].id != 2 {
		t.Errorf("the next frame completed %d messages, want only the small one", len(got))
	}
}

var malformedFrames = map[string]*wire.Frame{
	"past the end": {Messages: []byte{0, 0, 0, 4, 1, 1, 1}},
	"runs past":    {Messages: []byte{0, 0}},
	"no header":    {Messages: []byte{0, 0, 0, 1, 7}},
	"no deadline":  {Chunk: []byte{7, 1, 0x80}, LastChunk: true},
	"wrong size":   {Chunk: []byte{7, 1, 1}},
}

func TestAMalformedFrameIsNamed(t *testing.T) {
	for words, f := range malformedFrames {
		err := (&inbox{maxMessageBytes: 100}).unpack(f, func(h header, _ []byte) { t.Errorf("%s: delivered %v", words, h) })
		failure, _ := errors.AsType[*wire.Failure](err)
		wantFailure(t, failure, wire.Code_INVALID, words)
	}
}

func FuzzUnpack(f *testing.F) {
	for _, frame := range malformedFrames {
		f.Add(frame.Messages, frame.Chunk, frame.LastChunk, false)
	}
	f.Add([]byte{0, 0, 0, 4, 1, 2, 3, 'a', 0, 0, 0, 3, 2, 2, 3}, []byte{9, 2, 3, 'b'}, true, true)
	f.Add([]byte(nil), make([]byte, 65), true, true)
	f.Fuzz(func(t *testing.T, messages, chunk []byte, last, afterChunk bool) {
		const limit = chunkBytes + 64
		in, offered := &inbox{maxMessageBytes: limit}, len(messages)+len(chunk)
		if afterChunk {
			if err := in.unpack(&wire.Frame{Chunk: make([]byte, chunkBytes)}, nil); err != nil {
				t.Fatal(err)
			}
			offered += chunkBytes
		}
		err := in.unpack(&wire.Frame{Messages: messages, Chunk: chunk, LastChunk: last}, func(h header, body []byte) {
			offered -= len(body)
			again, rest, err := parseMessage(appendMessage(nil, h, new(wire.Raw(body)), len(body)))
			if err != nil || !(message{h, body}).equal(message{again, rest}) {
				t.Errorf("the message %v came back as %v, %v", h, again, err)
			}
		})
		if _, named := errors.AsType[*wire.Failure](err); err != nil && !named {
			t.Errorf("the error has no class: %v", err)
		}
		if offered < 0 || err == nil && in.chunkBytes > limit {
			t.Errorf("%d bytes were made up, and %d are held", -offered, in.chunkBytes)
		}
	})
}
