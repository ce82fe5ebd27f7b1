package op

import (
	"bytes"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"freshet/planner/plan"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// evalAggregate evaluates spec from scratch over the given rows of in. Time is a
// bigint column, and small.
func evalAggregate(spec *plan.Aggregate, in *vec.Batch, rows []int, watermark types.EventTime) multiset {
	type group struct {
		key   string
		start int64
	}
	key, members := in.Pick(nil, spec.Group), map[group][]int{}
	if len(key) == 0 && spec.Window == nil {
		members[group{}] = nil
	}
	for _, i := range rows {
		for _, start := range windowsOf(spec.Window, in, i) {
			if !spec.OnClose || start+spec.Window.SizeMicros <= int64(watermark) {
				g := group{string(vec.AppendKey(nil, key, i)), start}
				members[g] = append(members[g], i)
			}
		}
	}
	want := multiset{}
	for g, rows := range members {
		var values []string
		for _, v := range key {
			values = append(values, valueText(v, slices.MinFunc(rows, bySpelling(key...))))
		}
		if spec.Window != nil {
			values = append(values, strconv.FormatInt(g.start, 10), strconv.FormatInt(g.start+spec.Window.SizeMicros, 10))
		}
		for _, call := range spec.Calls {
			values = append(values, valueText(evalCall(call, in, rows), 0))
		}
		want.add(strings.Join(values, "|"), 1)
	}
	return want
}

// windowsOf returns the starts of the windows around row i, by trying every time.
func windowsOf(w *plan.Window, in *vec.Batch, i int) (starts []int64) {
	if w == nil {
		return []int64{0}
	}
	times := in.Cols[w.TimeColumn]
	for start := times.Ints[i] - w.SizeMicros + 1; start <= times.Ints[i] && !times.IsNull(i); start++ {
		if (start-w.OffsetMicros)%w.SlideMicros == 0 {
			starts = append(starts, start)
		}
	}
	return starts
}

func bySpelling(cols ...*vec.Vector) func(i, j int) int {
	return func(i, j int) int { return bytes.Compare(vec.AppendRow(nil, cols, i), vec.AppendRow(nil, cols, j)) }
}

func evalCall(call plan.AggregateCall, in *vec.Batch, rows []int) *vec.Vector {
	out := vec.New(call.Result)
	rows = countedRows(call, in, rows)
	var arg *vec.Vector
	if len(call.Args) > 0 {
		arg = in.Cols[call.Args[0]]
	}
	switch name := call.Func; {
	case name == "count" || name == "approx_count_distinct":
		out.Ints = append(out.Ints, int64(len(rows)))
	case len(rows) == 0:
		out.AppendNull()
	case name == "min" || name == "bool_and" || name == "first_value":
		out.AppendFrom(arg, rows[0])
	case name == "max" || name == "bool_or" || name == "last_value":
		out.AppendFrom(arg, rows[len(rows)-1])
	case name == "mode":
		evalMode(out, arg, rows)
	case call.Fraction != nil:
		evalPercentiles(out, arg, rows, call)
	case call.Ordered():
		evalList(out, arg, rows)
	case strings.HasPrefix(name, "bit_"):
		evalBits(out, arg, rows, name)
	case name != "sum" && name != "avg":
		evalVariance(out, arg, rows, name)
	default:
		evalSum(out, arg, rows, call.Func == "avg")
	}
	return out
}

func evalSum(out, arg *vec.Vector, rows []int, mean bool) {
	count := int64(1)
	if mean {
		count = int64(len(rows))
	}
	switch arg.Type.Kind() {
	case types.KindFloat:
		exact, special := new(big.Rat), 0.0
		for _, i := range rows {
			if f := arg.Floats[i]; math.IsNaN(f) || math.IsInf(f, 0) {
				special += f
			} else {
				exact.Add(exact, new(big.Rat).SetFloat64(f))
			}
		}
		sum, _ := exact.Float64()
		out.Floats = append(out.Floats, (sum+special)/float64(count))
	case types.KindSpan:
		var sum types.Span
		for _, i := range rows {
			sum = must(sum.Add(arg.Spans[i]))
		}
		if mean {
			sum = must(sum.Div(float64(count)))
		}
		out.Spans = append(out.Spans, sum)
	default:
		var sum types.Decimal
		for _, i := range rows {
			sum = must(sum.Add(must(types.ParseDecimal([]byte(valueText(arg, i))))))
		}
		if mean {
			sum = must(sum.Div(types.DecimalOf(count, 0)))
		}
		if out.Type.Kind() == types.KindInt {
			out.Ints = append(out.Ints, must(sum.Int(types.Int8)))
		} else {
			out.Decimals = append(out.Decimals, sum)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
