package eval

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json/jsontext"
)

// appendCell appends v as JSON. Equal values give the same text, which is what
// makes them one group.
func appendCell(b []byte, v ref.Val) ([]byte, error) {
	switch v := v.(type) {
	case types.String:
		if !utf8.ValidString(string(v)) {
			return appendCell(b, types.Bytes(v))
		}
		return jsontext.AppendQuote(b, string(v))
	case types.Int:
		return strconv.AppendInt(b, int64(v), 10), nil
	case types.Uint:
		return strconv.AppendUint(b, uint64(v), 10), nil
	case types.Double:
		return appendFloat(b, float64(v)), checkFinite(v)
	case types.Bool:
		return strconv.AppendBool(b, bool(v)), nil
	case types.Null:
		return append(b, "null"...), nil
	case types.Bytes:
		return append(base64.StdEncoding.AppendEncode(append(b, `{"base64":"`...), v), `"}`...), nil
	case types.Timestamp, types.Duration:
		return appendCell(b, v.ConvertToType(types.StringType))
	case *types.Type:
		return jsontext.AppendQuote(b, v.TypeName())
	case *types.Optional:
		return appendCell(b, present(v))
	case *types.Err:
		return b, v
	case traits.Iterable:
		return appendItems(b, v)
	}
	return b, fmt.Errorf("a %s has no form in JSON", v.Type().TypeName())
}

// present returns what an optional holds, or null. Any other value is itself.
func present(v ref.Val) ref.Val {
	if optional, ok := v.(*types.Optional); !ok {
		return v
	} else if optional.HasValue() {
		return optional.GetValue()
	}
	return types.NullValue
}

func checkFinite(v ref.Val) error {
	if f, ok := v.(types.Double); ok && (math.IsInf(float64(f), 0) || math.IsNaN(float64(f))) {
		return fmt.Errorf("it gives %v, which JSON does not have", float64(f))
	}
	return nil
}

// appendFloat writes 2.0 as 2, so that it groups with the whole number.
func appendFloat(b []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case size >= 1<<63 || size < 1e-6 && f != 0:
		return strconv.AppendFloat(b, f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.AppendInt(b, int64(f), 10)
	}
	return strconv.AppendFloat(b, f, 'f', -1, 64)
}

func appendItems(b []byte, v traits.Iterable) ([]byte, error) {
	object, isObject := v.(traits.Mapper)
	var items [][]byte
	for each := v.Iterator(); each.HasNext() == types.True; {
		item := each.Next()
		var text []byte
		var err error
		if isObject {
			if text, err = appendCell(nil, item.ConvertToType(types.StringType)); err == nil && text[0] != '"' {
				err = fmt.Errorf("%.40s cannot name a field in JSON", text)
			}
			text, item = append(text, ':'), object.Get(item)
		}
		if err == nil {
			text, err = appendCell(text, item)
		}
		if err != nil {
			return b, err
		}
		items = append(items, text)
	}
	brackets := "[]"
	if isObject {
		brackets = "{}"
		slices.SortFunc(items, bytes.Compare)
	}
	return append(append(append(b, brackets[0]), bytes.Join(items, []byte(","))...), brackets[1]), nil
}

// parseCell returns enough of what appendCell wrote to put it in order: arrays
// and objects stay text, as bytes. So does what is no JSON, since it comes from another member.
func parseCell(text string) ref.Val {
	if text == "" || text[0] == '[' || text[0] == '{' || !jsontext.Value(text).IsValid(jsontext.AllowInvalidUTF8(true)) {
		return types.Bytes(text)
	}
	return new(reader).scalar([]byte(text))
}

// order sorts null, then false and true, numbers, strings, and the rest.
func order(a, b ref.Val) int {
	if a.Type() == b.Type() {
		if comparer, ok := a.(traits.Comparer); ok {
			sign, _ := comparer.Compare(b).(types.Int)
			return int(sign)
		}
	} else if x, y := exactly(a), exactly(b); x != nil && y != nil {
		return x.Cmp(y) // CEL would round the whole number
	}
	return cmp.Compare(rank(a), rank(b))
}

func rank(v ref.Val) int {
	switch v.(type) {
	case types.Null:
		return 0
	case types.Bool:
		return 1
	case types.Int, types.Uint, types.Double:
		return 2
	case types.String:
		return 3
	}
	return 4
}

// exactly returns nil if v is no number.
func exactly(v ref.Val) *big.Float {
	switch v := v.(type) {
	case types.Int:
		return new(big.Float).SetInt64(int64(v))
	case types.Uint:
		return new(big.Float).SetUint64(uint64(v))
	case types.Double:
		return big.NewFloat(float64(v))
	}
	return nil
}
