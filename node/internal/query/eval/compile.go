package eval

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"

	"github.com/shoal/shoal/client/wire"
)

const (
	maxNesting = 64
	// stringsVersion pins the functions on strings, whose costs are known to price.
	stringsVersion = 4
	// maxPrecision is the most decimals in a clause of format. Unlimited, nine
	// bytes of text would make ten million.
	maxPrecision = 100
)

// language never changes once it is built.
var language = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("key", cel.StringType), cel.Variable("value", cel.DynType),
		ext.Strings(ext.StringsVersion(stringsVersion), ext.StringsMaxPrecision(maxPrecision)), cel.OptionalTypes(cel.OptionalTypesVersion(0)),
		cel.CrossTypeNumericComparisons(true), cel.ParserRecursionLimit(maxNesting),
	)
})

// A role is what an expression is for, by the name that users know.
type role string

const (
	where  role = "where"
	choose role = "select"
	group  role = "group"
	sum    role = "sum"
	least  role = "min"
	most   role = "max"
	mean   role = "avg"
)

// accepts returns the types that r can use, and a name for them. Nil is any.
func (r role) accepts() ([]types.Kind, string) {
	switch r {
	case where:
		return []types.Kind{types.BoolKind}, "true or false"
	case sum, mean:
		return []types.Kind{types.IntKind, types.UintKind, types.DoubleKind, types.NullTypeKind}, "a number; int() and double() convert text"
	case least, most:
		return []types.Kind{types.IntKind, types.UintKind, types.DoubleKind, types.StringKind, types.NullTypeKind}, "a number or a string"
	}
	return nil, ""
}

// An expression is one compiled part of a query.
type expression struct {
	role    role
	text    string
	accepts []types.Kind
	// program is nil in a select of just "value", which is copied as it was written.
	program cel.Program
}

func (x *expression) column() string {
	if x.role == choose || x.role == group {
		return x.text
	}
	return fmt.Sprintf("%s(%s)", x.role, x.text)
}

func (x *expression) misfit(t interface{ TypeName() string }) error {
	_, wanted := x.role.accepts()
	return fmt.Errorf("it gives %s, not %s", t.TypeName(), wanted)
}

// refuse points at a line, from 1, and a column, from 0, of x.
func (x *expression) refuse(line, column int, problem string) *wire.Failure {
	const shown = 60 // characters on each side
	lines := strings.Split(x.text, "\n")
	line = min(max(line, 1), len(lines))
	text := []rune(strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return ' '
		}
		return r
	}, lines[line-1]))
	column = min(max(column, 0), len(text))
	from := max(column-shown, 0)
	return wire.Fail(wire.Code_INVALID, "%s, at %d:%d: %.300s\n  %s\n  %s^",
		x.role, line, column+1, problem, string(text[from:min(column+shown, len(text))]), strings.Repeat(" ", column-from))
}

// compile makes an expression that charges e's meter, and notes what it needs of a value.
func (e *Evaluator) compile(r role, text string) (_ *expression, f *wire.Failure) {
	// CEL recovers while it evaluates, but not while it plans. No caller's text
	// may stop a member.
	defer func() {
		if cause := recover(); cause != nil {
			f = wire.Fail(wire.Code_INTERNAL, "%s could not be compiled: %v", r, cause)
		}
	}()
	x := &expression{role: r, text: strings.TrimSpace(text)}
	x.accepts, _ = r.accepts()
	switch {
	case len(text) > wire.MaxExpressionBytes:
		return nil, wire.Fail(wire.Code_INVALID, "%s has %d bytes; the limit is %d", r, len(text), wire.MaxExpressionBytes)
	case x.text == "":
		return nil, wire.Fail(wire.Code_INVALID, "%s is empty; give an expression such as value.n", r)
	case r == choose && x.text == "value":
		e.reader.used = true
		return x, nil
	}
	env, err := language()
	if err != nil {
		return nil, wire.Fail(wire.Code_INTERNAL, "set up expressions: %v", err)
	}
	checked, issues := env.Parse(x.text)
	if issues.Err() == nil {
		untypeVariables(checked.NativeRep())
		checked, issues = env.Check(checked)
	}
	if problems := issues.Errors(); len(problems) > 0 {
		first := problems[0]
		problem := strings.Replace(first.Message, " (in container '')", "; write a field as value.NAME, and text in quotes", 1)
		return nil, x.refuse(first.Location.Line(), first.Location.Column(), problem)
	}
	if t := checked.OutputType(); x.accepts != nil && t.Kind() != types.DynKind && !slices.Contains(x.accepts, t.Kind()) {
		return nil, x.refuse(1, 0, x.misfit(t).Error())
	}
	tree := checked.NativeRep()
	e.reader.note(tree)
	prices, at, err := e.meter.price(tree, len(x.text))
	if err != nil {
		place := tree.SourceInfo().GetStartLocation(at)
		return nil, x.refuse(place.Line(), place.Column(), err.Error())
	}
	x.program, err = env.Program(checked, cel.EvalOptions(cel.OptOptimize), cel.CustomDecoratorV2(prices.decorate), cel.CustomDecoratorV2(mixNumbers))
	if err != nil {
		return nil, x.refuse(1, 0, err.Error())
	}
	return x, nil
}

// untypeVariables hides from the checker the types of the variables that macros
// bind. Otherwise each .map(x, {x: x}) in a chain doubles the size of a type, and
// nothing meters or interrupts the checker.
func untypeVariables(tree *ast.AST) {
	factory, id := ast.NewExprFactory(), ast.MaxID(tree)
	untyped := func(e ast.Expr) ast.Expr {
		id++
		return factory.NewCall(id, overloads.TypeConvertDyn, e)
	}
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() != ast.ComprehensionKind {
			return
		}
		loop := e.AsComprehension()
		start := loop.AccuInit()
		if loop.AccuVar() != factory.AccuIdentName() { // optMap binds its variable so
			start = untyped(start)
		}
		e.SetKindCase(factory.NewComprehension(e.ID(), untyped(loop.IterRange()), loop.IterVar(), loop.AccuVar(), start, loop.LoopCondition(), loop.LoopStep(), loop.Result()))
	}))
}

// note adds the fields of value that a tree uses. Any other use of it takes all.
func (r *reader) note(tree *ast.AST) {
	for _, use := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.IdentKind)) {
		if strings.TrimPrefix(use.AsIdent(), ".") != "value" {
			continue
		}
		r.used = true
		if field, ok := fieldOf(use); !ok {
			r.whole = true
		} else if !slices.Contains(r.fields, field) {
			r.fields = append(r.fields, field)
		}
	}
}

func fieldOf(use ast.NavigableExpr) (string, bool) {
	parent, ok := use.Parent()
	if !ok {
		return "", false
	}
	if parent.Kind() == ast.SelectKind {
		return parent.AsSelect().FieldName(), true
	}
	if call := parent.AsCall(); parent.Kind() == ast.CallKind && isLookup(call.FunctionName()) {
		return literalString(call.Args()[1])
	}
	return "", false
}

func isLookup(function string) bool {
	return function == operators.Index || function == operators.OptIndex || function == operators.OptSelect
}

func literalString(e ast.Expr) (string, bool) {
	text, ok := e.AsLiteral().(types.String)
	return string(text), ok
}
