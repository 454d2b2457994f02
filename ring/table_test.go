package ring

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"testing"
)

func TestTableCannotBeChangedThroughItsResults(t *testing.T) {
	members := cluster(1, 5, 1, 1)
	table := mustPlan(t, nil, members, 3)
	_ = append(table.Owners(0), 0)
	table.Members()[0] = 0
	if !reflect.DeepEqual(table, mustPlan(t, nil, members, 3)) {
		t.Error("the table changed")
	}
}

func TestRoutingDoesNotAllocate(t *testing.T) {
	table := mustPlan(t, nil, cluster(1, 5, 1, 1), 3)
	allocations := testing.AllocsPerRun(100, func() {
		if p, _ := Locate("cart/7"); !table.Owns(table.Owners(p)[2], p) {
			t.Error("an owner does not own its partition")
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func checkRoundTrip(t *testing.T, table *Table) {
	t.Helper()
	text, err := json.Marshal(map[int]*Table{table.N(): table})
	if err != nil {
		t.Fatal(err)
	}
	var got map[int]*Table
	if err := json.Unmarshal(text, &got); err != nil || !reflect.DeepEqual(got[table.N()], table) {
		t.Fatalf("the table did not survive JSON: %v", err)
	}
}

// pairBytes is the stored form of two members that own everything, with N=3.
func pairBytes() []byte {
	header := []byte{1, 3, 1, 0, 0, 0, 0, 0, 0, 0, 5, 0, 0, 0, 0, 0, 0, 1, 2}
	return append(header, bytes.Repeat([]byte{0, 1, 1, 0}, Partitions/2)...)
}

func TestStoredFormat(t *testing.T) {
	table := new(Table)
	if err := table.UnmarshalBinary(pairBytes()); err != nil {
		t.Fatal(err)
	}
	if table.N() != 3 || !slices.Equal(table.Owners(0), []ID{5, 258}) || !slices.Equal(table.Owners(1023), []ID{258, 5}) {
		t.Errorf("N = %d, owners %v ... %v", table.N(), table.Owners(0), table.Owners(1023))
	}
	checkRoundTrip(t, table)
	if _, err := new(Table).MarshalText(); err == nil {
		t.Error("the zero table was encoded")
	}
}

func TestMalformedTablesAreRefused(t *testing.T) {
	with := func(at int, values ...byte) []byte {
		b := pairBytes()
		copy(b[at:], values)
		return b
	}
	table := mustPlan(t, nil, cluster(1, 4, 1, 1), 3)
	want := *table
	for name, b := range map[string][]byte{
		"empty":           nil,
		"cut short":       pairBytes()[:2000],
		"too long":        append(pairBytes(), 0),
		"newer format":    with(0, 2),
		"N of zero":       with(1, 0)[:19],
		"N too large":     with(1, MaxN+1),
		"missing members": with(2, 255),
		"zero id":         with(10, 0),
		"repeated id":     with(17, 0, 5),
		"falling ids":     with(17, 0, 4),
		"unknown owner":   with(19, 2),
		"repeated owner":  with(19, 1),
	} {
		if err := table.UnmarshalBinary(b); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	for _, text := range [][]byte{nil, []byte("not base64"), bytes.Repeat([]byte("A"), 1<<20)} {
		if err := table.UnmarshalText(text); !errors.Is(err, ErrMalformed) {
			t.Errorf("text %.20q: got %v", text, err)
		}
	}
	if !reflect.DeepEqual(*table, want) {
		t.Error("a refused input changed the table")
	}
}

func FuzzTable(f *testing.F) {
	f.Add(pairBytes())
	planned, _ := mustPlan(f, nil, cluster(1, 4, 2, 2), 1).MarshalBinary()
	f.Add(planned)
	f.Fuzz(func(t *testing.T, b []byte) {
		table := new(Table)
		if table.UnmarshalBinary(b) != nil {
			return
		}
		if again, err := table.MarshalBinary(); err != nil || !bytes.Equal(again, b) {
			t.Fatalf("an accepted table encodes to other bytes: %v", err)
		}
		members := []Member{{table.Members()[0], "", 1}}
		if last := slices.Max(table.Members()); last != members[0].ID {
			members = append(members, Member{last, "", 2})
		}
		checkTable(t, mustPlan(t, table, members, table.N()), members, table.N())
	})
}
