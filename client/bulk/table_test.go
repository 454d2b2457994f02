package bulk

import (
	"bufio"
	"encoding/csv"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/shoal/shoal/client"
)

var byID = ReadOptions{Key: "id"}

func readText(text string, o ReadOptions) ([]client.Row, error) {
	return collect(Read(strings.NewReader(text), o))
}

func encoded(t testing.TB, e encoding.Encoding, text string) string {
	out, err := e.NewEncoder().String(text)
	must(t, err)
	return out
}

const people = "id,name,price\n007,\"Lée, \"\"Ann\"\"\",1.50\n1e3,\"two\nlines\", x \n"

var peopleRows = []client.Row{
	plain("007", `{"id":"007","name":"Lée, \"Ann\"","price":"1.50"}`),
	plain("1e3", `{"id":"1e3","name":"two\nlines","price":" x "}`),
}

func TestATableIsTheSameHoweverItWasSaved(t *testing.T) {
	delimited := func(d string) string {
		return strings.ReplaceAll(strings.ReplaceAll(people, ",", d), "Lée"+d, "Lée,")
	}
	crlf := strings.ReplaceAll(people, "\n", "\r\n")
	for name, c := range map[string]struct {
		text  string
		o     ReadOptions
		notes int
	}{
		"clean":          {text: people},
		"no last LF":     {text: strings.TrimSuffix(people, "\n")},
		"Excel's UTF-8":  {text: "\ufeff" + crlf},
		"Excel's UTF-16": {text: encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), delimited("\t"))},
		"big-endian":     {text: encoded(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), crlf)},
		"Windows-1252":   {text: encoded(t, charmap.Windows1252, crlf), o: ReadOptions{Encoding: charmap.Windows1252}},
		"Mac":            {text: strings.ReplaceAll(people, "\n", "\r")},
		"Mac, edited":    {text: strings.ReplaceAll(people, "\n", "\r") + "\n"},
		"mixed ends":     {text: strings.Replace(crlf, "\r\n", "\r", 1)},
		"CR CR LF":       {text: strings.Replace(strings.ReplaceAll(people, "\n", "\r\r\n"), "two\r", "two", 1)},
		"quoted title":   {text: "Nails,\"a\" 5\" box\nof,\"steel\n" + people, notes: 2},
		"semicolons":     {text: delimited(";")},
		"bars":           {text: delimited("|")},
		"sep line":       {text: "sep=:\r\n" + delimited(":")},
		"given":          {text: delimited("§"), o: ReadOptions{Delimiter: '§'}},
		"blank rows":     {text: "\n,,\n" + strings.Replace(people, "price\n", "price\n\n  \n\"\",\"\",\"\"\n", 1) + ",,\r\n\n"},
		"title":          {text: "5\" nails; by id,,\nExported,today\n,,\n" + people, notes: 2},
		"wide title":     {text: "id,a,b\n" + people, o: ReadOptions{HeaderLine: 2}, notes: 1},
		"padded header":  {text: strings.Replace(people, "id,name,price", " id ,name ,price ,,", 1)},
		"padded rows":    {text: strings.Replace(people, "1.50", "1.50,,", 1)},
		"key's case":     {text: people, o: ReadOptions{Key: "ID"}, notes: 1},
	} {
		var notes []string
		c.o.Note = func(text string) { notes = append(notes, text) }
		if c.o.Key == "" {
			c.o.Key = "id"
		}
		rows, err := collect(Read(iotest.OneByteReader(strings.NewReader(c.text)), c.o))
		if diff := diffRows(peopleRows, rows); err != nil || diff != "" || len(notes) != c.notes {
			t.Errorf("%s: error %v, notes %q, rows %s", name, err, notes, diff)
		}
	}
}

func TestCellsStayAsTyped(t *testing.T) {
	for _, c := range []struct {
		text, want string
		noQuotes   bool
	}{
		{"id\na\n", `{"id":"a"}`, false},
		{"id\tsize\tnote\na\t\t5\" nail\n", `{"id":"a","size":"","note":"5\" nail"}`, false},
		{"id\tname\na\t\"Al\" Y\n", `{"id":"a","name":"\"Al\" Y"}`, true},
		{"id, city\na, \"Paris, FR\"\n", `{"id":"a","city":"Paris, FR"}`, false},
		{"id;price, net\na;1,5\n", `{"id":"a","price, net":"1,5"}`, false},
		{"id,\"price, net\"\na, 1\n", `{"id":"a","price, net":" 1"}`, false},
		{"id,\"x\ry\"\r\na,1\r\n", `{"id":"a","x\ry":"1"}`, false},
		{"[n],ID,id\n1,b,a\n", `{"[n]":"1","ID":"b","id":"a"}`, false},
		{",id\n,a\n", `{"id":"a"}`, false},
		{"id,v\na,\"" + strings.Repeat(",", maxColumns) + "\"\n", `{"id":"a","v":"` + strings.Repeat(",", maxColumns) + `"}`, false},
	} {
		rows, err := readText(c.text, ReadOptions{Key: "id", NoQuotes: c.noQuotes})
		if diff := diffRows([]client.Row{plain("a", c.want)}, rows); err != nil || diff != "" {
			t.Errorf("%.60q: error %v, rows %s", c.text, err, diff)
		}
	}
}

func TestALastRowOfTotalsIsKeptAndNoted(t *testing.T) {
	var notes []string
	rows, err := readText("id,n\nsum,1\na,2\nTotal,3\n", ReadOptions{Key: "id", Note: func(text string) { notes = append(notes, text) }})
	if err != nil || len(rows) != 3 || len(notes) != 1 || !strings.HasPrefix(notes[0], "line 4 looks like a row of totals") {
		t.Errorf("got %d rows, notes %q and error %v", len(rows), notes, err)
	}
}

var badTables = map[string]string{
	"":                                 "the input is empty",
	"Title\nsku;name\n1;a\n":           `line 2: no single column is named "id"; the columns seem to be "sku", "name"`,
	"ID,Id\n1,2\n":                     "line 1: no single column",
	"sku,kind\n1,name\n2,id\n3,x\n":    "line 3: this row has \"id\", but line 1 above it is as wide",
	"Title\nid,a\r1,x\r2,y\r":          "line 2: the header ends with CR alone",
	"id,a,a\n":                         `line 1: columns 2 and 3 are both named "a"`,
	"id,a\n\n1,\"x\ny\"\n2\n":          "line 5: the row has 1 of the 2 cells",
	"sep=;\nid;a\n1;x;y\n":             "line 3: the row has 3 cells",
	"id,,a\n1,x,y\n":                   `line 2: column 2 has "x", but no name`,
	"id,a\n ,x\n":                      "line 2: the key is empty",
	"id,a\n1,x\nid,a\n":                "line 3: the header comes again",
	"\ufeffid,a\n1,x\n\ufeffid,a\n":    "line 3: the header comes again",
	"id,a\r1,x\r\n2\r\n":               "line 3: the row has 1 of the 2 cells",
	"id,a\n1,x\n2,y\n\n1,x\n":          `line 5: the key "1" is also on line 2`,
	"id,a\n1,\"x\n2,y\n":               "line 2: cell 2 has a stray or unclosed quote",
	"id,a\n1,x\"y\n2,x\"y\n":           "line 2: cell 2 has a stray",
	"id\ta\n1\t\"Al\" Y\n":             "--no-quotes",
	"id,a\n1,caf\xe9\n":                "line 2: the text is not UTF-8",
	"id,caf\xe9\n1,x\n":                "line 1: the text is not UTF-8",
	"i\x00d\x00\n\x00":                 "UTF-16 with no byte order mark",
	"PK\x03\x04....":                   "Excel workbook",
	"id\n" + strings.Repeat("k", 1025): "line 2: the key has 1025 bytes",
}

func TestABadTableNamesItsLineAndCause(t *testing.T) {
	for text, want := range badTables {
		if _, err := readText(text, byID); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}

// An endless reader repeats its text.
type endless struct {
	text string
	read int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.read%len(e.text):])
	e.read += n
	return n, nil
}

func TestEndlessInputIsRefusedEarly(t *testing.T) {
	for _, c := range []struct {
		key, start, repeat, want string
		mostMiB                  int
	}{
		{"id", "id,a\n1,", "x", "line 2: the row has more than 12 MiB", 13},
		{"id", "id,a\n1,\"", strings.Repeat("text ", 100) + "\n", "line 2: the row has more than 12 MiB, or a quote", 13},
		{"id", "id,a\n" + strings.Repeat("x,", maxColumns), "\n", "line 2: the row has more than 16384 cells", 1},
		{"id", "", "x", "no single column", 1},
		{"id", "[\n{\"id\":\"", "x", "line 2: the object has more than 12 MiB", 13},
		{"id", `{"id":`, "[", "exceeded max depth", 1},
		{"", `{"key":"`, "x", "line 1: it has more than any line", 45},
	} {
		tail := &endless{text: strings.Repeat(c.repeat, 4096)}
		_, err := collect(Read(io.MultiReader(strings.NewReader(c.start), io.LimitReader(tail, int64(c.mostMiB)<<20)), ReadOptions{Key: c.key}))
		if err == nil || !strings.Contains(err.Error(), c.want) || tail.read == c.mostMiB<<20 {
			t.Errorf("%.20q and %q: got %.200v after %d bytes, want %q", c.start, c.repeat, err, tail.read, c.want)
		}
	}
}

func TestBlankLinesAreBounded(t *testing.T) {
	most := maxBlankLines
	if testing.Short() {
		most = 100
	}
	cells := newCellReader(bufio.NewReader(strings.NewReader(strings.Repeat("\n", most-1)+"a\n"+strings.Repeat(",\n", most)+"b\n")), dialect{delimiter: ','})
	if testing.Short() {
		cells.lines.mostBlank = most
	}
	if _, line, err := cells.next(); err != nil || line != most {
		t.Errorf("under the limit: line %d, error %v", line, err)
	}
	if _, _, err := cells.next(); err == nil || !strings.Contains(err.Error(), "blank lines in a row") {
		t.Errorf("at the limit: got %v", err)
	}
}

func TestAnyCellsSurviveATable(t *testing.T) {
	cell := rapid.StringOf(rapid.RuneFrom([]rune("a1é,;|\t\"\n \\\x00")))
	rapid.Check(t, func(t *rapid.T) {
		var text strings.Builder
		w := csv.NewWriter(&text)
		w.Comma, w.UseCRLF = rapid.SampledFrom([]rune(",;\t|")).Draw(t, "delimiter"), rapid.Bool().Draw(t, "crlf")
		table := [][]string{{"a", "id", "b"}}
		var want, got []map[string]string
		for i, pair := range rapid.SliceOfN(rapid.SliceOfN(cell, 2, 2), 1, 5).Draw(t, "cells") {
			table = append(table, []string{pair[0], fmt.Sprint(i), pair[1]})
			want = append(want, map[string]string{"a": pair[0], "id": fmt.Sprint(i), "b": pair[1]})
		}
		if err := w.WriteAll(table); err != nil {
			t.Fatal(err)
		}
		rows, err := readText(text.String(), byID)
		for _, row := range rows {
			var object map[string]string
			if err := json.Unmarshal(row.Values[0].Data, &object); err != nil {
				t.Fatal(err)
			}
			got = append(got, object)
		}
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Fatalf("%q: error %v, rows %s", &text, err, diff)
		}
	})
}

// checkKeyed holds for whatever Read makes of any text.
func checkKeyed(t *testing.T, text string, o ReadOptions) {
	rows, _ := readText(text, o)
	keys := map[string]bool{}
	for _, row := range rows {
		must(t, row.Check())
		again, err := readText(string(row.Values[0].Data), o)
		if diff := diffRows([]client.Row{row}, again); err != nil || diff != "" || keys[row.Key] {
			t.Fatalf("%q is repeated, or is not an object with its key: error %v, rows %s", row.Values[0].Data, err, diff)
		}
		keys[row.Key] = true
	}
}

func FuzzTable(f *testing.F) {
	f.Add("sep=;\r\nTitle\r\nID; a\r\n1; \"x;y\"\r\n", false, uint8(0))
	f.Add(people, true, uint8(1))
	for text := range badTables {
		f.Add(text, false, uint8(0))
	}
	f.Fuzz(func(t *testing.T, text string, noQuotes bool, headerLine uint8) {
		checkKeyed(t, text, ReadOptions{Key: "id", NoQuotes: noQuotes, HeaderLine: int(headerLine)})
	})
}
