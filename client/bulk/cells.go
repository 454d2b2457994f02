package bulk

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxColumns is Excel's. It keeps a row of bare delimiters from taking forty
// times its size in memory.
const maxColumns = 16384

// A dialect is how a table's text divides into cells.
type dialect struct {
	delimiter rune
	noQuotes  bool
	spaced    bool // a space follows each delimiter
}

// A cellReader reads a table's rows. It gathers the text of each before
// encoding/csv sees it, because that has no limit on a row's size.
type cellReader struct {
	lines            lineReader
	delimiter, blank string
	noQuotes         bool
	row              bytes.Reader
	buffered         bufio.Reader // csv's, over row
	csv              *csv.Reader
}

func newCellReader(text *bufio.Reader, d dialect) *cellReader {
	c := &cellReader{delimiter: string(d.delimiter), blank: string(d.delimiter) + whitespace, noQuotes: d.noQuotes}
	c.lines = lineReader{r: text, mostBlank: maxBlankLines, fits: func(text, piece []byte) bool { return len(text)+len(piece) <= maxRowBytes }}
	c.buffered.Reset(&c.row)
	c.csv = csv.NewReader(&c.buffered)
	c.csv.Comma, c.csv.TrimLeadingSpace, c.csv.FieldsPerRecord, c.csv.ReuseRecord = d.delimiter, d.spaced, -1, true
	return c
}

// next returns the next row that is not blank, and the line on which it starts.
// The slice is valid until the next call.
func (c *cellReader) next() (cells []string, line int, err error) {
	for {
		err = c.lines.next(c.blank)
		if line = c.lines.last; err == nil {
			cells, err = c.split()
		}
		if errors.Is(err, errTooLong) {
			err = fmt.Errorf("the row has more than %d MiB, or a quote that is never closed; a value has at most 8 MiB", maxRowBytes>>20)
		}
		if err != nil || filled(cells) > 0 {
			return cells, line, err
		}
	}
}

func (c *cellReader) split() ([]string, error) {
	quoted := c.opensQuote()
	for counted, quotes := 0, 0; quoted; {
		quotes += bytes.Count(c.lines.text[counted:], []byte(`"`))
		if counted = len(c.lines.text); quotes%2 == 0 {
			break
		}
		if err := c.lines.extend(); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
	}
	text := c.text()
	if !utf8.Valid(text) {
		return nil, errNotUTF8
	}
	if len(text) >= maxColumns && c.countUnquoted(c.delimiter) >= maxColumns {
		return nil, fmt.Errorf("the row has more than %d cells", maxColumns)
	}
	// Many programs write tabs with no quoting, so there 5" is just a cell.
	if c.noQuotes || !quoted && c.delimiter == "\t" {
		return strings.Split(string(text), c.delimiter), nil
	}
	c.row.Reset(text)
	c.buffered.Reset(&c.row) // a bad row may have left some of its lines unread
	cells, err := c.csv.Read()
	if _, ok := errors.AsType[*csv.ParseError](err); ok {
		err = fmt.Errorf(`cell %d has a stray or unclosed quote; put the cell in quotes and double those inside it, or pass --no-quotes if quotes mean nothing in this file`, len(cells)+1)
	}
	return cells, err
}

// opensQuote reports whether a cell of the current line starts with a quote.
func (c *cellReader) opensQuote() bool {
	if c.noQuotes {
		return false
	}
	for before := range bytes.SplitAfterSeq(c.lines.text, []byte(`"`)) {
		before, quote := bytes.CutSuffix(before, []byte(`"`))
		if c.csv.TrimLeadingSpace {
			before = bytes.TrimRight(before, " ")
		}
		if quote && bytes.HasSuffix(before, []byte(c.delimiter)) {
			return true
		}
	}
	return c.lines.text[0] == '"'
}

// text is the current row without its line end, which is CR CR LF where a program
// has written CRLF to a text file on Windows.
func (c *cellReader) text() []byte { return bytes.TrimRight(c.lines.text, "\r\n") }

// countUnquoted counts how often the current row has s outside quotes.
func (c *cellReader) countUnquoted(s string) (n int) {
	quoted, inside := c.opensQuote(), false
	for part := range bytes.SplitSeq(c.text(), []byte(`"`)) {
		if !inside {
			n += bytes.Count(part, []byte(s))
		}
		inside = quoted && !inside
	}
	return n
}

func isBlank(cell string) bool { return strings.TrimSpace(cell) == "" }

// filled counts the cells that are not blank.
func filled(cells []string) (n int) {
	for _, cell := range cells {
		if !isBlank(cell) {
			n++
		}
	}
	return n
}

// listed shows the first few of names.
func listed(names []string) string {
	const shown = 12
	quoted := make([]string, 0, shown+1)
	for _, name := range names[:min(len(names), shown)] {
		quoted = append(quoted, fmt.Sprintf("%.40q", name))
	}
	if len(names) > shown {
		quoted = append(quoted, "...")
	}
	return strings.Join(quoted, ", ")
}

// findName returns the place of name among names, or of the only one that
// differs from it just in case, or -1.
func findName(names []string, name string) int {
	if i := slices.Index(names, name); i >= 0 {
		return i
	}
	like := func(other string) bool { return strings.EqualFold(other, name) }
	i := slices.IndexFunc(names, like)
	if slices.ContainsFunc(names[i+1:], like) {
		return -1
	}
	return i
}
