package eval

import (
	"errors"
	"math"
	"math/big"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/shoal/shoal/client/wire/peerwire"
)

// exactBits spans every float64, with room to add up 2^64 of them.
const exactBits = 2200

// A reduction is the state of one reducer in one group.
type reduction struct {
	count uint64
	// The sum is small plus rest, which is nil until it is needed.
	small int64
	rest  *big.Float
	// inexact says that a double went in, so the sum is shown as one.
	inexact bool
	extreme ref.Val
}

// bytes is about the most memory that r holds.
func (r *reduction) bytes() int {
	const fixed = 64
	if r.rest != nil {
		return 2*fixed + exactBits/8
	}
	text, _ := r.extreme.(types.String)
	return fixed + len(text)
}

// add takes a value that the role accepts. Null is passed over.
func (r *reduction) add(as role, v ref.Val) {
	if v.Type() == types.NullType {
		return
	}
	r.count++
	if as == least || as == most {
		r.compare(as, v)
	} else if i, ok := v.(types.Int); ok {
		r.addSmall(int64(i))
	} else {
		r.inexact = r.inexact || v.Type() == types.DoubleType
		r.addRest(exactly(v))
	}
}

func (r *reduction) compare(as role, v ref.Val) {
	if r.extreme == nil || (order(v, r.extreme) < 0) == (as == least) {
		r.extreme = v
	}
}

func (r *reduction) addSmall(i int64) {
	if total := r.small + i; (total > r.small) == (i > 0) {
		r.small = total
	} else {
		r.addRest(new(big.Float).SetInt64(i))
	}
}

func (r *reduction) addRest(f *big.Float) {
	if r.rest == nil {
		r.rest = new(big.Float).SetPrec(exactBits)
	}
	r.rest.Add(r.rest, f)
}

func (r *reduction) encode() *peerwire.Reduced {
	out := &peerwire.Reduced{Count: r.count, Small: r.small, Inexact: r.inexact}
	if r.rest != nil {
		out.Rest, _ = r.rest.GobEncode() // it cannot fail
	}
	if r.extreme != nil {
		text, _ := appendCell(nil, r.extreme) // a string or a finite number
		out.Extreme = string(text)
	}
	return out
}

func (r *reduction) merge(as role, o *peerwire.Reduced) error {
	r.count, r.inexact = r.count+o.Count, r.inexact || o.Inexact
	r.addSmall(o.Small)
	if o.Extreme != "" {
		r.compare(as, parseCell(o.Extreme))
	}
	if len(o.Rest) > 0 {
		var rest big.Float
		if err := rest.GobDecode(o.Rest); err != nil {
			return err
		}
		// Adding allocates by the exponent, which the other member only claims.
		finite := rest.Sign() == 0 || rest.MinPrec() > 0 // the decoder lets through a form that is neither that nor infinite
		if exponent := rest.MantExp(nil); !finite || max(exponent, -exponent) > exactBits {
			return errors.New("a sum is out of range")
		}
		r.addRest(&rest)
	}
	return nil
}

// cell returns the result as JSON. Of no values, the sum is 0 and the rest are null.
func (r *reduction) cell(as role) string {
	switch {
	case r.count == 0 && as != sum:
		return "null"
	case as == least || as == most:
		return r.encode().Extreme
	}
	total := new(big.Rat).SetInt64(r.small)
	if r.rest != nil {
		rest, _ := r.rest.Rat(nil)
		total.Add(total, rest)
	}
	if as == mean {
		total.Quo(total, new(big.Rat).SetUint64(r.count))
	}
	nearest, _ := total.Float64()
	if total.IsInt() && !r.inexact || math.IsInf(nearest, 0) {
		return total.FloatString(0)
	}
	return string(appendFloat(nil, nearest))
}
