package link

import (
	"bytes"
	"encoding/binary"

	"github.com/shoal/shoal/client/wire"
)

// A message is a header and a protobuf body. In Frame.Messages each follows
// its length, in four bytes. The header is:
//
//	id        uvarint
//	kind      one byte: a call's method, or a reply's outcome
//	deadline  uvarint, in microseconds; zero in a reply
type header struct {
	id       uint64
	kind     byte
	deadline uint64
}

const (
	lengthBytes    = 4
	maxHeaderBytes = 2*binary.MaxVarintLen64 + 1
	// maxFrameMessages is more than a batch holds, even of the shortest messages.
	maxFrameMessages = batchBytes / lengthBytes
)

// The outcomes of a call.
const (
	outcomeOK     = 0 // the body is the method's reply
	outcomeFailed = 1 // the body is a wire.Failure
)

func appendMessage(b []byte, h header, body wire.Message, size int) []byte {
	b = binary.AppendUvarint(append(binary.AppendUvarint(b, h.id), h.kind), h.deadline)
	if size == 0 {
		return b
	}
	return wire.Append(b, body, size)
}

func malformed(problem string) error {
	return wire.Fail(wire.Code_INVALID, "malformed frame: %s", problem)
}

func parseMessage(b []byte) (h header, body []byte, err error) {
	id, n := binary.Uvarint(b)
	if n <= 0 || n == len(b) {
		return h, nil, malformed("a message has no header")
	}
	deadline, m := binary.Uvarint(b[n+1:])
	if m <= 0 {
		return h, nil, malformed("a message has no deadline")
	}
	return header{id, b[n], deadline}, b[n+1+m:], nil
}

// countMessages returns how many messages unpack finds in f, if it is well formed.
func countMessages(f *wire.Frame) (count int) {
	for at := uint64(0); at+lengthBytes <= uint64(len(f.Messages)); count++ {
		at += lengthBytes + uint64(binary.BigEndian.Uint32(f.Messages[at:]))
	}
	if f.LastChunk {
		count++
	}
	return count
}

// An inbox turns frames back into messages.
type inbox struct {
	maxMessageBytes int
	chunks          [][]byte
	chunkBytes      int
}

// unpack calls each for every message that f holds or completes.
func (in *inbox) unpack(f *wire.Frame, each func(header, []byte)) error {
	deliver := func(b []byte) error {
		h, body, err := parseMessage(b)
		if err == nil {
			each(h, body)
		}
		return err
	}
	for rest := f.Messages; len(rest) > 0; {
		if len(rest) < lengthBytes || uint64(binary.BigEndian.Uint32(rest)) > uint64(len(rest)-lengthBytes) {
			return malformed("a message runs past the end")
		}
		end := lengthBytes + int(binary.BigEndian.Uint32(rest))
		if err := deliver(rest[lengthBytes:end:end]); err != nil {
			return err
		}
		rest = rest[end:]
	}
	if len(f.Chunk) == 0 {
		return nil
	}
	if !f.LastChunk && len(f.Chunk) != chunkBytes {
		return malformed("a chunk has the wrong size")
	}
	if in.chunkBytes += len(f.Chunk); in.chunkBytes > in.maxMessageBytes {
		return wire.Fail(wire.Code_TOO_LARGE, "a message is over the limit of %d bytes", in.maxMessageBytes)
	}
	in.chunks = append(in.chunks, f.Chunk)
	if !f.LastChunk {
		return nil
	}
	whole := bytes.Join(in.chunks, nil)
	in.chunks, in.chunkBytes = nil, 0
	return deliver(whole)
}
