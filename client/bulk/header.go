package bulk

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// headerRows is how many rows are searched for the header.
const headerRows = 100

// sepLine is how a file tells Excel its delimiter.
var sepLine = regexp.MustCompile(`^(?i)"?sep=([^"\r\n])"?[,;\t]*\r?\n`)

// A header is a row that may name a table's columns.
type header struct {
	dialect
	line  int
	names []string // without the spaces around them
	key   int      // the key's column, or -1
	// rival is the line of a row above that is as wide, or 0.
	rival int
}

// findHeader looks in the start of a table for the first row that names the
// key's column. The delimiter is the one under which there is such a row.
func findHeader(head []byte, o ReadOptions) (header, error) {
	delimiters := []rune{',', ';', '\t', '|'}
	if sep := sepLine.FindSubmatch(head); sep != nil {
		delimiters = bytes.Runes(sep[1])
		head = head[len(sep[0])-1:] // a blank line stays, for the numbering
	}
	if o.Delimiter != 0 {
		delimiters = []rune{o.Delimiter}
	}
	if d := delimiters[0]; d == 0 || d == utf8.RuneError || !utf8.ValidRune(d) || strings.ContainsRune("\"\r\n", d) {
		return header{}, fmt.Errorf("%q cannot be a delimiter", d)
	}
	var found, others []header
	var unread error
	for _, delimiter := range delimiters {
		rows, err := headRows(head, dialect{delimiter: delimiter, noQuotes: o.NoQuotes}, o)
		if unread = cmp.Or(unread, err); len(rows) > 0 && rows[len(rows)-1].key >= 0 {
			found = append(found, rows[len(rows)-1])
		}
		others = append(others, rows...)
	}
	wider := func(a, b header) int { return filled(b.names) - filled(a.names) }
	switch {
	case len(found) > 0:
		h := slices.MinFunc(found, func(a, b header) int { return cmp.Or(a.line-b.line, wider(a, b)) })
		return h, h.check()
	case bytes.Contains(head[:min(len(head), 512)], []byte{0}):
		return header{}, errors.New("the input is not text, or is UTF-16 with no byte order mark; for that, pass --encoding utf-16le")
	case errors.Is(unread, errNotUTF8), len(others) == 0 && unread != nil:
		return header{}, unread
	case len(others) == 0 && o.HeaderLine > 0:
		return header{}, fmt.Errorf("no row starts on line %d, so that is not the header", o.HeaderLine)
	case len(others) == 0:
		return header{}, errors.New("the input is empty: it has no header and no rows")
	}
	h := slices.MinFunc(others, wider)
	return header{}, atLine(h.line, fmt.Errorf("no single column is named %.80q; the columns seem to be %s", o.Key, listed(h.names)))
}

// headRows returns the rows that could be the header, up to the first that
// names the key's column, and why the first of the others could not be read.
func headRows(head []byte, d dialect, o ReadOptions) (rows []header, unread error) {
	start := func(d dialect) *cellReader { return newCellReader(bufio.NewReader(bytes.NewReader(head)), d) }
	// Trimming would take tabs for spaces, and lose empty cells.
	d.spaced = !d.noQuotes && !isBlank(string(d.delimiter))
	for cells, tried := start(d), 0; tried < headerRows || cells.lines.last < o.HeaderLine; tried++ {
		names, line, err := cells.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if o.HeaderLine > 0 && line != o.HeaderLine {
			continue
		}
		if err != nil {
			unread = cmp.Or(unread, atLine(line, err))
			continue
		}
		h := header{dialect: d, line: line}
		for _, name := range names {
			h.names = append(h.names, strings.TrimSpace(name))
		}
		h.spaced = d.spaced && len(names) > 1 && cells.countUnquoted(cells.delimiter+" ") >= len(names)-1
		if h.key = findName(h.names, strings.TrimSpace(o.Key)); h.key < 0 {
			rows = append(rows, h)
			continue
		}
		if i := slices.IndexFunc(rows, func(above header) bool { return filled(above.names) >= filled(names) }); i >= 0 {
			h.rival = rows[i].line
		}
		return append(rows, h), unread
	}
	return rows, unread
}

func (h header) check() error {
	if h.rival > 0 {
		// The key's name may be a mere cell, in a table with another header.
		return atLine(h.line, fmt.Errorf("this row has %.80q, but line %d above it is as wide, and may be the header or data; if line %d is the header, pass --header-line %[3]d", h.names[h.key], h.rival, h.line))
	}
	columns := map[string]int{}
	for i, name := range h.names {
		if first := columns[name]; first > 0 && name != "" {
			return atLine(h.line, fmt.Errorf("columns %d and %d are both named %.80q; rename one", first, i+1, name))
		}
		columns[name] = i + 1
	}
	return nil
}
