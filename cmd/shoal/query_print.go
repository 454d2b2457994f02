package main

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/shoal/shoal/client"
)

// A rowPrinter prints the result of a query.
type rowPrinter interface {
	print(client.QueryRow) error
	// flush prints what is held back. Given columns, it prints a header even if
	// there has been no row.
	flush(columns []string) error
}

// cellText returns a string without its quotes, and any other cell as it is.
func cellText(cell string) string {
	if cell[0] != '"' {
		return cell
	}
	text, _ := jsontext.AppendUnquote(nil, cell) // a member wrote it
	return string(text)
}

type jsonPrinter struct {
	out        *bufio.Writer
	onTerminal bool
}

func (p jsonPrinter) print(row client.QueryRow) error {
	line, err := row.MarshalJSON()
	if err != nil {
		return err
	}
	if p.onTerminal {
		line = []byte(safeJSON(string(line)))
	}
	_, err = p.out.Write(append(line, '\n'))
	return err
}

func (p jsonPrinter) flush([]string) error { return p.out.Flush() }

type csvPrinter struct {
	out                *csv.Writer
	buffer             *bufio.Writer
	onTerminal, headed bool
}

// newCSVPrinter relies on csv.Writer using a buffer that it is given as its own.
func newCSVPrinter(out *bufio.Writer, onTerminal bool) *csvPrinter {
	return &csvPrinter{out: csv.NewWriter(out), buffer: out, onTerminal: onTerminal}
}

// defuse puts an apostrophe where a spreadsheet would see the start of a formula:
// at the start of the text and, for those that part cells at semicolons or tabs
// whatever the quotes, after these and after line breaks.
func defuse(text string) string {
	var out strings.Builder
	atStart := true
	for _, r := range text {
		if atStart && strings.ContainsRune("=+-@＝＋－＠", r) {
			out.WriteByte('\'')
		}
		out.WriteRune(r)
		atStart = strings.ContainsRune(";\t\r\n", r) || atStart && (r == '"' || unicode.IsSpace(r) || !unicode.IsGraphic(r))
	}
	return out.String()
}

func (p *csvPrinter) field(text string) string {
	if p.onTerminal {
		text = safeText(text)
	}
	return defuse(text)
}

func (p *csvPrinter) head(columns []string) error {
	if p.headed || columns == nil {
		return nil
	}
	p.headed = true
	fields := make([]string, len(columns))
	for i, name := range columns {
		fields[i] = p.field(name)
	}
	return p.out.Write(fields)
}

func (p *csvPrinter) print(row client.QueryRow) error {
	fields := make([]string, len(row.Cells))
	for i, cell := range row.Cells {
		switch {
		case cell == "null":
		case cell[0] == '-': // a number
			fields[i] = cell
		default:
			fields[i] = p.field(cellText(cell))
		}
	}
	if err := p.head(row.Columns); err != nil {
		return err
	}
	if len(fields) == 1 && fields[0] == "" {
		// csv.Writer would leave a blank line, which readers skip.
		_, err := p.buffer.WriteString(`""` + "\n")
		return err
	}
	return p.out.Write(fields)
}

func (p *csvPrinter) flush(columns []string) error {
	err := p.head(columns)
	p.out.Flush()
	return cmp.Or(err, p.out.Error())
}

// A tablePrinter lines up the rows that it holds, and never narrows a column. So
// a long result streams, and may shift to the right as it goes.
type tablePrinter struct {
	out    *bufio.Writer
	held   [][]string
	widths []int
}

const (
	tableHeldRows = 1000
	// widestColumn keeps one long cell from padding all the others.
	widestColumn = 48
)

func (p *tablePrinter) hold(cells []string) {
	line := make([]string, len(cells))
	for i, cell := range cells {
		line[i] = safeLine(cell)
		p.widths[i] = max(p.widths[i], min(utf8.RuneCountInString(line[i]), widestColumn))
	}
	p.held = append(p.held, line)
}

func (p *tablePrinter) head(columns []string) {
	if p.widths == nil && columns != nil {
		p.widths = make([]int, len(columns))
		p.hold(columns)
	}
}

func (p *tablePrinter) print(row client.QueryRow) error {
	p.head(row.Columns)
	cells := make([]string, len(row.Cells))
	for i, cell := range row.Cells {
		// A string keeps its quotes if it would be invisible without.
		if cells[i] = cellText(cell); strings.TrimSpace(cells[i]) == "" {
			cells[i] = cell
		}
	}
	if p.hold(cells); len(p.held) < tableHeldRows {
		return nil
	}
	return p.flush(nil)
}

func (p *tablePrinter) flush(columns []string) error {
	p.head(columns)
	for _, line := range p.held {
		last := len(line) - 1
		for i, cell := range line[:last] {
			fmt.Fprintf(p.out, "%-*s  ", p.widths[i], cell)
		}
		fmt.Fprintln(p.out, line[last])
	}
	p.held = p.held[:0]
	return p.out.Flush()
}
