package ring

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// A table is encoded as:
//
//	format, N, members - 1    one byte each
//	member ids                eight bytes each, big-endian, rising
//	owners                    one byte each, an index into the ids, by partition
const (
	tableFormat  = 1
	headerSize   = 3
	idSize       = 8
	maxTableSize = headerSize + MaxMembers*idSize + Partitions*MaxN
)

// ErrMalformed is the class of every error from unmarshalling a table.
var ErrMalformed = errors.New("malformed table")

// MarshalBinary encodes t, in at most 9,219 bytes. Equal tables have equal bytes.
func (t *Table) MarshalBinary() ([]byte, error) {
	if len(t.members) == 0 {
		return nil, errors.New("the zero table cannot be encoded; make one with Plan")
	}
	b := make([]byte, 0, headerSize+len(t.members)*idSize+len(t.owners))
	b = append(b, tableFormat, byte(t.n), byte(len(t.members)-1))
	for _, id := range t.members {
		b = binary.BigEndian.AppendUint64(b, uint64(id))
	}
	for _, id := range t.owners {
		i, _ := slices.BinarySearch(t.members, id)
		b = append(b, byte(i))
	}
	return b, nil
}

// UnmarshalBinary reads what MarshalBinary wrote. On an error t is unchanged.
func (t *Table) UnmarshalBinary(b []byte) error {
	if len(b) < headerSize {
		return fmt.Errorf("%w: only %d bytes", ErrMalformed, len(b))
	}
	if b[0] != tableFormat {
		return fmt.Errorf("%w: format %d is not known to this release, which reads format %d", ErrMalformed, b[0], tableFormat)
	}
	n, count := int(b[1]), int(b[2])+1
	if n < 1 || n > MaxN {
		return fmt.Errorf("%w: N is %d, not from 1 to %d", ErrMalformed, n, MaxN)
	}
	width, ownersAt := min(n, count), headerSize+count*idSize
	if want := ownersAt + Partitions*width; len(b) != want {
		return fmt.Errorf("%w: %d bytes, but %d members with N=%d take %d", ErrMalformed, len(b), count, n, want)
	}
	members := make([]ID, count)
	var last ID
	for i := range members {
		members[i] = ID(binary.BigEndian.Uint64(b[headerSize+i*idSize:]))
		if members[i] <= last {
			return fmt.Errorf("%w: member %s is zero, repeated or out of order", ErrMalformed, members[i])
		}
		last = members[i]
	}
	owners := make([]ID, Partitions*width)
	for i, index := range b[ownersAt:] {
		if int(index) >= count || slices.Contains(owners[i-i%width:i], members[index]) {
			return fmt.Errorf("%w: partition %d has an unknown or repeated owner", ErrMalformed, i/width)
		}
		owners[i] = members[index]
	}
	*t = *newTable(n, members, owners)
	return nil
}

// MarshalText returns the base64 of the binary form.
func (t *Table) MarshalText() ([]byte, error) {
	b, err := t.MarshalBinary()
	return base64.StdEncoding.AppendEncode(nil, b), err
}

// UnmarshalText reads what MarshalText wrote. On an error t is unchanged.
func (t *Table) UnmarshalText(text []byte) error {
	if len(text) > base64.StdEncoding.EncodedLen(maxTableSize) {
		return fmt.Errorf("%w: %d bytes of text is more than any table takes", ErrMalformed, len(text))
	}
	b, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return t.UnmarshalBinary(b)
}
