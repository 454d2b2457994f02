package dashboard

import (
	"bytes"
	_ "embed"
	"html/template"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

//go:embed document.html
var documentHTML string

var documentTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("document").Parse(documentHTML))
})

// A part is a JSON value, ready to be shown. At most one of its fields is set.
type part struct {
	Text   string
	Links  []field
	Fields []field
	Items  []part
	Table  *grid
}

type field struct {
	Name string
	Part part
}

// A grid is an array of objects.
type grid struct {
	Columns []string
	Rows    [][]part
}

// Render shows a JSON document as a page. Objects named "links" become links.
func Render(title string, document []byte) (Document, error) {
	root, err := readPart(jsontext.NewDecoder(bytes.NewReader(document)))
	if err != nil {
		return Document{}, err
	}
	var html bytes.Buffer
	err = documentTemplate().Execute(&html, struct {
		Title string
		Style template.CSS
		Root  part
	}{title, template.CSS(baseStyle), root})
	return Document{html.Bytes(), basePolicy + "; style-src " + hashSource(baseStyle)}, err
}

func readPart(d *jsontext.Decoder) (p part, err error) {
	token, err := d.ReadToken()
	if err != nil {
		return p, err
	}
	switch token.Kind() {
	case '{':
		for d.PeekKind() != '}' {
			f, err := readField(d)
			if err != nil {
				return p, err
			}
			p.Fields = append(p.Fields, f)
		}
	case '[':
		for d.PeekKind() != ']' {
			item, err := readPart(d)
			if err != nil {
				return p, err
			}
			p.Items = append(p.Items, item)
		}
		p = tabulated(p)
	default:
		return part{Text: token.String()}, nil
	}
	_, err = d.ReadToken()
	return p, err
}

func readField(d *jsontext.Decoder) (f field, err error) {
	name, err := d.ReadToken()
	if err != nil {
		return f, err
	}
	f.Name = name.String()
	f.Part, err = readPart(d)
	foreign := func(link field) bool { return !isOwnPath(link.Part.Text) }
	if f.Name == "links" && !slices.ContainsFunc(f.Part.Fields, foreign) {
		f.Part.Links, f.Part.Fields = f.Part.Fields, nil
	}
	return f, err
}

// isOwnPath reports whether a browser would look for link on this host. It drops
// tabs and line breaks, and takes a backslash for a slash.
func isOwnPath(link string) bool {
	return strings.HasPrefix(link, "/") && !strings.HasPrefix(link, "//") && !strings.ContainsAny(link, "\\\t\r\n")
}

// maxColumns is the widest that a table can be and still be read.
const maxColumns = 10

// tabulated turns an array into a table, if it holds only objects with few names.
func tabulated(array part) part {
	var g grid
	for _, item := range array.Items {
		for _, f := range item.Fields {
			if !slices.Contains(g.Columns, f.Name) {
				g.Columns = append(g.Columns, f.Name)
			}
		}
		if len(item.Fields) == 0 || len(g.Columns) > maxColumns {
			return array
		}
	}
	if len(array.Items) == 0 {
		return array
	}
	for _, item := range array.Items {
		row := make([]part, len(g.Columns))
		for _, f := range item.Fields {
			row[slices.Index(g.Columns, f.Name)] = f.Part
		}
		g.Rows = append(g.Rows, row)
	}
	return part{Table: &g}
}
