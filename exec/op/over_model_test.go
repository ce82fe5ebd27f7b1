package op

import (
	"cmp"
	"math"
	"math/big"
	"slices"

	"freshet/planner/plan"
	"freshet/sql/expr"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// overModel evaluates window calls from their definitions, one pair of rows at a time.
type overModel struct {
	*modelPartition
	in *vec.Batch
	by []plan.SortKey
}

func evalOver(spec plan.Over, in *vec.Batch) multiset {
	want := multiset{}
	for _, p := range modelPartitions(in, spec.Partition, spec.By) {
		for at, i := range p.rows {
			row := rowText(in, i)
			for _, call := range spec.Calls {
				row += "|" + valueText(overModel{p, in, spec.By}.result(call, at), 0)
			}
			want.add(row, 1)
		}
	}
	return want
}

func (m overModel) result(call plan.WindowCall, at int) *vec.Vector {
	out, n, step := vec.New(call.Result), len(m.rows), 1
	if call.Step != nil {
		step = int(literalValue(call.Step).Ints[0])
	}
	nth := func(rows []int, k int) {
		switch {
		case k >= 0 && k < len(rows):
			out.AppendFrom(m.in.Cols[call.Args[0]], rows[k])
		case len(call.Args) > 1:
			out.AppendFrom(m.in.Cols[call.Args[1]], m.rows[at])
		default:
			out.AppendNull()
		}
	}
	switch call.Func {
	case "row_number", "rank", "dense_rank":
		out.Ints = []int64{m.number(plan.Ranking(call.Func), at)}
	case "percent_rank":
		out.Floats = []float64{float64(m.number(plan.Rank, at)-1) / float64(max(n-1, 1))}
	case "cume_dist":
		end, _ := slices.BinarySearch(m.groups, m.groups[at]+1)
		out.Floats = []float64{float64(end) / float64(n)}
	case "ntile":
		dealt := make([]int64, n)
		for i := range dealt {
			dealt[i] = int64(i%step + 1)
		}
		slices.Sort(dealt)
		out.Ints = dealt[at:]
	case "lag":
		nth(m.rows, at-step)
	case "lead":
		nth(m.rows, at+step)
	case "first_value", "nth_value":
		nth(m.frame(call.Frame, at), step-1)
	case "last_value":
		rows := m.frame(call.Frame, at)
		nth(rows, len(rows)-1)
	case "array_agg":
		rows := m.frame(call.Frame, at)
		if len(rows) == 0 {
			out.AppendNull()
			break
		}
		for _, i := range rows {
			out.Data = m.in.Cols[call.Args[0]].AppendValue(out.Data, i)
		}
		out.EndValue()
	default:
		return evalCall(call.AggregateCall, m.in, m.frame(call.Frame, at))
	}
	return out
}

func (m overModel) frame(f plan.Frame, at int) (rows []int) {
	for other, row := range m.rows {
		peer := m.groups[other] == m.groups[at]
		excluded := f.Exclude == "current row" && other == at || f.Exclude == "group" && peer || f.Exclude == "ties" && peer && other != at
		if !excluded && (f.Start.Unbounded || m.side(f.Unit, f.Start, at, other) >= 0) && (f.End.Unbounded || m.side(f.Unit, f.End, at, other) <= 0) {
			rows = append(rows, row)
		}
	}
	return rows
}

// side tells whether another row lies before, on or after a bound of a row's frame.
func (m overModel) side(unit plan.FrameUnit, bound plan.FrameBound, at, other int) int {
	sign, apart := int64(-1), int64(m.groups[other]-m.groups[at])
	if bound.Following {
		sign = 1
	}
	if unit == plan.Rows {
		apart = int64(other - at)
	}
	if bound.Offset == nil {
		return cmp.Compare(apart, 0)
	}
	offset := literalValue(bound.Offset)
	if unit != plan.Range {
		return cmp.Compare(apart, sign*offset.Ints[0])
	}
	v, i, j := m.in.Cols[m.by[0].Column], m.rows[at], m.rows[other]
	switch {
	case v.IsNull(i) || v.IsNull(j):
		return cmp.Compare(apart, 0)
	case m.by[0].Desc:
		return -compareMoved(v, j, i, offset, -sign)
	}
	return compareMoved(v, j, i, offset, sign)
}

// compareMoved compares value j with value i plus sign times offset.
func compareMoved(v *vec.Vector, j, i int, offset *vec.Vector, sign int64) int {
	exact := func(other, base, by *big.Rat) int {
		return other.Cmp(base.Add(base, by.Mul(by, big.NewRat(sign, 1))))
	}
	floats := func(other, base, by float64) int {
		moved := base + float64(sign)*by
		if math.IsNaN(moved) && !math.IsNaN(base) { // every number is on the bound, and NaN above it
			moved = other
			if math.IsNaN(other) {
				return 1
			}
		}
		return types.CompareFloats(other, moved)
	}
	switch kind := v.Type.Kind(); {
	case kind == types.KindFloat:
		return floats(v.Floats[j], v.Floats[i], offset.Floats[0])
	case kind == types.KindDecimal:
		other, base, by := v.Decimals[j], v.Decimals[i], offset.Decimals[0]
		if other.IsFinite() && base.IsFinite() && by.IsFinite() {
			return exact(other.Rat(), base.Rat(), by.Rat())
		}
		return floats(other.Float64(), base.Float64(), by.Float64())
	case offset.Type.Kind() == types.KindInt:
		return exact(big.NewRat(v.Ints[j], 1), big.NewRat(v.Ints[i], 1), big.NewRat(offset.Ints[0], 1))
	}
	by := must(offset.Spans[0].Mul(float64(sign)))
	micros := func(row int) int64 {
		if v.Type.ID == types.Date && types.IsFinite(v.Ints[row]) {
			return v.Ints[row] * types.MicrosPerDay
		}
		return v.Ints[row]
	}
	switch v.Type.ID {
	case types.Interval:
		return v.Spans[j].Compare(must(v.Spans[i].Add(by)))
	case types.Time:
		return cmp.Compare(v.Ints[j], v.Ints[i]+by.Micros)
	default:
		return cmp.Compare(micros(j), must(types.AddSpan(micros(i), by)))
	}
}

func literalValue(e *expr.Expr) *vec.Vector {
	v := vec.New(e.Type)
	v.DecodeValue(e.Value)
	return v
}
