package ring

import "github.com/zeebo/xxh3"

// The key space is cut into Partitions, and each partition into Leaves. These
// counts and the hash are part of the stored format.
const (
	Partitions = 1024
	Leaves     = 256
)

// A Partition is the unit of ownership, in [0, Partitions).
type Partition uint16

// A Leaf is the unit of repair within a partition.
type Leaf uint8

// Locate returns where key falls.
func Locate(key string) (Partition, Leaf) {
	h := xxh3.HashString(key)
	return Partition(h % Partitions), Leaf(h / Partitions % Leaves)
}
