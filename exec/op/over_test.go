package op

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/expr"
	"freshet/sql/types"
	"freshet/sql/vec"
)

var (
	rowNumber    = plan.WindowCall{AggregateCall: plan.AggregateCall{Func: "row_number", Result: bigint}}
	runningFrame = plan.Frame{Unit: plan.Range, Start: plan.FrameBound{Unbounded: true}}
)

// The columns that follow those of randomRow, and the values of each.
var (
	momentTypes  = []types.Type{types.Of(types.Date), timestamp, types.Of(types.Time)}
	momentValues = []string{
		"2023-01-28,2023-01-30,2023-01-31,2023-02-27,2023-02-28,2023-03-01,2023-03-28,2023-03-31,infinity,-infinity",
		"2023-01-30 23:00,2023-01-31 01:00,2023-02-28 00:00,2023-02-28 01:00,2023-02-28 12:00,2023-03-30 23:00,2023-03-31 01:00,infinity",
		"00:00,00:00:05,12:00,23:59:59,24:00",
	}
)

// randomOffsets lists offsets by their type.
var randomOffsets = map[types.ID]string{
	types.Int8:     "0,1,1,2,3,7,9223372036854775807",
	types.Float8:   "0,0.1,3,1e17,1e300,Infinity",
	types.Numeric:  "0,1,3.5,0.001,Infinity",
	types.Interval: "0,5 seconds,1 day,36 hours,1 mon,1 mon -1 day",
}

func newOverRig(t testing.TB, columns []types.Type, spec plan.Over) *orderRig {
	node := nodeOf(columns...)
	node.Over = &spec
	for _, call := range spec.Calls {
		node.Columns = append(node.Columns, plan.Column{Type: call.Result})
	}
	return newOrderRig(t, columns, node, spec.Partition, spec.Tables())
}

func literalOf(t testing.TB, typ types.Type, value string) *expr.Expr {
	return expr.Constant(batchOf(t, []types.Type{typ}, value).Cols[0], 0)
}

func framed(call plan.AggregateCall, unit plan.FrameUnit, preceding, following int64) plan.WindowCall {
	return plan.WindowCall{AggregateCall: call, Frame: plan.Frame{
		Unit: unit, Start: plan.FrameBound{Offset: expr.Int(preceding, bigint)}, End: plan.FrameBound{Offset: expr.Int(following, bigint), Following: true},
	}}
}

func randomFrame(t *testing.T, r *rand.Rand, columns []types.Type, by []plan.SortKey) plan.Frame {
	f := plan.Frame{Unit: pick(r, plan.Rows, plan.Range, plan.Range, plan.Groups), Exclude: pick(r, "", "", "", "current row", "group", "ties")}
	offsetType, offsets := bigint, f.Unit != plan.Range
	if !offsets && len(by) == 1 {
		offsetType, offsets = plan.RangeOffsetType(columns[by[0].Column])
	}
	bound := func(unbounded, following bool) plan.FrameBound {
		if unbounded || !offsets || r.IntN(4) == 0 {
			return plan.FrameBound{Unbounded: unbounded}
		}
		return plan.FrameBound{Offset: literalOf(t, offsetType, pick(r, strings.Split(randomOffsets[offsetType.ID], ",")...)), Following: following}
	}
	f.Start, f.End = bound(r.IntN(3) == 0, r.IntN(4) == 0), bound(r.IntN(8) == 0, r.IntN(3) > 0)
	return f
}

func randomFrameAggregate(r *rand.Rand) plan.AggregateCall {
	arg := 1 + r.IntN(5) // the columns that have a sum
	c := randomColumns[arg]
	call := pick(r, countAll, callOf("count", arg, c.typ, bigint), callOf("min", arg, c.typ, c.typ), callOf("max", arg, c.typ, c.typ),
		callOf("sum", arg, c.typ, c.sum), callOf("avg", arg, c.typ, c.avg), callOf("bool_and", 0, boolean, boolean))
	if r.IntN(4) == 0 {
		call.Filter = new(0)
	}
	return call
}

func randomWindowCall(r *rand.Rand, columns []types.Type) (call plan.WindowCall) {
	if r.IntN(2) == 0 {
		return plan.WindowCall{AggregateCall: randomFrameAggregate(r)}
	}
	name, arg := pick(r, "number", "fraction", "shift", "list", "value", "value", "value"), r.IntN(len(columns))
	call.AggregateCall = callOf(name, arg, columns[arg], columns[arg])
	switch name {
	case "number":
		call.AggregateCall = plan.AggregateCall{Func: pick(r, "row_number", "rank", "dense_rank", "ntile"), Result: bigint}
	case "fraction":
		call.AggregateCall = plan.AggregateCall{Func: pick(r, "percent_rank", "cume_dist"), Result: double}
	case "list":
		call.Func, call.Result = "array_agg", types.ArrayOf(columns[arg])
	case "shift":
		call.Func, call.Step, call.Args = pick(r, "lag", "lead"), expr.Int(r.Int64N(6)-2, integer), slices.Repeat(call.Args, 1+r.IntN(2))
	default:
		call.Func = pick(r, "first_value", "last_value", "nth_value")
	}
	if call.Func == "ntile" || call.Func == "nth_value" {
		call.Step = expr.Int(1+r.Int64N(6), integer)
	}
	return call
}

func TestOverEqualsItsQuery(t *testing.T) {
	forSeeds(t, 100, func(t *testing.T, r *rand.Rand) {
		columns := append(randomTypes(), momentTypes...)
		spec := plan.Over{Partition: r.Perm(len(columns))[:pick(r, 0, 0, 1)], By: randomOrdering(r, len(columns), pick(r, 0, 1, 1, 1, 1, 1, 2))}
		for range pick(r, 1, 1, 1, 2, 3) {
			call := randomWindowCall(r, columns)
			call.Frame = randomFrame(t, r, columns, spec.By)
			spec.Calls = append(spec.Calls, call)
		}
		newRow := func() string {
			row := randomRow(r, r.Int64N(30))
			for _, values := range momentValues {
				row += "|" + pick(r, append(strings.Split(values, ","), null)...)
			}
			return row
		}
		newOverRig(t, columns, spec).checkLaw(r, newRow, func(in *vec.Batch) multiset { return evalOver(spec, in) })
	})
}

func TestOverOfALongPartition(t *testing.T) {
	const rows = vec.BatchRows + 10
	spec := plan.Over{By: byFirstColumn, Calls: []plan.WindowCall{rowNumber, framed(callOf("min", 0, bigint, bigint), plan.Rows, 3, 2)}}
	g, in := newOverRig(t, []types.Type{bigint}, spec), evens(rows)
	contents, _ := g.collect()
	g.start(1)
	g.run(in...)
	in[0].AppendRange(in[1], 0, in[1].Len())
	if diff := contents.diff(evalOver(spec, in[0])); len(diff) > 0 {
		t.Error(diff)
	}
}

func TestOverTouchesOnlyWhatAChangeAffects(t *testing.T) {
	const rows = 5000
	least := callOf("min", 0, bigint, bigint)
	for name, c := range map[string]struct {
		call plan.WindowCall
		at   int
	}{
		"rows":        {framed(least, plan.Rows, 3, 2), rows},
		"range":       {framed(least, plan.Range, 6, 4), rows},
		"groups":      {framed(least, plan.Groups, 3, 2), rows},
		"lead":        {plan.WindowCall{AggregateCall: callOf("lead", 0, bigint, bigint)}, rows},
		"row_number":  {rowNumber, 2 * rows},
		"running":     {plan.WindowCall{AggregateCall: least, Frame: runningFrame}, 2*rows - 6},
		"first_value": {plan.WindowCall{AggregateCall: callOf("first_value", 0, bigint, bigint), Frame: runningFrame}, 2 * rows},
	} {
		g := newOverRig(t, []types.Type{bigint}, plan.Over{By: byFirstColumn, Calls: []plan.WindowCall{c.call}})
		g.start(1)
		g.run(evens(rows)...)
		o := g.operators[0].(*over)
		for _, weight := range []int64{1, -1} {
			o.touched = 0
			if g.run(oneChange(c.at+1, weight), oneChange(2*rows+3, weight)); o.touched > 40 {
				t.Errorf("%s: two changes of weight %d touched %d rows", name, weight, o.touched)
			}
		}
	}
}

func TestOverReportsAFailedResultUntilItChanges(t *testing.T) {
	columns := []types.Type{double}
	g := newOverRig(t, columns, plan.Over{By: byFirstColumn, Calls: []plan.WindowCall{{AggregateCall: callOf("sum", 0, double, double), Frame: runningFrame}}})
	contents, _ := g.collect()
	g.start(1)
	g.run(batchOf(t, columns, "1e308", "1.5e308"))
	if diff := contents.diff(multiset{"1e+308|1e+308": 1, "1.5e+308|NULL fails 22003": 1}); len(diff) > 0 {
		t.Error(diff)
	}
	retraction := batchOf(t, columns, "1e308")
	retraction.Weights[0] = -1
	g.run(retraction)
	if diff := contents.diff(multiset{"1.5e+308|1.5e+308": 1}); len(diff) > 0 {
		t.Error(diff)
	}
}

func TestOverRefusesBadArguments(t *testing.T) {
	offset := func(unit plan.FrameUnit, typ types.Type, value string) plan.WindowCall {
		return plan.WindowCall{AggregateCall: countAll, Frame: plan.Frame{Unit: unit, Start: plan.FrameBound{Offset: literalOf(t, typ, value)}}}
	}
	stepOfZero := func(name string) plan.WindowCall {
		return plan.WindowCall{AggregateCall: callOf(name, 0, bigint, bigint), Step: expr.Int(0, integer), Frame: runningFrame}
	}
	for i, c := range []struct {
		column types.Type
		call   plan.WindowCall
		want   sql.Code
	}{
		{bigint, offset(plan.Rows, bigint, "-1"), "22013"},
		{bigint, offset(plan.Groups, bigint, null), "22004"},
		{bigint, offset(plan.Range, bigint, "-1"), "22013"},
		{double, offset(plan.Range, double, "NaN"), "22013"},
		{numeric, offset(plan.Range, numeric, "-0.1"), "22013"},
		{timestamp, offset(plan.Range, interval, "1 day -25 hours"), "22013"},
		{text, offset(plan.Range, bigint, "1"), "0A000"},
		{bigint, stepOfZero("ntile"), "22014"},
		{bigint, stepOfZero("nth_value"), "22016"},
	} {
		g := newOverRig(t, []types.Type{c.column}, plan.Over{By: byFirstColumn, Calls: []plan.WindowCall{c.call}})
		if _, err := New(g.config(0, 1)); err == nil || sql.AsError(err).Code != c.want {
			t.Errorf("case %d: got %v, want %s", i, err, c.want)
		}
	}
}

func TestOverRefusesTooManyCopies(t *testing.T) {
	g := newOverRig(t, []types.Type{bigint}, plan.Over{Calls: []plan.WindowCall{rowNumber}})
	if _, err := runEpoch(t, g.config(0, 1), oneChange(1, 1<<60)); err == nil || sql.AsError(err).Code != sql.ProgramLimitExceeded {
		t.Errorf("got %v", err)
	}
}

func TestOneOffOverAccountsForCopies(t *testing.T) {
	g := newOverRig(t, []types.Type{bigint}, plan.Over{Calls: []plan.WindowCall{rowNumber}})
	g.oneOff = true
	c, reserved := g.config(0, 1), 0
	c.Reserve = func(bytes int) error {
		if reserved += bytes; reserved > 1<<20 {
			return ErrSatisfied
		}
		return nil
	}
	if lines, err := runEpoch(t, c, oneChange(1, 1_000_000)); !errors.Is(err, ErrSatisfied) || len(lines) > 0 {
		t.Errorf("got %d rows and %v", len(lines), err)
	}
}

func TestRangeAtTheEndsOfAType(t *testing.T) {
	nines := strings.Repeat("9", 38)
	for _, c := range []struct {
		column, offsetType types.Type
		offset             string
		rows, counts       []string
	}{
		{numeric, numeric, nines, []string{"-Infinity", "-" + nines, "0", nines, "Infinity", "NaN"}, []string{"1", "2", "3", "2", "1", "1"}},
		{timestamp, interval, "1000000 years", []string{"-infinity", "2000-01-01 00:00:00", "9000-01-01 00:00:00", "infinity"}, []string{"1", "2", "2", "1"}},
	} {
		offset, columns := literalOf(t, c.offsetType, c.offset), []types.Type{c.column}
		call := plan.WindowCall{AggregateCall: countAll, Frame: plan.Frame{
			Unit: plan.Range, Start: plan.FrameBound{Offset: offset}, End: plan.FrameBound{Offset: offset, Following: true},
		}}
		var want []string
		for i, row := range c.rows {
			want = append(want, row+"|"+c.counts[i])
		}
		g := newOverRig(t, columns, plan.Over{By: byFirstColumn, Calls: []plan.WindowCall{call}})
		expectLines(t, g.config(0, 1), []*vec.Batch{batchOf(t, columns, c.rows...)}, want...)
	}
}

func BenchmarkOver(b *testing.B) {
	in, most := bids()[:2*benchBatches], callOf("max", 2, bigint, bigint)
	for name, spec := range map[string]plan.Over{
		"running":        {Partition: []int{0}, Calls: []plan.WindowCall{{AggregateCall: callOf("sum", 2, bigint, numeric), Frame: runningFrame}}},
		"sliding=10":     {Calls: []plan.WindowCall{framed(most, plan.Rows, 10, 0)}},
		"sliding=10,000": {Calls: []plan.WindowCall{framed(most, plan.Rows, 10_000, 0)}},
	} {
		spec.By = []plan.SortKey{{Column: 3}}
		b.Run(name, func(b *testing.B) {
			benchmarkStream(b, in, func() *orderRig { return newOverRig(b, in[0].Types(), spec) })
		})
	}
}

func BenchmarkOverOneChange(b *testing.B) {
	sum := callOf("sum", 0, bigint, numeric)
	run := func(name string, place float64, call plan.WindowCall) {
		b.Run(name, func(b *testing.B) {
			benchmarkOneChange(b, place, func(b *testing.B, _ int) *orderRig {
				return newOverRig(b, []types.Type{bigint}, plan.Over{By: byFirstColumn, Calls: []plan.WindowCall{call}})
			})
		})
	}
	run("bounded", 0.5, framed(sum, plan.Rows, 3, 3))
	run("append", 1, plan.WindowCall{AggregateCall: sum, Frame: runningFrame})
}
