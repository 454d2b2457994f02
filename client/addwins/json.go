package addwins

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"unicode/utf8"
)

// Memory is how many retired tags a set keeps in its JSON.
const Memory = 1000

const (
	tagBytes = 8
	// maxStep leaves a decoded set room to count on.
	maxStep = math.MaxInt64
)

// stored is a set as JSON. Items is plain, for other readers of the value.
type stored[T any] struct {
	Items []T `json:"items"`
	// Tags has the tags of each of Items, end to end.
	Tags [][]byte `json:"tags,omitempty"`
	// Retired has, for each tag by rising step, a varint of the rise and the tag.
	Retired []byte `json:"retired,omitempty"`
}

// MarshalJSON implements json.Marshaler. Equal sets give equal bytes.
func (s Set[T]) MarshalJSON() ([]byte, error) {
	out := stored[T]{Items: s.Items()}
	for _, item := range out.Items {
		if v := reflect.ValueOf(item); v.Kind() == reflect.String && !utf8.ValidString(v.String()) {
			return nil, fmt.Errorf("addwins: the item %q is not UTF-8, so JSON would change it", v.String())
		}
		var tags []byte
		for _, t := range s.items[item] {
			tags = binary.BigEndian.AppendUint64(tags, uint64(t))
		}
		out.Tags = append(out.Tags, tags)
	}
	retired := slices.SortedFunc(maps.Keys(s.retired), func(a, b tag) int {
		return cmp.Or(cmp.Compare(s.retired[a], s.retired[b]), cmp.Compare(a, b))
	})
	var step uint64
	for _, t := range retired[max(0, len(retired)-Memory):] {
		out.Retired = binary.BigEndian.AppendUint64(binary.AppendUvarint(out.Retired, s.retired[t]-step), uint64(t))
		step = s.retired[t]
	}
	return json.Marshal(out)
}

// UnmarshalJSON implements json.Unmarshaler. It replaces the content of s.
func (s *Set[T]) UnmarshalJSON(data []byte) error {
	var in stored[T]
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields() // or any object would pass for an empty set
	if err := decoder.Decode(&in); err != nil {
		return fmt.Errorf("addwins: not a set: %w", err)
	}
	if len(in.Tags) != len(in.Items) {
		return fmt.Errorf("addwins: not a set: it has %d items, and tags for %d", len(in.Items), len(in.Tags))
	}
	var out Set[T]
	for rest := in.Retired; len(rest) > 0; {
		rise, n := binary.Uvarint(rest)
		if n <= 0 || len(rest) < n+tagBytes || rise > maxStep-out.step || out.step+rise == 0 {
			return errors.New("addwins: not a set: its retired tags are malformed")
		}
		out.retire(tag(binary.BigEndian.Uint64(rest[n:])), out.step+rise)
		rest = rest[n+tagBytes:]
	}
	for i, item := range in.Items {
		if len(in.Tags[i]) == 0 || len(in.Tags[i])%tagBytes != 0 {
			return fmt.Errorf("addwins: not a set: the tags of item %d are malformed", i)
		}
		var tags []tag
		for t := range slices.Chunk(in.Tags[i], tagBytes) {
			tags = append(tags, tag(binary.BigEndian.Uint64(t)))
		}
		out.keep(item, tags)
	}
	*s = out
	return nil
}
