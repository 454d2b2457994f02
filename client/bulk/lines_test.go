package bulk

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/shoal/shoal/client"
)

// collect copies the rows of source, up to its error.
func collect(source Source) (rows []client.Row, err error) {
	for row, err := range source {
		if err != nil {
			return rows, err
		}
		for i := range row.Values {
			row.Values[i].Data = bytes.Clone(row.Values[i].Data)
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func plain(key, value string) client.Row {
	return client.Row{Key: key, Values: []client.Value{{Data: []byte(value)}}}
}

func diffRows(want, got []client.Row) string { return cmp.Diff(want, got, cmpopts.EquateEmpty()) }

// reread exports row, as a read would find it, and imports the line.
func reread(row client.Row) ([]client.Row, error) {
	e := client.Entry{Key: row.Key}
	for _, v := range row.Values {
		e.Values, e.Info = append(e.Values, v.Data), append(e.Info, client.Info{Counter: v.Counter, ContentType: v.ContentType, Expires: v.Expires})
	}
	line, err := json.Marshal(LineOf(e))
	if err != nil {
		return nil, err
	}
	return collect(Lines(bytes.NewReader(line)))
}

func TestLinesAcceptsTextAsEditorsSaveIt(t *testing.T) {
	const a, b = `{"key":"a","value":"é"}`, ` { "value" : "", "key" : "b", "expires": null } `
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(a + "\r\n" + b + "\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{a + "\n" + b, "\ufeff" + a + "\r\n" + b + "\r\n", "\n" + a + "\n \t\r\n\n" + b + "\n\n", utf16} {
		rows, err := collect(Lines(iotest.OneByteReader(strings.NewReader(text))))
		if diff := diffRows([]client.Row{plain("a", "é"), plain("b", "")}, rows); err != nil || diff != "" {
			t.Errorf("%q: error %v, rows %s", text, err, diff)
		}
	}
}

var badLines = map[string]string{
	`key,value`:                                "bad JSON at byte 1",
	`{"key":"a","value":"b"`:                   "unexpected EOF",
	`{"key":"a","value":"b"} {}`:               "after top-level value",
	`[{"key":"a","value":"b"}]`:                "must be one object",
	"{}\r{}":                                   "CR alone",
	`{"key":"a","value":"1.5","counter":true}`: "one whole number",
	`{"key":"a","value":"1","counter":1}`:      "true or false",
	`null`:                                     `neither "key"`,
	`{"value":"b"}`:                            `neither "key"`,
	`{"key":"a"}`:                              `neither "value"`,
	`{"key":"a","value":null}`:                 `neither "value"`,
	`{"key":"","value":"b"}`:                   "the key is empty",
	`{"Key":"a","value":"b"}`:                  `unknown field "Key"`,
	`{"key":"a","value":7}`:                    `"value" must be a string`,
	`{"key":"a","value":{"x":1}}`:              `"value" must be a string`,
	`{"key":"a","value":"\ud800"}`:             "surrogate",
	`{"key":"a","value_base64":"!"}`:           "standard base64",
	`{"key":"a","siblings":[]}`:                "no value",
	`{"key":"a","siblings":["b"]}`:             "list of objects",

	"{\"key\":\"a\",\"value\":\"\xe9\"}":                                                "invalid UTF-8",
	`{"key":"a","value":"b","value":"c"}`:                                               "duplicate",
	`{"key":"a","value":"b","value_base64":"Yg=="}`:                                     "both",
	`{"key":"a","value":"b","expires":"tomorrow"}`:                                      "RFC 3339",
	`{"key":"a","value":"b","siblings":[{"value":"c"}]}`:                                `beside "siblings"`,
	`{"key":"a","siblings":[{"value":"b"},{}]}`:                                         "sibling 2",
	`{"key":"a","siblings":[{"value":"b","ttl":1}]}`:                                    `unknown field "ttl"`,
	`{"key":"` + strings.Repeat("k", 1025) + `","value":""}`:                            "the limit is 1024",
	`{"key":"a","value":"","content_type":"` + strings.Repeat("t", 256) + `"}`:          "the limit is 255",
	`{"key":"a","siblings":[` + strings.Repeat(`{"value":""},`, 100) + `{"value":""}]}`: "101 siblings",
}

func TestLinesStopsAtABadLine(t *testing.T) {
	const good = `{"key":"k","value":"v"}`
	for line, want := range badLines {
		rows, err := collect(Lines(strings.NewReader(good + "\n\n" + line + "\n" + good)))
		if len(rows) != 1 || err == nil || !strings.HasPrefix(err.Error(), "line 3: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %d rows and %v, want 1 and %q on line 3", line, len(rows), err, want)
		}
	}
}

func TestLinesBoundsALine(t *testing.T) {
	line := `{"key":"k","value":"` + strings.Repeat("v", 3*chunkBytes) + `"}`
	if _, _, err := exportParser(bufio.NewReader(strings.NewReader(line)), len(line))(); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if _, _, err := exportParser(bufio.NewReader(strings.NewReader(line)), len(line)-1)(); err == nil || !strings.Contains(err.Error(), "more than") {
		t.Errorf("over the limit: got %v", err)
	}
}

func TestLinesReportsAFailedRead(t *testing.T) {
	broken := errors.New("broken")
	_, err := collect(Lines(io.MultiReader(strings.NewReader(`{"key":"k","value":"v"}`+"\n"), iotest.ErrReader(broken))))
	if !errors.Is(err, broken) {
		t.Errorf("got %v, want %v", err, broken)
	}
}

func TestAnyRowSurvivesItsLine(t *testing.T) {
	data := rapid.OneOf(rapid.SliceOf(rapid.Byte()), rapid.Map(rapid.String(), func(s string) []byte { return []byte(s) }))
	value := rapid.Custom(func(t *rapid.T) client.Value {
		v := client.Value{Data: data.Draw(t, "data"), ContentType: rapid.StringN(0, -1, 255).Draw(t, "type")}
		if ms := rapid.Int64Range(0, 1<<43).Draw(t, "expires"); ms > 0 {
			v.Expires = time.UnixMilli(ms)
		}
		return v
	})
	rapid.Check(t, func(t *rapid.T) {
		row := client.Row{
			Key:    string(data.Filter(func(b []byte) bool { return len(b) > 0 && len(b) <= 1024 }).Draw(t, "key")),
			Values: rapid.SliceOfNDistinct(value, 1, 4, func(v client.Value) string { return string(v.Data) }).Draw(t, "values"),
		}
		got, err := reread(row)
		if diff := diffRows([]client.Row{row}, got); err != nil || diff != "" {
			t.Fatalf("error %v, rows %s", err, diff)
		}
	})
}

func TestEqualSiblingsBecomeTheOneThatLastsLongest(t *testing.T) {
	var never time.Time
	soon, late := time.Unix(1, 0), time.Unix(2, 0)
	for _, c := range [][3]time.Time{{soon, late, late}, {late, soon, late}, {soon, never, never}, {never, soon, never}} {
		got, err := reread(client.Row{Key: "k", Values: []client.Value{{Expires: c[0]}, {Expires: c[1]}}})
		if diff := diffRows([]client.Row{{Key: "k", Values: []client.Value{{Expires: c[2]}}}}, got); err != nil || diff != "" {
			t.Errorf("%v: error %v, rows %s", c, err, diff)
		}
	}
}

func FuzzLines(f *testing.F) {
	f.Add("\ufeff" + `{"key_base64":"/w==","value":"\u0000","content_type":"a/b","expires":"2030-01-02T03:04:05.006+07:00"}` + "\r\n")
	f.Add(`{"key":"k","siblings":[{"value":"a"},{"value_base64":"/w=="}]}`)
	for line := range badLines {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rows, err := collect(Lines(strings.NewReader(text)))
		if err != nil && !strings.HasPrefix(err.Error(), "line ") {
			t.Fatalf("the error has no line number: %v", err)
		}
		for _, row := range rows {
			if err := row.Check(); err != nil {
				t.Fatal(err)
			}
			if len(row.Values) > 1 || row.Values[0].Expires.UTC().Year() > 9999 || row.Values[0].Expires.UTC().Year() < 0 {
				continue // equal siblings are joined, and no cluster holds such a time
			}
			again, err := reread(row)
			if diff := diffRows([]client.Row{row}, again); err != nil || diff != "" {
				t.Fatalf("error %v, rows %s", err, diff)
			}
		}
	})
}
