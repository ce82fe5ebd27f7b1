package op

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"freshet/planner/plan"
	"freshet/sql/expr"
	"freshet/sql/form"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// Positions in randomColumns.
const (
	integerColumn = 1
	bigintColumn  = 2
	doubleColumn  = 3
	spanColumn    = 5
	textColumn    = 6
	modestColumn  = 7
)

func parsedConstant(t types.Type, value string) *expr.Expr {
	v := vec.New(t)
	if err := form.ParseText(v, []byte(value), time.UTC); err != nil {
		panic(err)
	}
	return expr.Constant(v, 0)
}

func callOver(name string, result types.Type, args ...int) plan.AggregateCall {
	call := plan.AggregateCall{Func: name, Result: result, Args: args}
	for _, arg := range args {
		call.ArgTypes = append(call.ArgTypes, randomColumns[arg].typ)
	}
	return call
}

// randomOrderedCall returns a call that lists or ranks values.
func randomOrderedCall(r *rand.Rand) plan.AggregateCall {
	arg := r.IntN(len(randomColumns))
	t, fraction := randomColumns[arg].typ, parsedConstant(double, pick(r, "0", "0.3", "0.5", "1"))
	call := pick(r,
		callOver("first_value", t, arg), callOver("last_value", t, arg), callOver("array_agg", types.ArrayOf(t), arg),
		callOver("string_agg", text, textColumn, textColumn), callOver("jsonb_agg", types.Of(types.JSONB), arg),
		callOver("mode", t, arg), callOver("percentile_disc", t, arg),
		callOver("percentile_cont", double, doubleColumn), callOver("percentile_cont", interval, spanColumn),
	)
	percentile := strings.HasPrefix(call.Func, "percentile")
	sortable := r.Perm(len(randomColumns))[:2]
	if call.Distinct = strings.HasSuffix(call.Func, "_agg") && r.IntN(3) == 0; call.Distinct || percentile || call.Func == "mode" {
		sortable = call.Args[:1]
	}
	for _, column := range sortable[:r.IntN(len(sortable)+1)] {
		call.OrderBy = append(call.OrderBy, plan.SortKey{Column: column, Order: vec.Order{Desc: r.IntN(2) == 0, NullsFirst: r.IntN(2) == 0}})
	}
	if percentile {
		if call.Fraction = fraction; r.IntN(2) == 0 {
			call.Fraction, call.Result = parsedConstant(types.ArrayOf(double), "{0.9,NULL,0.25,0.26}"), types.ArrayOf(call.Result)
		}
	}
	return call
}

// randomMergeableCall returns a call of a statistic, a bit function or a sketch.
func randomMergeableCall(r *rand.Rand, retracts bool) plan.AggregateCall {
	variance := pick(r, "var_pop", "var_samp")
	calls := []plan.AggregateCall{
		callOver(variance, double, modestColumn), callOver(variance, numeric, integerColumn),
		callOver(pick(r, "covar_pop", "covar_samp", "regr_slope"), double, modestColumn, modestColumn),
		callOver(pick(r, "bit_and", "bit_or", "bit_xor"), bigint, bigintColumn),
	}
	if !retracts {
		calls = append(calls, callOver("approx_count_distinct", bigint, r.IntN(len(randomColumns))))
	}
	call := pick(r, calls...)
	call.Distinct = r.IntN(6) == 0
	return call
}

// countedRows returns the rows that a call sees, in its order.
func countedRows(call plan.AggregateCall, in *vec.Batch, rows []int) []int {
	args := in.Pick(nil, call.Args)
	takesNulls := slices.Contains([]string{"first_value", "last_value", "array_agg", "jsonb_agg"}, call.Func)
	rows = slices.DeleteFunc(slices.Clone(rows), func(i int) bool {
		filtered := call.Filter != nil && valueText(in.Cols[*call.Filter], i) != "t"
		return filtered || len(args) > 0 && args[0].IsNull(i) && !takesNulls
	})
	key := func(i int) (key []byte) {
		for _, by := range call.OrderBy {
			key = in.Cols[by.Column].AppendOrderedKey(key, i, by.Order)
		}
		return vec.AppendKey(key, args, i)
	}
	slices.SortFunc(rows, func(i, j int) int { return cmp.Or(bytes.Compare(key(i), key(j)), bySpelling(args...)(i, j)) })
	if call.Distinct && !call.Extreme() || call.Func == "approx_count_distinct" {
		rows = slices.CompactFunc(rows, func(i, j int) bool { return bytes.Equal(key(i), key(j)) })
	}
	return rows
}

func evalList(out, arg *vec.Vector, rows []int) {
	var items []string
	for n, i := range rows {
		switch {
		case out.Type.Array:
			items = append(items, string(arg.AppendValue(nil, i)))
		case out.Type == text: // each value is its own delimiter
			items = append(items, strings.Repeat(valueText(arg, i), min(n+1, 2)))
		default:
			items = append(items, string(form.AppendJSON(nil, arg, i, time.UTC)))
		}
	}
	if out.Type.Is(types.JSONB) {
		out.AppendBytes(must(types.AppendJSONB(nil, fmt.Appendf(nil, "[%s]", strings.Join(items, ",")))))
	} else {
		out.AppendString(strings.Join(items, ""))
	}
}

func evalMode(out, arg *vec.Vector, rows []int) {
	counts, best := map[string]int{}, rows[0]
	key := func(i int) string { return string(arg.AppendKey(nil, i)) }
	for _, i := range rows {
		counts[key(i)]++
	}
	for _, i := range rows {
		if counts[key(i)] > counts[key(best)] {
			best = i
		}
	}
	out.AppendFrom(arg, best)
}

func evalPercentiles(out, arg *vec.Vector, rows []int, call plan.AggregateCall) {
	fractions, picked := must(plan.Fractions(call.Fraction.Vector())), vec.New(arg.Type)
	for i, fraction := range fractions.Floats {
		at := fraction * float64(len(rows)-1)
		low, high, part := rows[int(at)], rows[int(math.Ceil(at))], at-math.Floor(at)
		switch {
		case fractions.IsNull(i):
			picked.AppendNull()
		case call.Func == "percentile_disc":
			picked.AppendFrom(arg, rows[max(0, int(math.Ceil(fraction*float64(len(rows))))-1)])
		case part == 0:
			picked.AppendFrom(arg, low)
		case arg.Type == double:
			picked.Floats = append(picked.Floats, arg.Floats[low]+float64(part*(arg.Floats[high]-arg.Floats[low])))
		default:
			picked.Spans = append(picked.Spans, must(arg.Spans[low].Add(must(must(arg.Spans[high].Sub(arg.Spans[low])).Mul(part)))))
		}
	}
	if !out.Type.Array {
		out.AppendFrom(picked, 0)
		return
	}
	for i := range picked.Len() {
		out.Data = picked.AppendValue(out.Data, i)
	}
	out.EndValue()
}

func evalBits(out, arg *vec.Vector, rows []int, name string) {
	result := arg.Ints[rows[0]]
	for _, i := range rows[1:] {
		n := arg.Ints[i]
		result = map[string]int64{"bit_and": result & n, "bit_or": result | n, "bit_xor": result ^ n}[name]
	}
	out.Ints = append(out.Ints, result)
}

// evalVariance serves the functions of pairs too, which get one column twice.
func evalVariance(out, arg *vec.Vector, rows []int, name string) {
	n := int64(len(rows))
	divisor := n
	if strings.HasSuffix(name, "_samp") {
		divisor--
	}
	sum, squares := new(big.Rat), new(big.Rat)
	for _, i := range rows {
		x := new(big.Rat)
		if arg.Type == double {
			x.SetFloat64(arg.Floats[i])
		} else {
			x.SetInt64(arg.Ints[i])
		}
		sum.Add(sum, x)
		squares.Add(squares, x.Mul(x, x))
	}
	spread := squares.Sub(squares.Mul(squares, big.NewRat(n, 1)), sum.Mul(sum, sum))
	switch {
	case divisor == 0 || name == "regr_slope" && spread.Sign() == 0:
		out.AppendNull()
	case name == "regr_slope":
		out.Floats = append(out.Floats, 1)
	case arg.Type == double:
		variance, _ := spread.Quo(spread, big.NewRat(n*divisor, 1)).Float64()
		out.Floats = append(out.Floats, variance)
	case spread.Sign() == 0:
		out.Decimals = append(out.Decimals, types.Decimal{})
	default:
		out.Decimals = append(out.Decimals, must(must(types.DecimalOfRat(spread, 0)).Div(types.DecimalOf(n*divisor, 0))))
	}
}
