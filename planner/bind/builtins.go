package bind

import (
	"maps"
	"slices"

	"freshet/sql/fn"
	"freshet/sql/types"
)

// Builtin describes a function that the binder knows itself. It has no kernel.
type Builtin struct {
	*fn.Function
	Kind    byte // as in pg_proc: a for an aggregate, w for a window function, and else f
	Columns int  // of the set that it returns, if it returns one
}

// Builtins lists the aggregates, window functions and set-returning functions.
func Builtins() (all []Builtin) {
	for _, name := range slices.Sorted(maps.Keys(aggregates)) {
		for _, f := range aggregates[name].overloads {
			all = append(all, Builtin{Function: f, Kind: 'a'})
		}
	}
	add := func(kind byte, columns int, name string, result types.Type, args ...types.Type) {
		all = append(all, Builtin{&fn.Function{Name: name, Args: args, Result: result}, kind, columns})
	}
	int4, int8, float8, text := types.Of(types.Int4), types.Of(types.Int8), types.Of(types.Float8), types.Of(types.Text)
	rankings := map[string]types.Type{"row_number": int8, "rank": int8, "dense_rank": int8, "percent_rank": float8, "cume_dist": float8}
	for _, name := range slices.Sorted(maps.Keys(windowFunctions)) {
		for n := windowFunctions[name][0]; n <= windowFunctions[name][1] && aggregates[name].overloads == nil; n++ {
			switch {
			case n == 0:
				add('w', 0, name, rankings[name])
			case name == "ntile":
				add('w', 0, name, int4, int4)
			default:
				add('w', 0, name, fn.Any, []types.Type{fn.Any, int4, fn.Any}[:n]...)
			}
		}
	}
	for _, t := range []types.Type{int4, int8, types.Of(types.Numeric)} {
		add('f', 1, "generate_series", t, t, t)
		add('f', 1, "generate_series", t, t, t, t)
	}
	for _, t := range []types.Type{types.Of(types.Timestamp), types.Of(types.TimestampTZ)} {
		add('f', 1, "generate_series", t, t, t, types.Of(types.Interval))
	}
	add('f', 1, "generate_subscripts", int4, fn.AnyArray, int4)
	add('f', 1, "unnest", fn.Any, fn.AnyArray)
	add('f', 1, "regexp_split_to_table", text, text, text)
	add('f', 1, "string_to_table", text, text, text)
	for _, name := range slices.Sorted(maps.Keys(fn.Lists)) {
		first, result := fn.Lists[name][0], fn.Lists[name][0].Result.Elem()
		if name == "regexp_matches" {
			result = types.ArrayOf(text)
		}
		add('f', len(fn.Lists[name]), name, result, first.Args...)
		all[len(all)-1].Doc, all[len(all)-1].Volatility = first.Doc, first.Volatility
	}
	return all
}
