package expr_test

import (
	"errors"
	"strings"
	"testing"

	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// The arguments are too small to cause a poll, but the work grows faster than they do.
func TestLongWorkOnSmallValuesPolls(t *testing.T) {
	jsonb := func(s string) *expr.Expr { return cast(untyped(s), types.Of(types.JSONB)) }
	wide := jsonb("[" + strings.Repeat(`"a",`, 3000) + "1]")
	deep := jsonb(strings.Repeat("[", 200) + `"` + strings.Repeat("a", 50_000) + `"` + strings.Repeat("]", 200))
	keys := call("string_to_array", expr.String(strings.Repeat("b,", 3000), text), untyped(","))
	document := expr.Column(0, types.Of(types.JSONB))
	stopped := &fn.Env{Poll: func(int) error { return fn.ErrCanceled }}
	for name, c := range map[string]struct{ document, work *expr.Expr }{
		"@>":                {wide, call("@>", document, jsonb("["+strings.Repeat("1,", 3000)+"1]"))},
		"?|":                {wide, call("?|", document, keys)},
		"-":                 {wide, call("-", document, keys)},
		"jsonb_pretty":      {deep, call("jsonb_pretty", document)},
		"jsonb_strip_nulls": {deep, call("jsonb_strip_nulls", document)},
	} {
		value, err := expr.Eval(c.document, &fn.Env{})
		if err != nil {
			t.Fatal(err)
		}
		_, failures := compile(t, stopped, c.work).Run(&vec.Batch{Cols: []*vec.Vector{value}, Weights: []int64{1}})
		if len(failures) != 1 || !errors.Is(failures[0].Err, fn.ErrCanceled) {
			t.Errorf("%s: got %v", name, failures)
		}
	}
}
