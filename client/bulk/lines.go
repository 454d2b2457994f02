package bulk

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/shoal/shoal/client"
	"github.com/shoal/shoal/client/wire"
)

const (
	// maxPlainBytes fits the largest record in base64.
	maxPlainBytes = wire.MaxRecordBytes/3*4 + 1<<20
	// maxLineBytes fits it with every byte escaped as \u0000.
	maxLineBytes = 6*wire.MaxRecordBytes + 1<<20
)

// exportParser reads an export, whose lines have at most limit bytes.
func exportParser(text *bufio.Reader, limit int) parser {
	escapes := 0
	lines := lineReader{r: text, mostBlank: maxBlankLines, fits: func(text, piece []byte) bool {
		if len(text) == 0 {
			escapes = 0
		}
		// Only escapes make a good line longer, so a bad one is known early.
		escapes += bytes.Count(piece, []byte(`\`))
		return len(text)+len(piece) <= min(limit, maxPlainBytes+5*escapes)
	}}
	first := true
	return func() (row client.Row, line int, err error) {
		switch err = lines.next(whitespace); {
		case errors.Is(err, errTooLong):
			err = errors.New("it has more than any line of an export: a value has at most 8 MiB, and a key's siblings 32 MiB")
		case err == nil:
			if row, err = parseLine(lines.text); err != nil && bytes.Contains(lines.text, []byte("}\r{")) {
				return row, lines.last, errors.New("the lines end with CR alone; save the file with LF or CRLF")
			}
		default:
			return row, lines.last, err
		}
		if err != nil && first {
			err = fmt.Errorf("%w. If this is not an export, but a table or other JSON, name the key's column with --key", err)
		}
		first = false
		return row, lines.last, err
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
		return fmt.Errorf("unknown field %.80q; the fields are key, key_base64, value, value_base64, counter, content_type, expires and siblings", field)
	}
	switch field {
	case "":
		return errors.New(lineShape)
	case "key", "value", "content_type":
		return fmt.Errorf("%q must be a string", field)
	case "key_base64", "value_base64":
		return fmt.Errorf("%q must be a string in standard base64, with padding", field)
	case "counter":
		return errors.New(`"counter" must be true or false`)
	case "expires":
		return errors.New(`"expires" must be an RFC 3339 time such as "2030-01-02T15:04:05Z"`)
	}
	return errors.New(`"siblings" must be a list of objects such as {"value":"v"}`)
}
