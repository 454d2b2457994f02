package main

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"slices"
	"testing"

	"github.com/shoal/shoal/client"
)

func TestCSVKeepsARowOfOneEmptyCell(t *testing.T) {
	var out bytes.Buffer
	p, columns := newCSVPrinter(bufio.NewWriter(&out), false), []string{"n"}
	for _, cell := range []string{`null`, `1`, `""`} {
		if err := p.print(client.QueryRow{Columns: columns, Cells: []string{cell}}); err != nil {
			t.Fatal(err)
		}
	}
	if err := p.flush(columns); err != nil {
		t.Fatal(err)
	}
	rows, err := csv.NewReader(&out).ReadAll()
	if want := []string{"n", "", "1", ""}; err != nil || !slices.Equal(slices.Concat(rows...), want) {
		t.Errorf("read back %q (%v), want %q", rows, err, want)
	}
}
