package client

import (
	"encoding/json"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

// A QueryRow is one row of a query's result.
type QueryRow struct {
	// Key is empty in the row of a group.
	Key string
	// Columns is shared by all the rows: do not change it.
	Columns []string
	// Cells are JSON, so that numbers keep every digit.
	Cells []string
}

// Scan decodes each cell into what the matching argument points to.
func (r QueryRow) Scan(into ...any) error {
	if len(into) != len(r.Cells) {
		return fmt.Errorf("%w: Scan got %d arguments for the %d columns %q", ErrInvalid, len(into), len(r.Cells), r.Columns)
	}
	for i, cell := range r.Cells {
		if err := json.Unmarshal([]byte(cell), into[i]); err != nil {
			return fmt.Errorf("column %q: %w", r.Columns[i], err)
		}
	}
	return nil
}

// MarshalJSON gives an object on one line, with a field for each column.
func (r QueryRow) MarshalJSON() ([]byte, error) {
	b := []byte{'{'}
	for i, cell := range r.Cells {
		if i > 0 {
			b = append(b, ',')
		}
		var err error
		if b, err = jsontext.AppendQuote(b, r.Columns[i]); err != nil {
			return nil, err
		}
		b = append(append(b, ':'), cell...)
	}
	return append(b, '}'), nil
}
