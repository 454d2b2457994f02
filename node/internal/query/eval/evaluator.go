package eval

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
)

// An Evaluator applies a query to some keys. It is for one goroutine.
type Evaluator struct {
	columns []string
	where   *expression
	// cells are what is selected, or grouped by.
	cells, reducers []*expression
	counted         bool

	meter  meter
	reader reader
	vars   variables
	frame  interpreter.ExecutionFrame
	// text and values are the cells and the reducers' input for the present key.
	text   []byte
	values []ref.Val

	summary  wire.QuerySummary
	groups   *Groups // nil unless the query reduces
	rows     []*wire.QueryRow
	rowBytes int
	work     int64
}

type variables struct {
	key   string
	value any
}

func (v *variables) Parent() interpreter.Activation { return nil }

func (v *variables) ResolveName(name string) (any, bool) {
	if name == "key" {
		return types.String(v.key), true
	}
	return v.value, name == "value"
}

// New compiles a query, or says what is wrong with it and where.
func New(q *wire.QueryRequest) (*Evaluator, *wire.Failure) {
	e := &Evaluator{counted: q.Count || len(q.Group) > 0 && len(q.Sum)+len(q.Min)+len(q.Max)+len(q.Avg) == 0}
	e.reader.meter, e.reader.object, e.frame.Activation = &e.meter, map[string]any{}, &e.vars
	selected := q.Select
	switch {
	case q.Reduces() && len(selected) > 0:
		return nil, wire.Fail(wire.Code_INVALID, "select gives a row for each key, so it does not go with group or a reducer; group by that expression instead")
	case !q.Reduces() && len(selected) == 0:
		selected = []string{"key", "value"}
	}
	var f *wire.Failure
	if q.Where != "" {
		e.where, f = e.compile(where, q.Where)
	}
	add := func(to *[]*expression, r role, texts []string) {
		for _, text := range texts {
			var x *expression
			if f == nil {
				x, f = e.compile(r, text)
			}
			if f == nil {
				*to, f = append(*to, x), e.addColumn(x.column())
			}
		}
	}
	add(&e.cells, choose, selected)
	add(&e.cells, group, q.Group)
	if f == nil && e.counted {
		f = e.addColumn("count")
	}
	add(&e.reducers, sum, q.Sum)
	add(&e.reducers, least, q.Min)
	add(&e.reducers, most, q.Max)
	add(&e.reducers, mean, q.Avg)
	if f != nil {
		return nil, f
	}
	if q.Reduces() {
		e.groups = e.NewGroups()
	}
	return e, nil
}

func (e *Evaluator) addColumn(name string) *wire.Failure {
	switch {
	case !utf8.ValidString(name):
		return wire.Fail(wire.Code_INVALID, "the column %.80q is not UTF-8", name)
	case slices.Contains(e.columns, name):
		return wire.Fail(wire.Code_INVALID, "the column %.80q is asked for twice", name)
	case len(e.columns) == wire.MaxQueryColumns:
		return wire.Fail(wire.Code_INVALID, "a query may have at most %d columns", wire.MaxQueryColumns)
	}
	e.columns = append(e.columns, name)
	return nil
}

// Columns names the cells of each row.
func (e *Evaluator) Columns() []string { return e.columns }

// Bytes is about the size of the result so far.
func (e *Evaluator) Bytes() int {
	if e.groups != nil {
		return e.groups.bytes
	}
	return e.rowBytes
}

// Work is the cost of the keys so far, with the bytes of their values.
func (e *Evaluator) Work() int64 { return e.work }

// Result returns what the keys so far have given.
func (e *Evaluator) Result() *peerwire.Evaluated {
	out := &peerwire.Evaluated{Reply: wire.Encode(&wire.QueryReply{Rows: e.rows, Summary: &e.summary})}
	if e.groups != nil {
		out.Groups = e.groups.encode()
	}
	return out
}

// Add evaluates the next key, in key order. It fails only past a limit.
func (e *Evaluator) Add(key string, value []byte, siblings bool) *wire.Failure {
	s := &e.summary
	if s.Read++; siblings {
		s.Siblings++
	}
	e.meter.spent = 0
	matched, err := e.evaluate(key, value)
	e.work += e.meter.spent + int64(len(value))
	switch {
	case e.meter.over():
		return wire.Fail(wire.Code_TOO_LARGE, "the query costs more than the limit of %d on the key %.80q; simplify it, or leave that key out", wire.MaxQueryCost, key)
	case errors.Is(err, errNotJSON):
		s.NotJson++
	case err != nil:
		if s.Failed++; s.Failed == 1 {
			s.FailedKey, s.Failure = []byte(key), strings.ToValidUTF8(fmt.Sprintf("%.300v", err), "?")
		}
	case matched:
		s.Matched++
		return e.keep(key)
	}
	return nil
}

func (e *Evaluator) keep(key string) *wire.Failure {
	size := len(e.text)
	for _, v := range e.values {
		text, _ := v.(types.String)
		size += len(text)
	}
	switch {
	case size > wire.MaxQueryRowBytes:
		return wire.Fail(wire.Code_TOO_LARGE, "the row for the key %.80q has %d bytes; the limit is %d", key, size, wire.MaxQueryRowBytes)
	case e.groups != nil:
		e.groups.add(e.text, e.values)
	default:
		e.rows = append(e.rows, &wire.QueryRow{Key: []byte(key), Cells: splitCells(string(e.text))})
		e.rowBytes += len(key) + size + itemCost*len(e.cells)
	}
	return nil
}

// evaluate leaves a match in e.text and e.values.
func (e *Evaluator) evaluate(key string, value []byte) (matched bool, err error) {
	e.vars.key, e.text, e.values = key, e.text[:0], e.values[:0]
	if e.reader.used {
		if e.vars.value, err = e.reader.read(value); err != nil {
			return false, err
		}
	}
	if e.where != nil {
		if v, err := e.run(e.where); err != nil || v != types.True {
			return false, e.where.blame(err)
		}
	}
	for _, x := range e.cells {
		if err := e.appendCell(x, value); err != nil {
			return false, x.blame(err)
		}
		e.text = append(e.text, '\n')
	}
	for _, x := range e.reducers {
		v, err := e.run(x)
		if err != nil {
			return false, x.blame(err)
		}
		e.values = append(e.values, v)
	}
	return true, nil
}

func (e *Evaluator) appendCell(x *expression, value []byte) (err error) {
	if x.program == nil {
		e.text, err = jsontext.AppendFormat(e.text, value, jsontext.AllowDuplicateNames(true))
		return err
	}
	v, err := e.run(x)
	if err != nil {
		return err
	}
	if e.meter.weigh(v); e.meter.over() {
		return errCost
	}
	e.text, err = appendCell(e.text, v)
	return err
}

// run returns a value that x's role accepts.
func (e *Evaluator) run(x *expression) (ref.Val, error) {
	v, _, err := x.program.Eval(&e.frame)
	if err != nil || x.accepts == nil {
		return v, err
	}
	v = present(v)
	if t, ok := v.Type().(*types.Type); !ok || !slices.Contains(x.accepts, t.Kind()) {
		return nil, x.misfit(v.Type())
	}
	if text, ok := v.(types.String); ok && !utf8.ValidString(string(text)) {
		return nil, errors.New("it gives a string that is not UTF-8")
	}
	return v, checkFinite(v)
}

// A fault is put into words only if it is the first.
type fault struct {
	in  *expression
	err error
}

func (f fault) Error() string { return fmt.Sprintf("%s %.80s: %v", f.in.role, f.in.text, f.err) }

func (x *expression) blame(err error) error {
	if err == nil {
		return nil
	}
	return fault{x, err}
}
