package bulk

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/shoal/shoal/client"
)

// A table turns each row of CSV or TSV into a JSON object of strings.
type table struct {
	header
	cells *cellReader
	// width leaves out the unnamed columns at the end, which rows need not have.
	width  int
	object []byte
	notef  func(format string, args ...any)
	// total is the line of the latest row, if that looks like a sum of the others.
	total int
}

// openTable reads text, which starts with head, through its header.
func openTable(text *bufio.Reader, head []byte, o ReadOptions) (*table, error) {
	if endsLinesWithCR(head) {
		text, head = bufio.NewReaderSize(&crReader{r: text}, chunkBytes), new(crReader).convert(bytes.Clone(head))
	}
	h, err := findHeader(head, o)
	if err != nil {
		return nil, err
	}
	t := &table{header: h, cells: newCellReader(text, h.dialect), width: len(h.names), notef: o.notef}
	for t.width > 0 && t.names[t.width-1] == "" {
		t.width--
	}
	for lines := &t.cells.lines; lines.last < h.line-1; lines.text = lines.text[:0] {
		if err := lines.extend(); err != nil {
			return nil, atLine(lines.last, err)
		}
		if above := bytes.Trim(lines.text, t.cells.blank); len(above) > 0 && !sepLine.Match(lines.text) {
			o.notef("line %d is above the header, and is left out: %.80q", lines.last, above)
		}
	}
	names, _, err := t.cells.next()
	if err == nil && !t.isHeader(names) {
		err = fmt.Errorf("the header does not end within the first %d KiB", headBytes>>10)
	} else if err == nil && t.cells.countUnquoted("\r") > 0 {
		// The rows would pass for names of columns.
		err = errors.New("the header ends with CR alone, unlike the first line; save the file with one kind of line end")
	}
	if err != nil {
		return nil, atLine(h.line, err)
	}
	if name := h.names[h.key]; name != o.Key {
		o.notef("the key's column is %.80q; the values' field names keep the header's letter case", name)
	}
	return t, nil
}

// isHeader looks past a byte order mark, which each of several joined files may have.
func (t *table) isHeader(cells []string) bool {
	return slices.EqualFunc(cells, t.names, func(cell, name string) bool {
		return strings.TrimSpace(cell) == name || strings.TrimSpace(strings.TrimPrefix(cell, "\ufeff")) == name
	})
}

func (t *table) next() (client.Row, int, error) {
	cells, line, err := t.cells.next()
	if err == nil {
		err = t.encode(cells)
	}
	if errors.Is(err, io.EOF) && t.total > 0 {
		t.notef("line %d looks like a row of totals, and is taken as a row like the others", t.total)
	}
	if err != nil {
		return client.Row{}, line, err
	}
	if t.total = 0; findName([]string{"total", "totals", "grand total", "sum"}, strings.TrimSpace(cells[0])) >= 0 {
		t.total = line
	}
	// The key would otherwise keep the whole row in memory.
	return jsonRow(strings.Clone(cells[t.key]), t.object), line, nil
}

func (t *table) encode(cells []string) (err error) {
	switch {
	case len(cells) < t.width:
		return fmt.Errorf("the row has %d of the %d cells that the header on line %d names: %s", len(cells), t.width, t.line, listed(cells))
	case len(cells) > len(t.names) && filled(cells[len(t.names):]) > 0:
		return fmt.Errorf("the row has %d cells, but the header on line %d has %d; a cell with %q in it needs quotes", len(cells), t.line, len(t.names), t.delimiter)
	case isBlank(cells[t.key]):
		return fmt.Errorf("the key is empty: there is nothing in column %.80q", t.names[t.key])
	case t.width > 1 && t.isHeader(cells):
		return errors.New("the header comes again, as when files are joined; remove this line")
	}
	t.object = t.object[:0]
	opening := byte('{')
	for i, name := range t.names[:min(len(cells), len(t.names))] {
		if name == "" {
			if !isBlank(cells[i]) {
				return fmt.Errorf("column %d has %.40q, but no name in the header on line %d; name it", i+1, cells[i], t.line)
			}
			continue
		}
		if t.object, err = jsontext.AppendQuote(append(t.object, opening), name); err != nil {
			return err
		}
		if t.object, err = jsontext.AppendQuote(append(t.object, ':'), cells[i]); err != nil {
			return err
		}
		opening = ','
	}
	t.object = append(t.object, '}')
	return nil
}
