package bulk

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	// maxWindowBytes bounds what a zstd header can make the decoder allocate.
	// Only zstd's --long and --ultra go past it.
	maxWindowBytes = 32 << 20
	// Input may expand to freeBytes, which holds the longest line of an export,
	// and to maxExpansion times its size beyond that. Tables shrink 3 to 30 times.
	freeBytes    = 256 << 20
	maxExpansion = 250

	unpackFirst = "if you trust it, decompress it into a pipe and import that"
)

// Compress returns a writer to w that compresses as the file name says: gzip
// for .gz, zstd for .zst, and otherwise not at all. Close ends the stream, and
// leaves w open.
func Compress(w io.Writer, name string) (io.WriteCloser, error) {
	switch ext := strings.ToLower(filepath.Ext(name)); ext {
	case ".gz", ".gzip":
		return gzip.NewWriter(w), nil
	case ".zst", ".zstd":
		return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true))
	case ".bz2", ".xz", ".zip", ".lz4", ".7z":
		return nil, fmt.Errorf("%s files cannot be written; use .gz or .zst", ext)
	}
	return uncompressed{w}, nil
}

type uncompressed struct{ io.Writer }

func (uncompressed) Close() error { return nil }

// foreign says how files begin that are easily taken for ones that can be read.
var foreign = map[string]string{
	"PK\x03\x04":       "a zip archive or an Excel workbook; unpack it, or save the sheet as CSV",
	"\xd0\xcf\x11\xe0": "an Excel workbook; save the sheet as CSV",
	"\xfd7zXZ":         "compressed with xz; " + unpackFirst,
	"SHOALBAK":         `a backup; "shoal restore" reads it`,
	"BZh91AY":          "compressed with bzip2; " + unpackFirst,
}

// decompress tells gzip and zstd by their first bytes, so it needs no file
// name. Neither decoder starts a goroutine, so there is nothing to close.
func decompress(r io.Reader) (io.Reader, error) {
	packed := &countingReader{r: r}
	buffered := bufio.NewReaderSize(packed, chunkBytes)
	head, err := buffered.Peek(8)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	for magic, what := range foreign {
		if bytes.HasPrefix(head, []byte(magic)) {
			return nil, errors.New("the input is " + what)
		}
	}
	e := &expansion{packed: packed}
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		e.name = "gzip"
		e.r, err = gzip.NewReader(buffered)
	case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")), bytes.HasPrefix(head, []byte("\x50\x2a\x4d\x18")):
		e.name = "zstd"
		e.r, err = zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxWindowBytes))
	default:
		return buffered, nil
	}
	return e, e.explain(err)
}

// A countingReader counts the bytes that pass, and keeps r's failure, so that
// it can be told from a decoder's.
type countingReader struct {
	r       io.Reader
	bytes   int64
	failure error
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	if c.bytes += int64(n); err != nil && !errors.Is(err, io.EOF) {
		c.failure = err
	}
	return n, err
}

// An expansion is a decoder that refuses a decompression bomb.
type expansion struct {
	name   string
	r      io.Reader
	packed *countingReader
	bytes  int64
}

func (e *expansion) Read(p []byte) (int, error) {
	n, err := e.r.Read(p)
	if e.bytes += int64(n); e.bytes > freeBytes+maxExpansion*e.packed.bytes {
		return 0, fmt.Errorf("the %s data expands more than %d times, like a decompression bomb; %s", e.name, maxExpansion, unpackFirst)
	}
	return n, e.explain(err)
}

func (e *expansion) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case e.packed.failure != nil:
		return e.packed.failure
	case errors.Is(err, io.EOF):
		return io.EOF
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the %s data is cut short", e.name)
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return fmt.Errorf("the zstd data needs more than %d MiB to decode; %s", maxWindowBytes>>20, unpackFirst)
	}
	return fmt.Errorf("the %s data is damaged: %w", e.name, err)
}
