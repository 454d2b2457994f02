package eval

import (
	"math/big"
	"testing"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
)

func FuzzAMembersGroups(f *testing.F) {
	one := big.NewFloat(1)
	for _, rest := range []*big.Float{big.NewFloat(2.5), new(big.Float).SetInf(true), new(big.Float).SetMantExp(one, 1<<20), new(big.Float).SetMantExp(one, -1<<20)} {
		encoded, _ := rest.GobEncode()
		f.Add("\"a\"\n", uint64(1), int64(-7), encoded, "3")
	}
	f.Add("\"\n", uint64(1), int64(0), []byte{}, `"`)
	f.Fuzz(func(t *testing.T, cells string, count uint64, small int64, rest []byte, extreme string) {
		e, failure := New(&wire.QueryRequest{Group: list{"key"}, Count: true, Sum: list{"value"}, Avg: list{"value"}, Min: list{"value"}})
		if failure != nil {
			t.Fatal(failure)
		}
		r := &peerwire.Reduced{Count: count, Small: small, Rest: rest, Extreme: extreme}
		part := &peerwire.Group{Cells: cells, Count: count, Reduced: []*peerwire.Reduced{r, r, r}}
		groups := e.NewGroups()
		if groups.Merge([]*peerwire.Group{part, part, {Cells: "1\n", Reduced: part.Reduced}}) != nil {
			return
		}
		for row := range groups.Rows() {
			if size := row.SizeVT(); size > 4*exactBits+8*part.SizeVT() {
				t.Errorf("%d bytes became a row of %d", part.SizeVT(), size)
			}
		}
	})
}
