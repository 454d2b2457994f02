package bulk

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/shoal/shoal/client"
)

const whitespace = " \t\r\n"

// objects reads JSON objects that follow each other or are in an array. It
// never decodes a value, so numbers keep their digits and fields their order.
type objects struct {
	key     string
	text    *trail
	decoder *jsontext.Decoder

	// These are about the current object, and are kept for their memory.
	object jsontext.Value
	fields *jsontext.Decoder
	names  []string
	ends   []int64 // where each field's name ends
}

func newObjects(text io.Reader, key string) *objects {
	t := &trail{r: text, line: 1}
	return &objects{key: key, text: t, decoder: jsontext.NewDecoder(t), fields: new(jsontext.Decoder)}
}

func (o *objects) next() (client.Row, int, error) {
	value, err := o.nextValue()
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok && o.text.failure == nil {
		offset := e.ByteOffset
		if errors.Is(err, io.ErrUnexpectedEOF) {
			offset = o.text.startOfValue() // the end of the file would say little
		}
		return client.Row{}, o.text.lineAt(offset), explainSyntax(e)
	}
	line := o.text.lineAt(o.text.startOfValue())
	if err != nil {
		if o.text.failure != nil {
			err = o.text.failure
		}
		return client.Row{}, line, err
	}
	if value.Kind() != '{' {
		return client.Row{}, line, fmt.Errorf("%.40q is not an object such as {%q:...}", value, o.key)
	}
	o.object = append(o.object[:0], value...)
	if err := o.object.Compact(); err != nil {
		return client.Row{}, line, err
	}
	key, err := o.findKey()
	return jsonRow(key, o.object), line, err
}

// nextValue steps into and out of arrays at the top.
func (o *objects) nextValue() (jsontext.Value, error) {
	for d := o.decoder; ; {
		o.text.lineAt(d.InputOffset())
		if kind := d.PeekKind(); kind != ']' && (kind != '[' || d.StackDepth() > 0) {
			return d.ReadValue()
		}
		if _, err := d.ReadToken(); err != nil {
			return nil, err
		}
	}
}

func explainSyntax(e *jsontext.SyntacticError) error {
	switch {
	case errors.Is(e, io.ErrUnexpectedEOF):
		return errors.New("the JSON is cut short: an object or an array is never closed")
	case errors.Is(e, jsontext.ErrDuplicateName):
		return fmt.Errorf("the field %.80q comes twice in one object", e.JSONPointer.LastToken())
	case strings.Contains(e.Err.Error(), "invalid UTF-8"): // the codec does not export this error
		return errNotUTF8
	}
	return fmt.Errorf("bad JSON: %w; JSON has no comments, code fences, trailing commas or NaN", e.Err)
}

func (o *objects) findKey() (string, error) {
	o.names, o.ends = o.names[:0], o.ends[:0]
	o.fields.Reset(bytes.NewBuffer(o.object), jsontext.AllowDuplicateNames(true)) // it has been checked
	_, err := o.fields.ReadToken()
	for err == nil && o.fields.PeekKind() == '"' {
		var name jsontext.Token
		if name, err = o.fields.ReadToken(); err != nil {
			break
		}
		o.names, o.ends = append(o.names, name.String()), append(o.ends, o.fields.InputOffset())
		if o.names[len(o.names)-1] == o.key {
			break
		}
		err = o.fields.SkipValue()
	}
	if err != nil {
		return "", err
	}
	i := findName(o.names, o.key)
	if i < 0 {
		return "", fmt.Errorf("no single field is named %.80q; the object has [%s]", o.key, listed(o.names))
	}
	o.fields.Reset(bytes.NewBuffer(o.object[o.ends[i]+int64(len(":")):]))
	key, err := o.fields.ReadToken()
	if err != nil {
		return "", err
	}
	if key.Kind() != '"' && key.Kind() != '0' {
		return "", fmt.Errorf("the field %.80q must be a string or a number, to be the key", o.names[i])
	}
	return key.String(), nil
}

// A trail keeps the text that a decoder has taken but not finished with, to
// turn offsets into lines, and to bound what the decoder holds.
type trail struct {
	r       io.Reader
	kept    bytes.Buffer
	offset  int64 // of the first byte kept
	line    int   // likewise
	failure error
}

func (t *trail) Read(p []byte) (int, error) {
	if t.kept.Len() > maxRowBytes {
		t.failure = fmt.Errorf("the object has more than %d MiB; a value has at most 8 MiB, and many objects belong in an array at the top, or one on each line", maxRowBytes>>20)
	}
	if t.failure != nil {
		return 0, t.failure
	}
	n, err := t.r.Read(p[:min(len(p), chunkBytes)])
	if t.kept.Write(p[:n]); !errors.Is(err, io.EOF) {
		t.failure = err
	}
	return n, err
}

// lineAt forgets the text before offset.
func (t *trail) lineAt(offset int64) int {
	passed := t.kept.Next(int(max(offset-t.offset, 0)))
	t.offset += int64(len(passed))
	t.line += bytes.Count(passed, []byte("\n"))
	return t.line
}

func (t *trail) startOfValue() int64 {
	return t.offset + int64(t.kept.Len()-len(bytes.TrimLeft(t.kept.Bytes(), whitespace+",")))
}
