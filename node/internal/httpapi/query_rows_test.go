package httpapi

import (
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/shoal/shoal/client/wire"
)

func TestLongColumnNamesDoNotPileUpInMemory(t *testing.T) {
	const rows = 1500
	w := httptest.NewRecorder()
	r := &queryResult{call: &call{w: w}}
	err := r.take(&wire.QueryReply{
		Columns: []string{strings.Repeat("a", wire.MaxExpressionBytes)},
		Rows:    slices.Repeat([]*wire.QueryRow{{Cells: []string{"1"}}}, rows),
	})
	if sent := strings.Count(w.Body.String(), `":1}`); err != nil || sent != rows || cap(r.unsent) > 2*heldResultBytes {
		t.Errorf("sent %d rows of %d through a buffer of %d bytes: %v", sent, rows, cap(r.unsent), err)
	}
}
