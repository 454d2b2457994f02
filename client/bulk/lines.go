package bulk

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

const (
	// maxLineBytes fits the largest record with every byte escaped as \u0000.
	maxLineBytes = 6*wire.MaxRecordBytes + 1<<20
	// chunkBytes is how much is read or written at a time.
	chunkBytes = 64 << 10
)

// Lines reads an export from r, one line at a time. A byte order mark, CRLF
// and blank lines are accepted. The first bad line ends it, with an error that
// gives the line's number.
func Lines(r io.Reader) Source { return lines(r, maxLineBytes) }

func lines(r io.Reader, limit int) Source {
	return func(yield func(client.Row, error) bool) {
		text := bufio.NewReaderSize(transform.NewReader(bufio.NewReaderSize(r, chunkBytes), unicode.BOMOverride(transform.Nop)), chunkBytes)
		var line []byte
		for number, last := 1, false; !last; number++ {
			var err error
			line, err = readLine(text, line[:0], limit)
			var row client.Row
			if last = errors.Is(err, io.EOF); err == nil || last {
				if len(bytes.TrimSpace(line)) == 0 {
					continue
				}
				row, err = parseLine(line)
			}
			if err != nil {
				yield(client.Row{}, fmt.Errorf("line %d: %w", number, err))
				return
			}
			if !yield(row, nil) {
				return
			}
		}
	}
}

// readLine appends the next line to line. bufio.Scanner would search a long
// line from its start after every read.
func readLine(r *bufio.Reader, line []byte, limit int) ([]byte, error) {
	for {
		piece, err := r.ReadSlice('\n')
		if len(line)+len(piece) > limit {
			return nil, fmt.Errorf("it has more than %d bytes, which no line of an export has", limit)
		}
		if line = append(line, piece...); !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

// parseLine relies on this codec to refuse what encoding/json would alter or
// pass over: invalid UTF-8, half a surrogate pair and a repeated field.
func parseLine(line []byte) (client.Row, error) {
	var l Line
	if err := json.Unmarshal(line, &l, json.RejectUnknownMembers(true)); err != nil {
		return client.Row{}, explain(err)
	}
	return l.row()
}

const lineShape = `each line must be one object such as {"key":"k","value":"v"}`

// explain words a decoding error in terms of the format, not of Go types.
func explain(err error) error {
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("bad JSON at byte %d: %w; %s", e.ByteOffset+1, e.Err, lineShape)
	}
	e, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	field := e.JSONPointer.LastToken()
	if errors.Is(err, json.ErrUnknownName) {
		return fmt.Errorf("unknown field %.80q; the fields are key, key_base64, value, value_base64, content_type, expires and siblings", field)
	}
	switch field {
	case "":
		return errors.New(lineShape)
	case "key", "value", "content_type":
		return fmt.Errorf("%q must be a string", field)
	case "key_base64", "value_base64":
		return fmt.Errorf("%q must be a string in standard base64, with padding", field)
	case "expires":
		return errors.New(`"expires" must be an RFC 3339 time such as "2030-01-02T15:04:05Z"`)
	}
	return errors.New(`"siblings" must be a list of objects such as {"value":"v"}`)
}
