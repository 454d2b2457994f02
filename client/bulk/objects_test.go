package bulk

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/shoal/shoal/client"
)

const (
	firstObject  = `{"z":{"id":0},"id":12345678901234567890123,"n":[1.10,1e400,-0]}`
	secondObject = `{"ID":"\u00e9 b","s":"<\/>"}`
)

func TestJSONKeepsItsText(t *testing.T) {
	want := []client.Row{plain("12345678901234567890123", firstObject), plain("é b", secondObject)}
	array := "[" + firstObject + "," + secondObject + "]"
	for _, text := range []string{
		firstObject + "\n" + secondObject,
		"\ufeff\r\n" + firstObject + "\r\n \r\n" + secondObject + "\r\n",
		array,
		"[]\n[" + firstObject + "]\n[" + secondObject + "]\n",
		strings.NewReplacer(",", ",\n\t", ":", ": ", "[", "[\n", "{", "{\n").Replace(array),
		encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), array),
	} {
		rows, err := readText(text, byID)
		if diff := diffRows(want, rows); err != nil || diff != "" {
			t.Errorf("%q: error %v, rows %s", text, err, diff)
		}
	}
}

var badObjects = map[string]string{
	"{\"id\":1}\n\n{\"id\":\"1\"}":           `line 3: the key "1" is also on line 1`,
	"[\n{\n\"id\":1\n},\n{\n\"sku\":2\n}\n]": `line 5: no single field is named "id"; the object has ["sku"]`,
	"{\"Id\":1,\"ID\":2}":                    "line 1: no single field",
	"{\"id\":1}\n{\"id\":null}":              "line 2: the field \"id\" must be a string or a number",
	"{\"id\":\"\"}":                          "line 1: the key is empty",
	"[{\"id\":1},\n7]":                       `line 2: "7" is not an object`,
	"[\n[{\"id\":1}]]":                       "line 2: \"[{",
	"[{\"id\":1},\n{\"id\":2}":               "line 2: the JSON is cut short",
	"{\"id\":1}\n{\"id\":2,\n\"a\":\n":       "line 2: the JSON is cut short",
	"[{\"id\":1},\n]":                        "trailing commas",
	"{\"id\":1}\n{\"id\":2,\n\"a\":NaN}":     "line 3: bad JSON",
	"// people\n{\"id\":1}":                  "line 1: bad JSON",
	"{\"id\":1,\"a\":1,\"a\":2}":             `line 1: the field "a" comes twice`,
	"{\"id\":1}\n{\"id\":\"caf\xe9\"}":       "line 2: the text is not UTF-8",
}

func TestBadJSONNamesItsLineAndCause(t *testing.T) {
	for text, want := range badObjects {
		if _, err := readText(text, byID); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAnArrayMayBeLargerThanARow(t *testing.T) {
	var text strings.Builder
	const count = 14
	for i := range count {
		fmt.Fprintf(&text, "{\"id\":%d,\"a\":%q},\n", i, strings.Repeat("x", 1<<20))
	}
	rows, err := readText("["+text.String()+`{"id":0}]`, byID)
	if len(rows) != count || err == nil || err.Error() != `line 15: the key "0" is also on line 1` {
		t.Errorf("got %d rows and %v", len(rows), err)
	}
}

func FuzzObjects(f *testing.F) {
	f.Add("[" + firstObject + "," + secondObject + "]")
	for text := range badObjects {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { checkKeyed(t, text, byID) })
}
