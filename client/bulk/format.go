package bulk

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/shoal/shoal/client"
)

// A Line is the JSON form of one key in an export. It has either one Value or
// Siblings. The fields are pointers so that empty differs from missing.
type Line struct {
	Key       *string `json:"key,omitzero"`
	KeyBase64 *[]byte `json:"key_base64,omitzero"`
	Value
	Siblings []Value `json:"siblings,omitzero"`
}

// A Value is the JSON form of one value.
type Value struct {
	Text        *string    `json:"value,omitzero"`
	Base64      *[]byte    `json:"value_base64,omitzero"`
	Counter     bool       `json:"counter,omitzero"`
	ContentType string     `json:"content_type,omitzero"`
	Expires     *time.Time `json:"expires,omitzero"`
}

// LineOf returns the JSON form of e. Siblings with the same bytes and content
// type, as a repeated write leaves, become one value with the latest expiry.
func LineOf(e client.Entry) Line {
	var distinct []client.Value
	for _, v := range e.Row().Values {
		twin := slices.IndexFunc(distinct, func(d client.Value) bool {
			return !d.Counter && d.ContentType == v.ContentType && bytes.Equal(d.Data, v.Data)
		})
		switch {
		case v.Counter:
			// It goes first, as an import writes it, even if their times are equal.
			distinct = slices.Insert(distinct, 0, v)
		case twin < 0:
			distinct = append(distinct, v)
		case !distinct[twin].Expires.IsZero() && (v.Expires.IsZero() || v.Expires.After(distinct[twin].Expires)):
			distinct[twin].Expires = v.Expires
		}
	}
	var l Line
	l.Key, l.KeyBase64 = encodeBytes([]byte(e.Key))
	if len(distinct) == 1 {
		l.Value = ValueOf(distinct[0])
		return l
	}
	for _, v := range distinct {
		l.Siblings = append(l.Siblings, ValueOf(v))
	}
	return l
}

// ValueOf returns the JSON form of v.
func ValueOf(v client.Value) Value {
	out := Value{ContentType: v.ContentType, Counter: v.Counter}
	out.Text, out.Base64 = encodeBytes(v.Data)
	if !v.Expires.IsZero() {
		out.Expires = new(v.Expires.UTC())
	}
	return out
}

func encodeBytes(b []byte) (text *string, binary *[]byte) {
	if utf8.Valid(b) {
		return new(string(b)), nil
	}
	return nil, &b
}

func decodeBytes(field string, text *string, binary *[]byte) ([]byte, error) {
	switch {
	case text != nil && binary != nil:
		return nil, fmt.Errorf(`it has both "%s" and "%[1]s_base64"; give one`, field)
	case text != nil:
		return []byte(*text), nil
	case binary != nil:
		return *binary, nil
	}
	return nil, fmt.Errorf(`it has neither "%s" nor "%[1]s_base64"`, field)
}

func (l Line) row() (client.Row, error) {
	key, err := decodeBytes("key", l.Key, l.KeyBase64)
	if err != nil {
		return client.Row{}, err
	}
	values := l.Siblings
	if values == nil {
		values = []Value{l.Value}
	} else if l.Value != (Value{}) {
		return client.Row{}, errors.New(`it has a value, content type or expiry beside "siblings"; each sibling carries its own`)
	}
	row := client.Row{Key: string(key), Values: make([]client.Value, len(values))}
	for i, v := range values {
		if row.Values[i], err = v.decode(); err != nil {
			if l.Siblings != nil {
				err = fmt.Errorf("sibling %d: %w", i+1, err)
			}
			return client.Row{}, err
		}
	}
	return row, nil
}

func (v Value) decode() (client.Value, error) {
	data, err := decodeBytes("value", v.Text, v.Base64)
	out := client.Value{Data: data, ContentType: v.ContentType, Counter: v.Counter}
	if v.Expires != nil {
		out.Expires = *v.Expires
	}
	return out, err
}
