package op

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"freshet/planner/plan"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// keyedRows returns (key, value, time), with times that rise evenly over some seconds.
func keyedRows(seconds int64, key func(r *rand.Rand, row int64) int64) []*vec.Batch {
	r, b := rand.New(rand.NewPCG(1, 2)), vec.NewBatch([]types.Type{bigint, bigint, timestamp})
	for i := range int64(benchRows) {
		b.Cols[0].Ints = append(b.Cols[0].Ints, key(r, i))
		b.Cols[1].Ints = append(b.Cols[1].Ints, r.Int64N(100_000_000))
		b.Cols[2].Ints = append(b.Cols[2].Ints, i*seconds*secondMicros/benchRows)
		b.Weights = append(b.Weights, 1)
	}
	return split(b, vec.BatchRows)
}

// benchWindows times the windows that close as the rows go by. Those still open
// at the end are left out, as a stream has no end.
func benchWindows(b *testing.B, in []*vec.Batch, w plan.Window, workers int, calls ...plan.AggregateCall) {
	w.TimeColumn = 2
	if calls == nil {
		calls = []plan.AggregateCall{countAll, callOf("sum", 1, bigint, numeric), callOf("max", 1, bigint, bigint)}
	}
	for b.Loop() {
		p := newPipeline(b, in[0].Types(), &plan.Aggregate{Combine: plan.Combine{Group: []int{0}, Calls: calls, Window: &w}, OnClose: true})
		p.out = func(*vec.Batch) error { return nil }
		p.start(workers)
		for from := 0; from < len(in); from += benchBatches {
			p.run(types.EventTime(in[from+benchBatches-1].Cols[2].Ints[0]), in[from:from+benchBatches]...)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*benchRows), "ns/row")
}

// BenchmarkHopRatio shows that size / slide does not set the cost of a row.
func BenchmarkHopRatio(b *testing.B) {
	in := keyedRows(3000, func(r *rand.Rand, _ int64) int64 { return r.Int64N(20) })
	for _, ratio := range []int64{1, 10, 600} {
		b.Run(fmt.Sprint(ratio), func(b *testing.B) {
			benchWindows(b, in, plan.Window{SizeMicros: ratio * secondMicros, SlideMicros: secondMicros}, 1)
		})
	}
}

// BenchmarkHopValues is the same for a call that keeps values, of which a key has 1,000.
func BenchmarkHopValues(b *testing.B) {
	in := keyedRows(3000, func(r *rand.Rand, _ int64) int64 { return r.Int64N(20) })
	for _, batch := range in {
		for i := range batch.Len() {
			batch.Cols[1].Ints[i] %= 1000
		}
	}
	call := callOf("mode", 1, bigint, bigint)
	call.OrderBy = []plan.SortKey{{Column: 1}}
	for _, ratio := range []int64{2, 10, 600} {
		b.Run(fmt.Sprint(ratio), func(b *testing.B) {
			benchWindows(b, in, plan.Window{SizeMicros: ratio * secondMicros, SlideMicros: secondMicros}, 1, call)
		})
	}
}

// BenchmarkHotKey shows that a key with most of the rows slows nothing down.
func BenchmarkHotKey(b *testing.B) {
	for _, percent := range []int{0, 90} {
		in := keyedRows(100, func(r *rand.Rand, _ int64) int64 {
			if r.IntN(100) < percent {
				return 0
			}
			return r.Int64N(10_000)
		})
		b.Run(fmt.Sprint(percent, " percent"), func(b *testing.B) {
			benchWindows(b, in, plan.Window{SizeMicros: 10 * secondMicros, SlideMicros: 10 * secondMicros}, 4)
		})
	}
}

// BenchmarkSessions has a new key every 46 rows, and the last 1,000 are active.
func BenchmarkSessions(b *testing.B) {
	in := keyedRows(100, func(r *rand.Rand, row int64) int64 { return row/46 - r.Int64N(1000) })
	benchWindows(b, in, plan.Window{SizeMicros: 10 * secondMicros, SlideMicros: 10 * secondMicros, Session: true}, 1)
}
