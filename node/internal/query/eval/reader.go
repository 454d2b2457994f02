package eval

import (
	"bytes"
	"errors"
	"strconv"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/go-json-experiment/json/jsontext"
)

var errNotJSON = errors.New("the value is not JSON")

// A reader checks all of a JSON value, but builds only the fields that are used.
// Of a name that comes twice, the last counts.
type reader struct {
	// used says that some expression mentions the value, and whole that one needs
	// more of it than fields.
	used, whole bool
	fields      []string

	meter   *meter
	input   bytes.Buffer
	decoder jsontext.Decoder
	object  map[string]any
	scratch []byte
}

// read fails with errNotJSON or errCost. Its result is good until the next call.
func (r *reader) read(data []byte) (v any, err error) {
	r.input = *bytes.NewBuffer(data) // which the decoder reads in place
	r.decoder.Reset(&r.input, jsontext.AllowDuplicateNames(true))
	switch {
	case r.whole:
		v, err = r.next()
	case r.decoder.PeekKind() == '{':
		v, err = r.object, r.readFields()
	default:
		v, err = types.NewErr("the value is not an object"), r.decoder.SkipValue()
	}
	if errors.Is(err, errCost) {
		return nil, err
	}
	if err != nil || len(bytes.TrimLeft(data[r.decoder.InputOffset():], " \t\r\n")) > 0 {
		return nil, errNotJSON
	}
	return v, nil
}

func (r *reader) readFields() error {
	clear(r.object)
	return r.items('}', func() error {
		name, err := r.name()
		if err != nil {
			return err
		}
		for _, field := range r.fields {
			if field == string(name) {
				r.object[field], err = r.next()
				return err
			}
		}
		_, err = r.decoder.ReadValue()
		return err
	})
}

// items reads an object or an array, and calls each for what is in it.
func (r *reader) items(end jsontext.Kind, each func() error) error {
	_, err := r.decoder.ReadToken()
	for err == nil && r.decoder.PeekKind() != end {
		err = each()
	}
	if err == nil {
		_, err = r.decoder.ReadToken()
	}
	return err
}

func (r *reader) name() ([]byte, error) {
	quoted, err := r.decoder.ReadValue()
	if err != nil {
		return nil, err
	}
	return r.unquote(quoted), nil
}

// unquote takes a string that the decoder has passed.
func (r *reader) unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	r.scratch, _ = jsontext.AppendUnquote(r.scratch[:0], quoted)
	return r.scratch
}

func (r *reader) next() (any, error) {
	const objectCost = 8 * itemCost // a Go map's least size
	if r.meter.spent += itemCost; r.meter.over() {
		return nil, errCost
	}
	switch r.decoder.PeekKind() {
	case '{':
		r.meter.spent += objectCost
		object := map[string]any{}
		return object, r.items('}', func() error {
			name, err := r.name()
			if field := string(name); err == nil {
				object[field], err = r.next()
			}
			return err
		})
	case '[':
		list := []any{}
		err := r.items(']', func() error {
			item, err := r.next()
			list = append(list, item)
			return err
		})
		return list, err
	}
	text, err := r.decoder.ReadValue()
	if err != nil {
		return nil, err
	}
	return r.scalar(text), nil
}

// scalar takes valid JSON that is no object or array.
func (r *reader) scalar(text []byte) ref.Val {
	switch text[0] {
	case '"':
		return types.String(r.unquote(text))
	case 'n':
		return types.NullValue
	case 't', 'f':
		return types.Bool(text[0] == 't')
	}
	if bytes.ContainsAny(text, ".eE") {
		if f, err := strconv.ParseFloat(string(text), 64); err == nil {
			return types.Double(f)
		}
	} else if i, err := strconv.ParseInt(string(text), 10, 64); err == nil {
		return types.Int(i)
	} else if u, err := strconv.ParseUint(string(text), 10, 64); err == nil {
		return types.Uint(u)
	}
	return types.NewErr("the number %.40s does not fit in 64 bits", string(text))
}
