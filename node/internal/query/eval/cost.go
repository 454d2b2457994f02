package eval

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"

	"github.com/shoal/shoal/client/wire"
)

const (
	// itemCost is what any value costs beyond its bytes.
	itemCost = 32
	// maxPatternSize is in instructions, which is what each byte of text may take.
	maxPatternSize = 1000
	// zoneCost is for naming a time zone, whose file CEL reads at every call.
	zoneCost = 16 << 10
	// tollFunction cannot be typed in an expression.
	tollFunction = "@toll"
)

var errCost = errors.New("the cost is over its limit")

// A meter adds up the cost of one key. CEL has its own, but that charges for a
// call after it, when one replace may have taken all the memory there is, and
// looks only at the top level of nested values.
type meter struct{ spent int64 }

func (m *meter) over() bool { return m.spent > wire.MaxQueryCost }

// weigh charges for all of v, and gives up once the meter is over.
func (m *meter) weigh(v ref.Val) {
	m.spent += itemCost
	switch v := v.(type) {
	case types.Int, types.Double, types.Bool:
	case types.String:
		m.spent += int64(len(v))
	case types.Bytes:
		m.spent += int64(len(v))
	case *types.Optional:
		if v.HasValue() {
			m.weigh(v.GetValue())
		}
	case traits.Iterable:
		object, _ := v.(traits.Mapper)
		for items := v.Iterator(); !m.over() && items.HasNext() == types.True; {
			item := items.Next()
			if m.weigh(item); object != nil {
				m.weigh(object.Get(item))
			}
		}
	}
}

// A toll charges for a value on its way into an operation.
type toll struct {
	interpreter.InterpretableV2
	meter *meter
	// The cost is flat plus the weight times factor. In an operation that takes
	// the product of two lengths, the second is also multiplied by the first.
	flat, factor int64
	first        *toll
	weight       int64
	// ranged marks what a macro loops over.
	ranged bool
}

func (t *toll) Eval(vars interpreter.Activation) ref.Val { return t.Exec(interpreter.AsFrame(vars)) }

func (t *toll) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	v, m := t.InterpretableV2.Exec(frame), t.meter
	if t.ranged {
		object, ok := v.(traits.Mapper)
		if !ok {
			return v
		}
		v = sortedKeys(object)
	}
	before := m.spent
	m.weigh(v)
	t.weight = m.spent - before
	if m.spent += t.flat + t.weight*(t.factor-1); t.first != nil {
		m.spent += t.first.weight * (t.weight - itemCost)
	}
	if m.over() {
		// An error value could be swallowed by || or by a loop. Program.Eval recovers this.
		panic(interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded, Message: errCost.Error()})
	}
	return v
}

// sortedKeys makes a loop over an object give the same result for equal objects.
func sortedKeys(object traits.Mapper) ref.Val {
	var keys []ref.Val
	for items := object.Iterator(); items.HasNext() == types.True; {
		keys = append(keys, items.Next())
	}
	slices.SortFunc(keys, func(a, b ref.Val) int {
		if x, ok := a.(traits.Comparer); ok && a.Type() == b.Type() {
			order, _ := x.Compare(b).(types.Int)
			return int(order)
		}
		return strings.Compare(a.Type().TypeName(), b.Type().TypeName())
	})
	return types.NewRefValList(types.DefaultTypeAdapter, keys)
}

// A priceList is the tolls of one expression, by the ids of their calls.
type priceList struct {
	meter   *meter
	tolls   map[int64]*toll
	nextID  int64
	factory ast.ExprFactory
}

// price puts tolls into a checked tree. An error comes with the id of its place.
func (m *meter) price(tree *ast.AST, textBytes int) (p *priceList, at int64, err error) {
	p = &priceList{meter: m, tolls: map[int64]*toll{}, nextID: ast.MaxID(tree), factory: ast.NewExprFactory()}
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		switch e.Kind() {
		case ast.CallKind:
			// The checker chose overloads without knowing that numbers mix.
			delete(tree.ReferenceMap(), e.ID())
			if bad := p.priceCall(e); bad != nil && err == nil {
				at, err = e.ID(), bad
			}
		case ast.MapKind:
			var entries []ast.EntryExpr
			for _, entry := range e.AsMap().Entries() {
				pair := entry.AsMapEntry()
				entries = append(entries, p.factory.NewMapEntry(entry.ID(), p.operand(pair.Key(), &toll{factor: 1}), pair.Value(), pair.IsOptional()))
			}
			e.SetKindCase(p.factory.NewMap(e.ID(), entries))
		case ast.ComprehensionKind:
			// Each turn pays for the expression's text, which covers its literals.
			loop := e.AsComprehension()
			turn := p.through(loop.LoopCondition(), &toll{flat: int64(textBytes), factor: 1})
			e.SetKindCase(p.factory.NewComprehension(e.ID(), p.through(loop.IterRange(), &toll{factor: 1, ranged: true}), loop.IterVar(), loop.AccuVar(), loop.AccuInit(), turn, loop.LoopStep(), loop.Result()))
		}
	}))
	return p, at, err
}

func (p *priceList) through(e ast.Expr, t *toll) ast.Expr {
	p.nextID++
	t.meter, p.tolls[p.nextID] = p.meter, t
	return p.factory.NewCall(p.nextID, tollFunction, e)
}

// operand lets through for nothing a literal, which CEL can then prepare for,
// and a loop's result so far, whose items paid as they were added.
func (p *priceList) operand(e ast.Expr, t *toll) ast.Expr {
	if e.Kind() == ast.LiteralKind || e.AsIdent() == p.factory.AccuIdentName() {
		return e
	}
	return p.through(e, t)
}

func (p *priceList) priceCall(e ast.Expr) error {
	call := e.AsCall()
	name, operands := call.FunctionName(), slices.Clone(call.Args())
	if call.IsMemberFunction() {
		operands = slices.Insert(operands, 0, call.Target())
	}
	switch first := (&toll{factor: 1}); {
	case name == operators.LogicalAnd, name == operators.LogicalOr, name == operators.Conditional, name == overloads.TypeConvertDyn:
		return nil
	case isLookup(name):
		operands[1] = p.operand(operands[1], first)
	case name == overloads.Matches:
		pattern, ok := literalString(operands[1])
		if !ok {
			return errors.New("the pattern of matches must be a string in quotes")
		}
		size, err := patternSize(pattern)
		if err != nil {
			return err
		} else if size > maxPatternSize {
			return fmt.Errorf("the pattern has %d instructions; the limit is %d", size, maxPatternSize)
		}
		operands[0] = p.through(operands[0], &toll{factor: int64(size)})
	case strings.HasPrefix(name, "get") && len(operands) == 2: // getHours(zone) and the like
		operands[0], operands[1] = p.operand(operands[0], first), p.through(operands[1], &toll{flat: zoneCost, factor: 1})
	case name == "split":
		operands[0], operands[1] = p.through(operands[0], &toll{factor: itemCost / 2}), p.operand(operands[1], first)
	case name == "replace", name == "join", name == "indexOf", name == "lastIndexOf", name == "format":
		operands[0] = p.through(operands[0], first)
		for i := 1; i < len(operands); i++ {
			operands[i] = p.through(operands[i], &toll{factor: 1, first: first})
		}
	default:
		for i := range operands {
			operands[i] = p.operand(operands[i], &toll{factor: 1})
		}
	}
	if call.IsMemberFunction() {
		e.SetKindCase(p.factory.NewMemberCall(e.ID(), name, operands[0], operands[1:]...))
	} else {
		e.SetKindCase(p.factory.NewCall(e.ID(), name, operands...))
	}
	return nil
}

// patternSize stands in for types.RegexProgramSize, which panics on a{2}.
func patternSize(pattern string) (int, error) {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 0, err
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return 0, err
	}
	return len(program.Inst), nil
}

// decorate puts each toll in the place of its call.
func (p *priceList) decorate(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	if call, ok := step.(interpreter.InterpretableCall); ok && call.Function() == tollFunction {
		t := p.tolls[call.ID()]
		t.InterpretableV2 = call.Args()[0]
		return t, nil
	}
	return step, nil
}
