package expr_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"freshet/sql"
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/form"
	"freshet/sql/types"
	"freshet/sql/vec"
)

var (
	boolean = types.Of(types.Bool)
	int4    = types.Of(types.Int4)
	int8    = types.Of(types.Int8)
	numeric = types.Of(types.Numeric)
	text    = types.Of(types.Text)
)

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

func must(e *expr.Expr, err error) *expr.Expr {
	if err != nil {
		panic(err)
	}
	return e
}

func call(name string, args ...*expr.Expr) *expr.Expr { return must(expr.Call(name, args...)) }
func cast(e *expr.Expr, to types.Type) *expr.Expr     { return must(expr.Cast(e, to, fn.Explicit)) }
func number(n int64) *expr.Expr                       { return expr.Int(n, int4) }
func untyped(s string) *expr.Expr                     { return expr.String(s, types.Of(types.Unknown)) }

func show(v *vec.Vector, row int, err error) string {
	switch {
	case err != nil:
		return "error " + string(sql.AsError(err).Code)
	case v.IsNull(row):
		return "NULL"
	}
	return string(form.AppendText(nil, v, row, time.UTC))
}

func outcome(e *expr.Expr) string {
	v, err := expr.Eval(e, nil)
	return show(v, 0, err)
}

func TestCalls(t *testing.T) {
	third := call("/", cast(number(1), numeric), number(3))
	varchar2 := types.Type{ID: types.Varchar, Sized: true, Precision: 2}
	for want, e := range map[string]*expr.Expr{
		"3":                      call("+", number(1), untyped("2")),
		"error 22003":            call("*", number(1<<16), number(1<<15)),
		"error 22012":            call("%", number(1), number(0)),
		"0.33333333333333333333": third,
		"0.11111111111111111110888888888888888889": call("*", third, third),
		"ab":                cast(untyped("abc"), varchar2),
		"error 22001":       must(expr.Cast(untyped("abc"), varchar2, fn.Assignment)),
		"a1":                call("||", untyped("a"), number(1)),
		"ÉA":                call("upper", untyped("éa")),
		"t":                 call("~~*", untyped("École"), untyped("é_o%")),
		"XaXXcX":            call("regexp_replace", untyped("abc"), untyped("b*"), untyped("X"), untyped("g")),
		"error 0A000":       call("~", untyped("aa"), untyped(`(a)\1`)),
		"error 54000":       call("repeat", untyped("abc"), number(1<<30)),
		"  -1,234.50":       call("to_char", cast(untyped("-1234.5"), numeric), untyped("999,999.00")),
		`"a b" = 'it''s'`:   call("format", untyped("%I = %L"), untyped("a b"), untyped("it's")),
		"1.414213562373095": call("sqrt", cast(number(2), numeric)),
	} {
		if got := outcome(e); got != want {
			t.Errorf("%s = %q, want %q", e, got, want)
		}
	}
}

func TestCallErrors(t *testing.T) {
	for _, c := range []struct {
		name string
		args []*expr.Expr
		code sql.Code
		hint string
	}{
		{"lengtth", []*expr.Expr{untyped("a")}, sql.UndefinedFunction, `Did you mean "length"?`},
		{"chr", nil, sql.UndefinedFunction, "There is chr(int4). You might need to add explicit type casts."},
		{"+", []*expr.Expr{untyped("1"), untyped("2")}, sql.AmbiguousFunction, "Add explicit type casts."},
		{"least", []*expr.Expr{number(1), expr.Bool(true)}, sql.DatatypeMismatch, ""},
	} {
		_, err := expr.Call(c.name, c.args...)
		if err == nil || sql.AsError(err).Code != c.code || sql.AsError(err).Hint != c.hint {
			t.Errorf("%s: got %#v, want %s with hint %q", c.name, err, c.code, c.hint)
		}
	}
}

func TestFold(t *testing.T) {
	x := expr.Column(0, int8)
	for want, e := range map[string]*expr.Expr{
		"x + 3":               call("+", x, call("+", number(1), untyped("2"))),
		"x + (1 / 0)::bigint": call("+", x, call("/", number(1), number(0))),
		"random() < 1":        call("<", call("random"), number(1)),
		"7":                   {Op: expr.OpCoalesce, Type: int4, Args: []*expr.Expr{number(7), call("/", number(1), number(0))}},
	} {
		if got := expr.Format(must(expr.Fold(e, nil)), []string{"x"}); got != want {
			t.Errorf("folded %s to %s, want %s", e, got, want)
		}
	}
	if _, err := expr.Fold(call("+", x, untyped("one")), nil); err == nil || sql.AsError(err).Code != sql.InvalidTextRepresentation {
		t.Errorf("a bad literal gave %v", err)
	}
}

func TestTreeHelpers(t *testing.T) {
	a, b := expr.Column(3, int4), expr.Column(1, int4)
	less, even := call("<", a, b), call("=", call("%", a, number(2)), number(0))
	e := expr.And(less, nil, expr.Bool(true), expr.And(expr.Or(even, call("is null", b))))
	if got, want := e.String(), "#3 < #1 AND ((#3 % 2) = 0 OR #1 IS NULL)"; got != want || len(expr.Conjuncts(e)) != 2 {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := expr.Columns(expr.Remap(e, func(i int) int { return i + 1 })); !slices.Equal(got, []int{2, 4}) {
		t.Errorf("remapped columns are %v", got)
	}
	if !expr.Equal(expr.Substitute(less, []*expr.Expr{1: a, 3: b}), call("<", b, a)) || expr.Equal(less, call("<", b, a)) {
		t.Error("Substitute did not swap the columns")
	}
	if expr.CanFail(e) || !expr.CanFail(call("%", a, b)) || !expr.CanFail(call("+", a, b)) {
		t.Error("CanFail is wrong")
	}
	if expr.Volatility(e) != fn.Immutable || expr.Volatility(call("abs", call("random"))) != fn.Volatile {
		t.Error("Volatility is wrong")
	}
}
