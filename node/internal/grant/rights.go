package grant

import (
	"fmt"
	"slices"
	"strings"
)

// Rights is a set of things that may be done.
type Rights uint8

// The rights. Admin includes the others.
const (
	Read Rights = 1 << iota
	Write
	Status
	Admin
)

var rightNames = []string{"read", "write", "status", "admin"}

// ParseRights reads the names of rights.
func ParseRights(names []string) (r Rights, err error) {
	for _, name := range names {
		i := slices.Index(rightNames, name)
		if i < 0 {
			return 0, fmt.Errorf("%.20q is not a right; choose from %s", name, strings.Join(rightNames, ", "))
		}
		r |= 1 << i
	}
	return r, nil
}

// Names lists the rights in r.
func (r Rights) Names() (names []string) {
	for i, name := range rightNames {
		if r&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

func (r Rights) String() string { return strings.Join(r.Names(), ",") }

// MarshalText implements encoding.TextMarshaler.
func (r Rights) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Rights) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRights(strings.Split(string(text), ","))
	return err
}
