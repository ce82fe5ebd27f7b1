package op

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"freshet/planner/plan"
	"freshet/sql/expr"
	"freshet/sql/types"
	"freshet/sql/vec"
)

const (
	benchRows    = 1 << 20
	benchBatches = 128 // to an epoch
	secondMicros = 1_000_000
)

// bids returns 100 seconds of (auction, channel, price, time, unique id). About
// 600 auctions open each second, and 4 of 10,004 channels have half of the rows.
func bids() []*vec.Batch {
	r, b := rand.New(rand.NewPCG(1, 2)), vec.NewBatch([]types.Type{bigint, text, bigint, timestamp, bigint})
	for i := range int64(benchRows) {
		b.Cols[0].Ints = append(b.Cols[0].Ints, i*60_000/benchRows+r.Int64N(100))
		b.Cols[1].AppendString(pick(r, fmt.Sprint("channel-", r.IntN(10_000)), pick(r, "Apple", "Baidu", "Facebook", "Google")))
		b.Cols[2].Ints = append(b.Cols[2].Ints, r.Int64N(100_000_000))
		b.Cols[3].Ints = append(b.Cols[3].Ints, i*100*secondMicros/benchRows)
		b.Cols[4].Ints = append(b.Cols[4].Ints, i)
		b.Weights = append(b.Weights, 1)
	}
	return split(b, vec.BatchRows)
}

func BenchmarkAggregate(b *testing.B) {
	sum, avg, top := callOf("sum", 2, bigint, numeric), callOf("avg", 2, bigint, numeric), callOf("max", 2, bigint, bigint)
	distinct := callOf("count", 0, bigint, bigint)
	distinct.Distinct = true
	median := callOf("percentile_disc", 2, bigint, bigint)
	median.Fraction = parsedConstant(double, "0.5")
	hop := &plan.Window{TimeColumn: 3, SizeMicros: 60 * secondMicros, SlideMicros: secondMicros}
	by := func(column int, w *plan.Window, calls ...plan.AggregateCall) plan.Combine {
		return plan.Combine{Group: []int{column}, Calls: calls, Window: w}
	}
	in := bids()
	for _, c := range []struct {
		name string
		spec plan.Aggregate
	}{
		{"text", plan.Aggregate{Combine: by(1, nil, countAll, sum, avg)}},
		{"integer", plan.Aggregate{Combine: by(0, nil, countAll, sum)}},
		{"two keys", plan.Aggregate{Combine: plan.Combine{Group: []int{1, 0}, Calls: []plan.AggregateCall{countAll}}}},
		{"median", plan.Aggregate{Combine: plan.Combine{Calls: []plan.AggregateCall{median}}}},
		{"unique", plan.Aggregate{Combine: by(4, nil, countAll, sum)}},
		{"distinct", plan.Aggregate{Combine: plan.Combine{Calls: []plan.AggregateCall{distinct}}}},
		{"hop", plan.Aggregate{Combine: by(0, hop, countAll, sum, top), OnClose: true}},
		{"tiny windows", plan.Aggregate{Combine: by(0, &plan.Window{TimeColumn: 3, SizeMicros: 1000, SlideMicros: 1000}, countAll), OnClose: true}},
		{"provisional", plan.Aggregate{Combine: by(0, hop, countAll, sum, top)}},
	} {
		b.Run(c.name, func(b *testing.B) {
			var emitted int
			for b.Loop() {
				p := newPipeline(b, in[0].Types(), &c.spec)
				p.out = func(out *vec.Batch) error {
					emitted += out.Len()
					return nil
				}
				p.start(1)
				for from := 0; from < len(in); from += benchBatches {
					p.run(types.EventTime(in[from+benchBatches-1].Cols[3].Ints[0]), in[from:from+benchBatches]...)
				}
				p.run(types.EndOfTime)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*benchRows), "ns/row")
			b.ReportMetric(float64(emitted/b.N), "emitted/op")
		})
	}
}

func BenchmarkSort(b *testing.B) {
	in, discard := bids(), func(*vec.Batch) error { return nil }
	for name, limit := range map[string]*expr.Expr{"top10": expr.Int(10, bigint), "all": nil} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				o := mustNew(b, sortOf(in[0].Types(), plan.Sort{By: []plan.SortKey{{Column: 2}}, Limit: limit}))
				for _, batch := range in {
					if err := o.Push(0, batch, discard); err != nil {
						b.Fatal(err)
					}
				}
				if err := o.EndEpoch(discard); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*benchRows), "ns/row")
		})
	}
}
