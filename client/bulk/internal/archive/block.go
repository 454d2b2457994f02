package archive

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/shoal/shoal/client/wire"
)

// Format is the version of the file.
const Format = version

const (
	magic = "SHOALBAK"
	// version is the one that is written, and the newest that is read.
	version = 1

	// A block is closed once its records have fullBlockBytes, so the largest is
	// that and one more key and value.
	fullBlockBytes = 1 << 20
	maxBlockBytes  = fullBlockBytes + wire.MaxValueBytes + 64<<10
	maxPackedBytes = maxBlockBytes + 64<<10
)

// ErrDamaged marks a file that is not a whole backup.
var ErrDamaged = errors.New("the backup is damaged")

func damagedf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// A checksum covers all that came before it but the other checksums, so blocks
// that are missing, repeated or out of order fail like altered ones.
type checksum uint32

func (c *checksum) add(p []byte) {
	*c = checksum(crc32.Update(uint32(*c), crc32.MakeTable(crc32.Castagnoli), p))
}

type blockWriter struct {
	w       io.Writer
	encoder *zstd.Encoder
	sum     checksum
	out     []byte // what is yet to be written
	bytes   int64
}

func newBlockWriter(w io.Writer) (*blockWriter, error) {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(fullBlockBytes))
	return &blockWriter{w: w, encoder: encoder, out: binary.BigEndian.AppendUint32([]byte(magic), version)}, err
}

func (b *blockWriter) write(records []byte) error {
	start := len(b.out) + 4
	b.out = b.encoder.EncodeAll(records, append(b.out, 0, 0, 0, 0))
	binary.BigEndian.PutUint32(b.out[start-4:], uint32(len(b.out)-start))
	b.sum.add(b.out)
	b.out = binary.BigEndian.AppendUint32(b.out, uint32(b.sum))
	n, err := b.w.Write(b.out)
	b.out, b.bytes = b.out[:0], b.bytes+int64(n)
	return err
}

type blockReader struct {
	r               io.Reader
	decoder         *zstd.Decoder
	sum             checksum
	packed, records []byte
	offset          int64
}

func newBlockReader(r io.Reader) (*blockReader, error) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBlockBytes))
	if err != nil {
		return nil, err
	}
	b := &blockReader{r: r, decoder: decoder}
	start, err := b.take(len(magic) + 4)
	if n := min(int(b.offset), len(magic)); string(start[:n]) != magic[:n] {
		return nil, errors.New(`it is not a backup, or is damaged: it does not start with ` + magic + `; an export is read by "shoal import"`)
	}
	if err != nil {
		return nil, err
	}
	if v := binary.BigEndian.Uint32(start[len(magic):]); v != version {
		return nil, fmt.Errorf("the backup has format %d, and this release reads format %d; use a newer release, unless the file is damaged", v, version)
	}
	b.sum.add(start)
	return b, nil
}

// take reads n bytes, which are valid until the next call.
func (b *blockReader) take(n int) ([]byte, error) {
	b.packed = slices.Grow(b.packed[:0], n)[:n]
	got, err := io.ReadFull(b.r, b.packed)
	if b.offset += int64(got); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = damagedf("it is cut short, after %d bytes", b.offset)
	}
	return b.packed, err
}

// read returns the records of the next block, which are valid until the next call.
func (b *blockReader) read() ([]byte, error) {
	at := b.offset
	prefix, err := b.take(4)
	if err != nil {
		return nil, err
	}
	b.sum.add(prefix)
	length := binary.BigEndian.Uint32(prefix)
	if length > maxPackedBytes {
		return nil, damagedf("the block at byte %d claims %d bytes", at, length)
	}
	packed, err := b.take(int(length) + 4)
	if err != nil {
		return nil, err
	}
	if b.sum.add(packed[:length]); uint32(b.sum) != binary.BigEndian.Uint32(packed[length:]) {
		return nil, damagedf("the block at byte %d fails its checksum", at)
	}
	if b.records, err = b.decoder.DecodeAll(packed[:length], b.records[:0]); err != nil {
		return nil, damagedf("the block at byte %d cannot be decompressed: %v", at, err)
	}
	return b.records, nil
}

// expectEnd refuses bytes after the last block, which may be a second backup.
func (b *blockReader) expectEnd() error {
	switch _, err := io.ReadFull(b.r, make([]byte, 1)); {
	case err == nil:
		return damagedf("there is more after its end, at byte %d", b.offset)
	case !errors.Is(err, io.EOF):
		return err
	}
	return nil
}
