package client

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
)

// encodesAsNothing reports whether encoding/json drops all that a value of type t
// holds. within is the types that contain t, which ends a recursive one.
func encodesAsNothing(t reflect.Type, within []reflect.Type) bool {
	if p := reflect.PointerTo(t); p.Implements(reflect.TypeFor[json.Marshaler]()) || p.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return false
	}
	if slices.Contains(within, t) {
		return false
	}
	within = append(within, t)
	switch t.Kind() {
	case reflect.Pointer:
		return encodesAsNothing(t.Elem(), within)
	case reflect.Slice, reflect.Array, reflect.Map:
		// The elements of a map[string]struct{} have nothing to lose.
		return t.Elem().Size() > 0 && encodesAsNothing(t.Elem(), within)
	case reflect.Struct:
		for f := range t.Fields() {
			if isEncoded(f) && !encodesAsNothing(f.Type, within) {
				return false
			}
		}
		return true
	}
	return false
}

// isEncoded follows encoding/json, which looks into an embedded struct even if
// its type is not exported.
func isEncoded(f reflect.StructField) bool {
	t := f.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return f.Tag.Get("json") != "-" && (f.IsExported() || f.Anonymous && t.Kind() == reflect.Struct)
}
