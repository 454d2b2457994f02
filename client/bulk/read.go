package bulk

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

const (
	// chunkBytes is how much is read or written at a time.
	chunkBytes = 64 << 10
	// headBytes is how much is looked at to tell the format and find a header.
	headBytes = 256 << 10
	// maxRowBytes bounds the text of a table's row or a JSON object. It leaves
	// room for indentation around the largest value.
	maxRowBytes = wire.MaxValueBytes + wire.MaxValueBytes/2
)

// ReadOptions say how Read is to understand its input.
type ReadOptions struct {
	// Key names the column or field that holds each row's key. If it is empty,
	// the input is an export.
	Key string
	// Encoding is that of text with no byte order mark. Nil means UTF-8.
	Encoding encoding.Encoding

	// Delimiter parts a table's cells. Zero means whichever of comma, semicolon,
	// tab and bar gives a header with Key in it.
	Delimiter rune
	// HeaderLine is the line of a table's header, from 1. Zero means the first
	// line with Key in it.
	HeaderLine int
	// NoQuotes makes " an ordinary character in a table.
	NoQuotes bool
	// Note, if set, is told of the lines above a table's header, which are left
	// out, of a header that spells Key differently, and of a last row of totals.
	Note func(text string)

	// Repeated, if set, is told of each row whose key an earlier row had, and
	// the row is yielded. Otherwise such a row is an error.
	Repeated func(Repeat)
	// SkipRepeatCheck saves looking for repeats, in input known to have none.
	SkipRepeatCheck bool
}

// A Repeat is a row whose key an earlier row had.
type Repeat struct {
	Key             string
	Line, FirstLine int
}

func (r Repeat) Error() string {
	return fmt.Sprintf("the key %.80q is also on line %d", r.Key, r.FirstLine)
}

// A parser returns the next row and the line on which it starts. Its error is
// io.EOF at the end, and otherwise belongs to that line.
type parser func() (row client.Row, line int, err error)

// Read streams rows from r, which may be compressed with gzip or zstd.
//
// With o.Key, r is CSV, TSV, JSON Lines or a JSON array, as its first bytes
// show, and each row or object becomes one JSON value. Cells stay strings, and
// numbers in JSON keep their digits. Without, r is an export.
//
// The first bad row ends it, with an error that gives the line. To find
// repeated keys among very many, it uses a file in os.TempDir.
func Read(r io.Reader, o ReadOptions) Source {
	return func(yield func(client.Row, error) bool) {
		next, err := o.open(r)
		if err != nil {
			yield(client.Row{}, err)
			return
		}
		seen := newKeyLines(keyMemoryBytes)
		defer seen.close()
		for {
			row, line, err := next()
			if errors.Is(err, io.EOF) {
				return
			}
			if err == nil {
				err = row.Check()
			}
			if err == nil && !o.SkipRepeatCheck {
				err = o.checkRepeat(seen, row.Key, line)
			}
			if err != nil {
				yield(client.Row{}, atLine(line, err))
				return
			}
			if !yield(row, nil) {
				return
			}
		}
	}
}

// Lines reads an export from r, like Read. A key may come more than once.
func Lines(r io.Reader) Source { return Read(r, ReadOptions{SkipRepeatCheck: true}) }

func atLine(line int, err error) error { return fmt.Errorf("line %d: %w", line, err) }

// jsonStart does not match a header such as [id],[name]. It does match JSON
// under a comment or a code fence, which so gets the better error.
var jsonStart = regexp.MustCompile(`^(\s*(//|` + "```" + `).*\n)*\s*(\{\s*("|'|\}|\w+\s*:|$)|\[\s*([][{"\d]|$))`)

func (o ReadOptions) open(r io.Reader) (parser, error) {
	r, err := decompress(r)
	if err != nil {
		return nil, atLine(1, err)
	}
	var decoder transform.Transformer = transform.Nop
	if o.Encoding != nil && o.Encoding != unicode.UTF8 { // whose decoder would replace bad bytes
		decoder = o.Encoding.NewDecoder()
	}
	text := bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(decoder)), headBytes)
	if o.Key == "" {
		return exportParser(text, maxLineBytes), nil
	}
	head, err := text.Peek(headBytes)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case jsonStart.Match(head):
		return newObjects(text, o.Key).next, nil
	}
	t, err := openTable(text, head, o)
	if err != nil {
		return nil, err
	}
	return t.next, nil
}

func (o ReadOptions) checkRepeat(seen *keyLines, key string, line int) error {
	first, err := seen.add(key, line)
	switch {
	case err != nil:
		return fmt.Errorf("keep the keys in a temporary file, to find repeats: %w; set TMPDIR to a directory with room", err)
	case first == 0:
	case o.Repeated == nil:
		return Repeat{key, line, first}
	default:
		o.Repeated(Repeat{key, line, first})
	}
	return nil
}

func (o ReadOptions) notef(format string, args ...any) {
	if o.Note != nil {
		o.Note(fmt.Sprintf(format, args...))
	}
}

// jsonRow is the row that a table's row or a JSON object becomes.
func jsonRow(key string, object []byte) client.Row {
	return client.Row{Key: key, Values: []client.Value{{Data: object}}}
}
