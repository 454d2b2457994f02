package eval

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/shoal/shoal/client/wire"
	"github.com/shoal/shoal/client/wire/peerwire"
)

type list = []string

// run evaluates each part on its own, under the keys k0, k1..., and merges them.
func run(q *wire.QueryRequest, parts ...list) (rows string, summary *wire.QuerySummary, f *wire.Failure) {
	whole, f := New(q)
	if f != nil {
		return "", nil, f
	}
	groups, summary, keys := whole.NewGroups(), new(wire.QuerySummary), 0
	var lines list
	for _, part := range parts {
		e, _ := New(q)
		for _, value := range part {
			if f := e.Add(fmt.Sprint("k", keys), []byte(value), false); f != nil {
				return "", nil, f
			}
			keys++
		}
		step, reply := e.Result(), new(wire.QueryReply)
		if f := cmp.Or(wire.Decode(step.Reply, reply), groups.Merge(step.Groups)); f != nil {
			return "", nil, f
		}
		summary.Add(reply.Summary)
		for _, row := range reply.Rows {
			lines = append(lines, strings.Join(row.Cells, " "))
		}
	}
	if q.Reduces() {
		for row := range groups.Rows() {
			lines = append(lines, strings.Join(row.Cells, " "))
		}
	}
	return strings.Join(lines, "; "), summary, nil
}

func TestExpressions(t *testing.T) {
	const value = ` {"n": 7, "f": 2.5, "s": "a\u00e9", "big": 9007199254740993, "huge": 123456789012345678901234567890,
		"list": [1, 2.0, "x"], "o": {"b": null, "a": true}, "odd name": 1, "twice": 1, "twice": 2, "\u0065sc": 3} `
	for text, want := range map[string]string{
		`key`: `"k0"`, `value.n + 1`: `8`, `value.n / 2`: `3`, `value.n * value.f`: `17.5`, `value.f - 1`: `1.5`, `double(value.f * 2)`: `5`,
		`value.n > 6.5 && value.n == 7.0`: `true`, `value.big + 2`: `9007199254740995`, `value.s.upperAscii()`: `"Aé"`,
		`value.list`: `[1,2,"x"]`, `value.o`: `{"a":true,"b":null}`, `value["odd name"]`: `1`, `value.twice`: `2`, `value.esc`: `3`,
		`has(value.none)`: `false`, `value.?none.orValue(0)`: `0`, `value.?none`: `null`, `"n" in value`: `true`, `size(value)`: `10`,
		`value[key == "k0" ? "n" : "f"]`: `7`, `value.list.filter(x, x != "x").map(x, x * 2)`: `[2,4]`, `[1].map(value, value + 1)`: `[2]`,
		`value.map(k, k)`:         `["big","esc","f","huge","list","n","o","odd name","s","twice"]`,
		`key.matches("^k[0-9]$")`: `true`, `"a/b".split("/")[1]`: `"b"`, `key.replace("k", "j")`: `"j0"`, `value.n in [6, 7]`: `true`,
		`b"\xff"`: `{"base64":"/w=="}`, `timestamp("2020-05-01T00:00:00Z").getFullYear()`: `2020`, `int("12") + 1`: `13`, `{key: 1}`: `{"k0":1}`,

		`value.none`: `!no such key: none`, `value.huge + 1`: `!does not fit in 64 bits`, `value.big * value.big`: `!overflow`,
		`value.n / 0`: `!division by zero`, `value.f / 0`: `!+Inf`, `value.s + 1`: `!no such overload`, `value.none + 1`: `!no such key: none`,
		`1 + value.none`: `!no such key: none`,
	} {
		got, s, f := run(&wire.QueryRequest{Select: list{text}}, list{value})
		if why, fails := strings.CutPrefix(want, "!"); f != nil || fails && (s.Failed != 1 || !strings.Contains(s.Failure, why)) || !fails && got != want {
			t.Errorf("%s gave %s (%v, %v), want %s", text, got, s, f, want)
		}
	}
	if got, _, _ := run(&wire.QueryRequest{}, list{`{ "z": 123456789012345678901234567890, "a": 1.50 }`}); got != `"k0" {"z":123456789012345678901234567890,"a":1.50}` {
		t.Errorf("the whole value was not kept as written: %s", got)
	}
}

func TestReducers(t *testing.T) {
	v := list{"value"}
	for _, tc := range []struct {
		q      *wire.QueryRequest
		values string
		want   string
	}{
		{&wire.QueryRequest{Count: true, Sum: v, Min: v, Max: v, Avg: v}, ``, `0 0 null null null`},
		{&wire.QueryRequest{Count: true, Sum: v, Min: v, Max: v, Avg: v}, `1 null 2`, `3 3 1 2 1.5`},
		{&wire.QueryRequest{Sum: v, Avg: v}, `9223372036854775807 9223372036854775807 18446744073709551615 1`, `36893488147419103230 9.223372036854776e+18`},
		{&wire.QueryRequest{Avg: v}, `9007199254740993 9007199254740993`, `9007199254740993`},
		{&wire.QueryRequest{Sum: v}, `1e100 1 -1e100`, `1`},
		{&wire.QueryRequest{Max: v}, `9007199254740993 9007199254740992.0`, `9007199254740993`},
		{&wire.QueryRequest{Min: v, Max: v}, `"b" "a\n" "c"`, `"a\n" "c"`},
		{&wire.QueryRequest{Group: v}, `"a" 10 [1] 2.0 true null 2 -0.0 0 false`, `null 1; false 1; true 1; 0 2; 2 2; 10 1; "a" 1; [1] 1`},
		{&wire.QueryRequest{Group: v}, ``, ``},
		{&wire.QueryRequest{Count: true}, `text 1`, `2`},
	} {
		if got, _, f := run(tc.q, strings.Fields(tc.values)); f != nil || got != tc.want {
			t.Errorf("%v over %s gave %s (%v), want %s", tc.q, tc.values, got, f, tc.want)
		}
	}
}

func TestKeysThatAreLeftOutAreCountedAndLeaveNoTrace(t *testing.T) {
	q := &wire.QueryRequest{Where: "value.n > 0", Group: list{"value.g"}, Count: true, Sum: list{"value.n", "value.m"}}
	got, s, f := run(q, list{`{"g":1,"n":1,"m":1}`, `{"g":2,"n":1,"m":"1"}`, `{"n":0}`, `{"g":1,"n":1,"m":1} x`}, list{``, `[]`, `{"g":1,"n":1,"m":1,"x":[}`, `{}`})
	if f != nil || got != "1 1 1 1" || s.Read != 8 || s.Matched != 1 || s.NotJson != 3 || s.Failed != 3 ||
		string(s.FailedKey) != "k1" || !strings.Contains(s.Failure, "sum value.m: it gives string, not a number") {
		t.Errorf("got %q, %v, %v", got, s, f)
	}
}

func TestSumsAreExactHoweverTheKeysAreShared(t *testing.T) {
	number := rapid.OneOf(
		rapid.Map(rapid.Int64(), func(i int64) string { return strconv.FormatInt(i, 10) }),
		rapid.Map(rapid.Uint64(), func(u uint64) string { return strconv.FormatUint(u, 10) }),
		rapid.Map(rapid.Float64Range(-1e300, 1e300), func(f float64) string { return strconv.FormatFloat(f, 'e', -1, 64) }),
	)
	exact := func(text string) *big.Rat {
		if f, _ := strconv.ParseFloat(text, 64); strings.ContainsAny(text, ".e") {
			return new(big.Rat).SetFloat64(f)
		}
		r, _ := new(big.Rat).SetString(text)
		return r
	}
	rapid.Check(t, func(t *rapid.T) {
		parts := rapid.SliceOfN(rapid.SliceOfN(number, 1, 6), 1, 4).Draw(t, "parts")
		all := slices.Concat(parts...)
		total := new(big.Rat)
		for _, text := range all {
			total.Add(total, exact(text))
		}
		if strings.Contains(strings.Join(all, ""), "e") {
			nearest, _ := total.Float64()
			total.SetFloat64(nearest)
		}
		byValue := func(a, b string) int { return exact(a).Cmp(exact(b)) }
		got, _, f := run(&wire.QueryRequest{Sum: list{"value"}, Min: list{"value"}, Max: list{"value"}}, parts...)
		cells := strings.Fields(got)
		if f != nil || exact(cells[0]).Cmp(total) != 0 || byValue(cells[1], slices.MinFunc(all, byValue)) != 0 || byValue(cells[2], slices.MaxFunc(all, byValue)) != 0 {
			t.Fatalf("got %s (%v), want a sum of %v", got, f, total)
		}
	})
}

func TestABadQueryIsRefusedWithItsPlace(t *testing.T) {
	columns := func(n int) (texts list) {
		for i := range n {
			texts = append(texts, strconv.Itoa(i))
		}
		return texts
	}
	for want, q := range map[string]*wire.QueryRequest{
		"\n  value.n > > 5\n            ^":                       {Where: "value.n > > 5"},
		"where, at 1:16: undeclared reference to 'n'; write a f": {Where: "value.e > 1 && n > 1"},
		"sum, at 2:3:":                       {Sum: list{"1 +\n  nope"}},
		"it gives string, not true or false": {Where: "key"},
		"it gives string, not a number":      {Avg: list{"key"}},
		"must be a string in quotes":         {Where: "key.matches(key)"},
		"missing closing )":                  {Where: `key.matches("(")`},
		"instructions; the limit is 1000":    {Where: `key.matches("[ab]{600}[cd]{600}")`},
		"has 4097 bytes":                     {Where: "true" + strings.Repeat(" ", wire.MaxExpressionBytes-3)},
		"recursion":                          {Where: strings.Repeat("(", 500) + "true" + strings.Repeat(")", 500)},
		"does not go with":                   {Select: list{"key"}, Count: true},
		"twice":                              {Group: list{"key", " key"}},
		"group is empty":                     {Group: list{""}},
		fmt.Sprintf("at most %d columns", wire.MaxQueryColumns): {Select: columns(wire.MaxQueryColumns + 1)},
	} {
		if _, f := New(q); f == nil || f.Code != wire.Code_INVALID || !strings.Contains(f.Message, want) {
			t.Errorf("%.80v: got %v, want %q", q, f, want)
		}
	}
	if _, f := New(&wire.QueryRequest{Where: "true" + strings.Repeat(" ", wire.MaxExpressionBytes-4), Select: columns(wire.MaxQueryColumns)}); f != nil {
		t.Errorf("at the limits: %v", f)
	}
}

// Unmetered, each of these would take hours or gigabytes.
func TestCostlyExpressionsAreStopped(t *testing.T) {
	value := fmt.Sprintf(`{"s": %q, "list": [%s0]}`, strings.Repeat("a", 200_000), strings.Repeat("0,", 5000))
	doubling := func(step string) string { return "[value.s]" + strings.Repeat(".map(x, "+step+")", 25) }
	for _, text := range []string{
		`value.list.all(a, value.list.all(b, value.list.all(c, true))) || true`,
		`value.s.replace("a", value.s)`,
		`value.list.map(x, "").join(value.s)`,
		`value.s.indexOf(value.s.substring(100000) + "b")`,
		`value.s.matches("a{400}b")`,
		`value.list.map(x, value.s.split(""))`,
		`value.list.map(x, {"a": 1}[?value.s])`,
		doubling("x + x"), doubling("[x, x]"), doubling(`{"a": x, "b": x}`),
		"[" + strings.Repeat("value, ", 500) + "1]",
	} {
		if _, _, f := run(&wire.QueryRequest{Select: list{text}}, list{value}); f.GetCode() != wire.Code_TOO_LARGE || !strings.Contains(f.Message, `costs more`) {
			t.Errorf("%.60s: got %v", text, f)
		}
	}
	if got, _, f := run(&wire.QueryRequest{Select: list{`value.list.filter(x, x == 0).size() + size(value.s)`}}, list{value}); got != "205001" {
		t.Errorf("a pass over the same value gave %s, %v", got, f)
	}
	objects := "[" + strings.Repeat("{},", 200_000) + "{}]"
	if _, _, f := run(&wire.QueryRequest{Where: "value[0] == 1"}, list{objects}); f.GetCode() != wire.Code_TOO_LARGE {
		t.Errorf("a value that takes far more memory than text: %v", f)
	}
	largest := strconv.Quote(strings.Repeat("a", wire.MaxValueBytes-2))
	if _, s, f := run(&wire.QueryRequest{Where: `value.startsWith("a")`}, list{largest}); f != nil || s.Matched != 1 {
		t.Errorf("the largest value: %v, %v", s, f)
	}
	if _, _, f := run(&wire.QueryRequest{Select: list{"value", "value + ''"}}, list{largest}); f == nil || !strings.Contains(f.Message, "the row") {
		t.Errorf("twice the largest value: %v", f)
	}
}

func TestGroupsAreLimited(t *testing.T) {
	e, _ := New(&wire.QueryRequest{Group: list{"key"}})
	many, large := e.NewGroups(), e.NewGroups()
	for i := range wire.MaxGroups + 1 {
		if f := many.Merge([]*peerwire.Group{{Cells: strconv.Itoa(i) + "\n"}}); (f != nil) != (i == wire.MaxGroups) {
			t.Fatalf("group %d: %v", i+1, f)
		}
	}
	const size = wire.MaxGroupBytes / 8
	for i := range 8 {
		if f := large.Merge([]*peerwire.Group{{Cells: strings.Repeat(strconv.Itoa(i), size)}}); (f != nil) != (i == 7) {
			t.Fatalf("large group %d: %v", i+1, f)
		}
	}
}

// FuzzReader holds the reader of some fields to the library's idea of JSON, and
// to the reader of whole values.
func FuzzReader(f *testing.F) {
	for _, seed := range []string{`{"a":1}`, `{"\u0061":[1,{"a":2e3}],"b":"\n"}`, `{"a":1,"a":null}`, `{"a":1}x`, `{"a"}`, `[1,]`, `"\ud800"`, ` 1 `, ``, `{"a":1e999}`, `{"b":}`, `{"a":[}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		some, s, _ := run(&wire.QueryRequest{Select: list{"value.a"}}, list{value})
		all, w, _ := run(&wire.QueryRequest{Select: list{"[value][0].a"}}, list{value})
		valid := jsontext.Value(value).IsValid(jsontext.AllowDuplicateNames(true))
		if some != all || s.GetNotJson() != w.GetNotJson() || (s.GetNotJson() == 0) != valid || some != "" && !jsontext.Value(some).IsValid() {
			t.Errorf("%q gave %s (%v) and %s (%v); valid: %t", value, some, s, all, w, valid)
		}
	})
}

func FuzzExpression(f *testing.F) {
	for _, seed := range []string{`value.a.map(x, x * 1.5)`, `key.matches("k{1,2}")`, `value.?b.or(value[?"a"])`, `{?key: value.?a}`, `"%s".format([value])`, `type(value)`, `.value`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, s, failure := run(&wire.QueryRequest{Select: list{text}}, list{`{"a":[1,2.5]}`})
		if failure != nil && failure.Code == wire.Code_INTERNAL || strings.Contains(s.GetFailure(), "internal error") ||
			got != "" && !jsontext.Value(got).IsValid(jsontext.AllowDuplicateNames(true)) {
			t.Errorf("%q gave %s, %v, %v", text, got, s, failure)
		}
	})
}
