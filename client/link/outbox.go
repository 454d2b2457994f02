package link

import (
	"encoding/binary"
	"sync"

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
	full  []*[]byte // batches of small messages
	open  *[]byte   // the batch being filled, or nil
	taken *[]byte   // the batch last taken, or nil
	large [][]byte  // what is left of each large message
	bytes int
	// added counts the messages since the last frame, and addedBefore those before it.
	added, addedBefore int
}

// batches holds the memory of batches that have been sent.
var batches = sync.Pool{New: func() any { return new([]byte) }}

// A parcel is a message on its way into an outbox. A large one is encoded
// here, before any lock is taken, behind room for its header.
type parcel struct {
	body    wire.Message
	size    int
	encoded []byte
}

func pack(body wire.Message) parcel { return measure(body).sealed() }

func measure(body wire.Message) parcel {
	if body == nil {
		return parcel{}
	}
	return parcel{body: body, size: body.SizeVT()}
}

func (p parcel) large() bool { return p.size >= chunkBytes }

func (p parcel) sealed() parcel {
	if p.large() {
		p.encoded = wire.Append(make([]byte, maxHeaderBytes, maxHeaderBytes+p.size), p.body, p.size)
	}
	return p
}

func (o *outbox) add(h header, p parcel) {
	o.added++
	if p.encoded != nil {
		head := appendMessage(make([]byte, 0, maxHeaderBytes), h, nil, 0)
		whole := p.encoded[maxHeaderBytes-len(head):]
		copy(whole, head)
		o.large = append(o.large, whole)
		o.bytes += len(whole)
		return
	}
	if o.open == nil {
		o.open = batches.Get().(*[]byte)
	}
	start := len(*o.open)
	b := appendMessage(binary.BigEndian.AppendUint32(*o.open, 0), h, p.body, p.size)
	binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start-lengthBytes))
	o.bytes += len(b) - start
	if *o.open = b; len(b) >= batchBytes {
		o.full, o.open = append(o.full, o.open), nil
	}
}

// A frame costs the two ends as much as a few dozen small messages do. So on a
// busy link messages gather: one whose last frame had busyMessages, and which has
// as many other calls under way.
const (
	busyMessages = 8
	gatherBytes  = 64 << 10
)

// ripe reports whether the messages should go now: the link is not busy, or they
// are as many as its other calls, or large.
func (o *outbox) ripe(otherCalls int) bool {
	return min(o.addedBefore, otherCalls) < busyMessages || o.added >= otherCalls || o.bytes >= gatherBytes
}

// rouses reports whether the sender must hear of the message that was just added.
func (o *outbox) rouses(otherCalls int) bool { return o.added == 1 || o.ripe(otherCalls) }

// take moves the next frame's worth into f, which is valid until the next take.
func (o *outbox) take(f *wire.Frame) {
	f.Messages, f.Chunk, f.LastChunk = nil, nil, false
	o.added, o.addedBefore = 0, o.added
	if o.taken != nil {
		*o.taken = (*o.taken)[:0]
		batches.Put(o.taken)
	}
	if len(o.full) > 0 {
		o.taken, o.full[0], o.full = o.full[0], nil, o.full[1:]
	} else {
		o.taken, o.open = o.open, nil
	}
	if o.taken != nil {
		f.Messages = *o.taken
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
