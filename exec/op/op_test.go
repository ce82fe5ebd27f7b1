package op

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/expr"
	"freshet/sql/types"
	"freshet/sql/vec"
)

func sixOver(e *expr.Expr) *expr.Expr { return must(expr.Call("/", expr.Int(6, integer), e)) }

func TestFilterAndProjectLeaveOutFailedRows(t *testing.T) {
	in := batchOf(t, []types.Type{integer}, "1", "0", "NULL", "6", "0", "2")
	in.Weights[4], in.Weights[5] = -1, -2
	quotient := sixOver(expr.Column(0, integer))

	node := nodeOf(integer)
	node.Project = &plan.Project{Exprs: []*expr.Expr{quotient}}
	expectLines(t, configOf(node), []*vec.Batch{in}, "0 fails 22012", "-1 0 fails 22012", "6", "NULL", "1", "-2 3")

	node = nodeOf(integer)
	node.Filter = &plan.Filter{Condition: must(expr.Call("<>", quotient, expr.Int(1, integer)))}
	expectLines(t, configOf(node), []*vec.Batch{in}, "0 fails 22012", "-1 0 fails 22012", "1", "-2 2")
}

func TestValuesEmitsOnce(t *testing.T) {
	node := nodeOf(text, integer)
	node.Values = &plan.Values{Rows: [][]*expr.Expr{
		{expr.String("a", text), sixOver(expr.Int(0, integer))},
		{expr.Null(text), sixOver(expr.Int(2, integer))},
	}}
	c := configOf(node)
	expectLines(t, c, nil, " fails 22012", "NULL|3")
	c.Owner.Worker = 1
	expectLines(t, c, nil)
	c.Owner.Worker, c.Epoch.First = 0, false
	expectLines(t, c, nil)
}

func TestWindowsEqualsTheModel(t *testing.T) {
	forSeeds(t, 40, func(t *testing.T, r *rand.Rand) {
		w := plan.Window{TimeColumn: len(randomColumns), SizeMicros: 1 + r.Int64N(40), SlideMicros: 1 + r.Int64N(9), OffsetMicros: r.Int64N(21) - 10}
		node := nodeOf(append(randomTypes(), bigint, bigint)...)
		node.Windows = &plan.Windows{Window: w}
		in := vec.NewBatch(randomTypes())
		var want []string
		for i := range 80 {
			in.AppendRange(batchOf(t, randomTypes(), randomRow(r, r.Int64N(60)-30)), 0, 1)
			for _, start := range windowsOf(&w, in, i) {
				want = append(want, fmt.Sprintf("%s|%d|%d", rowText(in, i), start, start+w.SizeMicros))
			}
		}
		expectLines(t, configOf(node), split(in, 1+r.IntN(80)), want...)
	})
}

func seriesOf(name string, result types.Type, args ...types.Type) Config {
	node := nodeOf(append(slices.Clone(args), result)...)
	node.Series = &plan.Series{Calls: []plan.SeriesCall{{Func: name}}}
	for i, t := range args {
		node.Series.Calls[0].Args = append(node.Series.Calls[0].Args, expr.Column(i, t))
	}
	return configOf(node)
}

func TestSeries(t *testing.T) {
	instant := types.Of(types.TimestampTZ)
	ints, decimals := seriesOf("generate_series", bigint, bigint, bigint, bigint), seriesOf("generate_series", numeric, numeric, numeric, numeric)
	times, zoned := seriesOf("generate_series", timestamp, timestamp, timestamp, interval), seriesOf("generate_series", instant, instant, instant, interval)
	zoned.Env.Zone = must(time.LoadLocation("Europe/Berlin"))
	for _, c := range []struct {
		config     Config
		args, want string
	}{
		{ints, "1|6|2", "|1 |3 |5"},
		{ints, "3|1|-1", "|3 |2 |1"},
		{ints, "3|1|1", ""},
		{ints, "1|NULL|1", ""},
		{ints, "1|2|0", " fails 22023"},
		{ints, "9223372036854775806|9223372036854775807|1", "|9223372036854775806 |9223372036854775807"},
		{ints, "-9223372036854775807|-9223372036854775808|-5", "|-9223372036854775807"},
		{decimals, "1|2|0.5", "|1 |1.5 |2.0"},
		{decimals, "1|Infinity|1", " fails 22023"},
		{times, "2024-01-31 00:00:00|2024-03-30 00:00:00|1 mon", "|2024-01-31 00:00:00 |2024-02-29 00:00:00 |2024-03-29 00:00:00"},
		{times, "2024-01-31 00:00:00|2024-03-30 00:00:00|00:00:00", " fails 22023"},
		{zoned, "2024-03-30 12:00:00+00|2024-04-01 00:00:00+00|1 day", "|2024-03-30 12:00:00+00 |2024-03-31 11:00:00+00"},
		{seriesOf("unnest", text, types.ArrayOf(text)), "{a,NULL,b}", "|a |NULL |b"},
	} {
		columns := c.config.Node.Types()
		lines, err := runEpoch(t, c.config, batchOf(t, columns[:len(columns)-1], c.args))
		if got := strings.ReplaceAll(strings.Join(lines, " "), c.args, ""); err != nil || got != c.want {
			t.Errorf("%s: got %q, %v; want %q", c.args, got, err, c.want)
		}
	}
}

func TestEndlessSeriesCanBeCanceled(t *testing.T) {
	c, canceled := seriesOf("generate_series", bigint, bigint, bigint, bigint), make(chan struct{})
	c.Env.Canceled = canceled
	err := mustNew(t, c).Push(0, batchOf(t, c.Node.Types()[:3], "1|9223372036854775807|1"), func(*vec.Batch) error {
		close(canceled)
		return nil
	})
	if err == nil || sql.AsError(err).Code != sql.QueryCanceled {
		t.Errorf("got %v", err)
	}
}

func sortOf(columns []types.Type, spec plan.Sort) Config {
	node := nodeOf(columns...)
	node.Sort = &spec
	return configOf(node)
}

func TestSortEqualsTheModel(t *testing.T) {
	source, pool := rand.New(rand.NewPCG(1, 1)), make([]string, 2500)
	for i := range pool {
		pool[i] = randomRow(source, source.Int64N(500))
	}
	in := batchOf(t, randomTypes(), pool...)
	forSeeds(t, 30, func(t *testing.T, r *rand.Rand) {
		offset, limit := pick(r, 0, 0, 5, 1500), pick(r, 1, 10, 1200, 1<<62)
		spec := plan.Sort{Limit: expr.Int(int64(limit), bigint), Offset: expr.Int(int64(offset), bigint), WithTies: r.IntN(2) == 0}
		for _, column := range r.Perm(len(in.Cols))[:1+r.IntN(2)] {
			spec.By = append(spec.By, plan.SortKey{Column: column, Order: vec.Order{Desc: r.IntN(2) == 0, NullsFirst: r.IntN(2) == 0}})
		}
		var rows []int
		by, whole := make([][]byte, in.Len()), make([][]byte, in.Len())
		for i := range in.Len() {
			for _, k := range spec.By {
				by[i] = in.Cols[k.Column].AppendOrderedKey(by[i], i, k.Order)
			}
			whole[i] = vec.AppendRow(vec.AppendKey(slices.Clone(by[i]), in.Cols, i), in.Cols, i)
			in.Weights[i] = pick[int64](r, 1, 1, 3)
			rows = append(rows, slices.Repeat([]int{i}, int(in.Weights[i]))...)
		}
		slices.SortFunc(rows, func(i, j int) int { return bytes.Compare(whole[i], whole[j]) })
		end := min(len(rows), offset+limit)
		for spec.WithTies && end < len(rows) && bytes.Equal(by[rows[end]], by[rows[end-1]]) {
			end++
		}
		var got, want []byte
		for _, i := range rows[offset:end] {
			want = vec.AppendRow(want, in.Cols, i)
		}
		out := func(b *vec.Batch) error {
			for i, weight := range b.Weights {
				got = append(got, bytes.Repeat(vec.AppendRow(nil, b.Cols, i), int(weight))...)
			}
			return nil
		}
		o := mustNew(t, sortOf(in.Types(), spec))
		for _, b := range split(in, pick(r, 7, 1024)) {
			if err := o.Push(0, b, out); err != nil {
				t.Fatal(err)
			}
		}
		if err := o.EndEpoch(out); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%+v: the rows differ, or %v", spec, err)
		}
	})
}

func TestLimit(t *testing.T) {
	in := batchOf(t, []types.Type{text}, "c", "b", "a")
	in.Weights[0], in.Weights[1] = 3, 5
	lines, err := runEpoch(t, sortOf(in.Types(), plan.Sort{Offset: expr.Int(2, bigint), Limit: expr.Int(3, bigint)}), in)
	if !errors.Is(err, ErrSatisfied) || !slices.Equal(lines, []string{"c", "+2 b"}) {
		t.Errorf("got %q, %v", lines, err)
	}
	expectLines(t, sortOf(in.Types(), plan.Sort{Limit: expr.Null(bigint)}), []*vec.Batch{in}, "+3 c", "+5 b", "a")
	for code, spec := range map[sql.Code]plan.Sort{
		sql.InvalidRowCountInLimit:  {Limit: expr.Int(-1, bigint)},
		sql.InvalidRowCountInOffset: {Offset: expr.Int(-1, bigint)},
	} {
		if _, err := runEpoch(t, sortOf(in.Types(), spec)); err == nil || sql.AsError(err).Code != code {
			t.Errorf("got %v, want %s", err, code)
		}
	}
}

func TestOnlyTopNFitsASmallBudget(t *testing.T) {
	in := vec.NewBatch([]types.Type{bigint})
	for i := range int64(50_000) {
		in.Cols[0].Ints, in.Weights = append(in.Cols[0].Ints, -i), append(in.Weights, 1)
	}
	errBudget := errors.New("over budget")
	for limit, want := range map[*expr.Expr]error{expr.Int(10, bigint): nil, nil: errBudget} {
		c, held := sortOf(in.Types(), plan.Sort{By: []plan.SortKey{{}}, Limit: limit}), 0
		c.Reserve = func(bytes int) error {
			if held += bytes; held > 200_000 {
				return errBudget
			}
			return nil
		}
		if _, err := runEpoch(t, c, split(in, vec.BatchRows)...); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}
