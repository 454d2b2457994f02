package history

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
)

const format = 1

type document struct {
	Format int `json:"format"`
	History
}

// Save writes h as one JSON object. Times are in nanoseconds. JSON strings cannot
// hold every byte, so keys and values carry the escapes of a Go string literal.
func (h *History) Save(w io.Writer) error {
	doc := document{format, *h}
	doc.Ops = slices.Clone(h.Ops)
	for i := range doc.Ops {
		doc.Ops[i].recode(func(s string) string {
			quoted := strconv.Quote(s)
			return quoted[1 : len(quoted)-1]
		})
	}
	if err := json.NewEncoder(w).Encode(doc); err != nil {
		return fmt.Errorf("save history: %w", err)
	}
	return nil
}

// Load reads and validates a history written by [History.Save].
func Load(r io.Reader) (*History, error) {
	var doc document
	if err := json.NewDecoder(r).Decode(&doc); err != nil {
		return nil, fmt.Errorf("load history: %w", err)
	}
	if doc.Format != format {
		return nil, fmt.Errorf("load history: it has format %d, and this version reads format %d", doc.Format, format)
	}
	for i := range doc.Ops {
		var failure error
		doc.Ops[i].recode(func(s string) string {
			plain, err := strconv.Unquote(`"` + s + `"`)
			failure = errors.Join(failure, err)
			return plain
		})
		if failure != nil {
			return nil, fmt.Errorf("load history: operation %d has a bad escape in a key or value: %w", i+1, failure)
		}
	}
	if err := doc.Validate(); err != nil {
		return nil, err
	}
	return &doc.History, nil
}

// recode replaces each key and value, without changing lists that o shares.
func (o *Op) recode(code func(string) string) {
	each := func(values []string) []string {
		values = slices.Clone(values)
		for i, v := range values {
			values[i] = code(v)
		}
		return values
	}
	o.Key, o.After, o.Value, o.Values = code(o.Key), code(o.After), code(o.Value), each(o.Values)
	o.Rows = slices.Clone(o.Rows)
	for i, row := range o.Rows {
		o.Rows[i] = Row{code(row.Key), each(row.Values)}
	}
}
