package ring

import (
	"strings"
	"testing"
)

// Stored data is indexed by these results. The keys cover each range of
// lengths that the hash treats differently.
func TestLocateIsPinned(t *testing.T) {
	for _, c := range []struct {
		key       string
		partition Partition
		leaf      Leaf
	}{
		{"", 194, 229},
		{"a", 543, 147},
		{"cart/7", 688, 187},
		{"users/żółw", 147, 218},
		{strings.Repeat("k", 100), 498, 99},
		{strings.Repeat("k", 200), 848, 224},
		{strings.Repeat("k", 2000), 528, 77},
	} {
		if p, leaf := Locate(c.key); p != c.partition || leaf != c.leaf {
			t.Errorf("Locate(%.20q) = %d, %d; want %d, %d", c.key, p, leaf, c.partition, c.leaf)
		}
	}
}
