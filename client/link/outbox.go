package link

import (
	"encoding/binary"

	"github.com/shoal/shoal/client/wire"
)

const (
	// chunkBytes is the most that a frame holds of a large message, and the
	// size from which a message is large.
	chunkBytes = 128 << 10
	// batchBytes is the size at which a frame takes no more small messages.
	batchBytes = 256 << 10
	// queueBytes is the backlog at which an outbox is full.
	queueBytes = 24 << 20
)

// An outbox holds encoded messages until they are sent. Its owner locks it.
type outbox struct {
	full  [][]byte // batches of small messages
	open  []byte   // the batch being filled
	spare []byte   // the batch last taken, whose memory is used again
	large [][]byte // what is left of each large message
	bytes int
}

// A parcel is a message on its way into an outbox. A large one is encoded
// here, before any lock is taken, behind room for its header.
type parcel struct {
	body    wire.Message
	size    int
	encoded []byte
}

func pack(body wire.Message) parcel {
	if body == nil {
		return parcel{}
	}
	p := parcel{body: body, size: body.SizeVT()}
	if p.size >= chunkBytes {
		p.encoded = wire.Append(make([]byte, maxHeaderBytes, maxHeaderBytes+p.size), body, p.size)
	}
	return p
}

func (o *outbox) add(h header, p parcel) {
	if p.encoded != nil {
		head := appendMessage(make([]byte, 0, maxHeaderBytes), h, nil, 0)
		whole := p.encoded[maxHeaderBytes-len(head):]
		copy(whole, head)
		o.large = append(o.large, whole)
		o.bytes += len(whole)
		return
	}
	start := len(o.open)
	o.open = appendMessage(binary.BigEndian.AppendUint32(o.open, 0), h, p.body, p.size)
	binary.BigEndian.PutUint32(o.open[start:], uint32(len(o.open)-start-lengthBytes))
	o.bytes += len(o.open) - start
	if len(o.open) >= batchBytes {
		o.full, o.open = append(o.full, o.open), nil
	}
}

// take moves the next frame's worth into f, which is valid until the next take.
func (o *outbox) take(f *wire.Frame) {
	f.Chunk, f.LastChunk = nil, false
	if len(o.full) > 0 {
		f.Messages, o.full[0], o.full = o.full[0], nil, o.full[1:]
	} else {
		f.Messages, o.open, o.spare = o.open, o.spare[:0], o.open
	}
	if len(o.large) > 0 {
		n := min(len(o.large[0]), chunkBytes)
		f.Chunk, o.large[0] = o.large[0][:n], o.large[0][n:]
		if f.LastChunk = len(o.large[0]) == 0; f.LastChunk {
			o.large[0], o.large = nil, o.large[1:]
		}
	}
	o.bytes -= len(f.Messages) + len(f.Chunk)
}
