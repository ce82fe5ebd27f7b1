package agg

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"freshet/planner/plan"
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/types"
	"freshet/sql/vec"
)

var bigint, double = types.Of(types.Int8), types.Of(types.Float8)

// fold returns the result of a call over values that pass through some partial states.
func fold(t *testing.T, call plan.AggregateCall, values *vec.Vector, weights []int64, parts uint32) *vec.Vector {
	t.Helper()
	a, err := newAccumulator(call)
	if err != nil {
		t.Fatal(err)
	}
	slots := make([]uint32, len(weights))
	for i := range slots {
		slots[i] = uint32(i) % parts
	}
	a.Grow(int(parts) + 1)
	a.Add(slots, []*vec.Vector{values}, weights)
	for part := range parts {
		a.Merge(parts, a.AppendState(nil, part))
	}
	out := vec.New(call.Result)
	var failed []fn.RowError
	if a.Results(out, []uint32{parts}, &failed); failed != nil {
		t.Fatal(failed[0].Err)
	}
	return out
}

func TestCountSketchIsWithinOnePercent(t *testing.T) {
	const trials = 8
	call := plan.AggregateCall{Func: "approx_count_distinct", Result: bigint}
	var squares, count float64
	for _, n := range []int{0, 1, 100, maxMarks, maxMarks + 1, 15_000, 45_000, 120_000} {
		for trial := range trials {
			values := vec.New(bigint)
			for i := range n + n/2 {
				values.Ints = append(values.Ints, int64(trial<<32+i%n))
			}
			ones := slices.Repeat([]int64{1}, values.Len())
			got := fold(t, call, values, ones, 1).Ints[0]
			if merged := fold(t, call, values, ones, 7).Ints[0]; merged != got {
				t.Fatalf("%d values count as %d at once, and as %d in parts", n, got, merged)
			}
			miss := float64(got)/float64(max(n, 1)) - min(float64(n), 1)
			if math.Abs(miss) > 0.035 || n <= 100 && miss != 0 {
				t.Errorf("%d values count as %d", n, got)
			}
			if n > maxMarks {
				squares, count = squares+miss*miss, count+1
			}
		}
	}
	if standard := math.Sqrt(squares / count); standard >= 0.01 {
		t.Errorf("the standard error is %.4f", standard)
	}
}

func TestQuantileSketchIsWithinOnePercent(t *testing.T) {
	edges := []float64{0, math.MaxFloat64, -math.MaxFloat64, math.SmallestNonzeroFloat64, 1e-320, math.Inf(1), math.Inf(-1)}
	for seed := range uint64(300) {
		r, values := rand.New(rand.NewPCG(seed, 0)), vec.New(double)
		for range 1 + r.IntN(40) {
			values.Floats = append(values.Floats, r.NormFloat64()*math.Pow(10, float64(r.IntN(30)-15)), edges[r.IntN(len(edges))])
		}
		live := slices.Sorted(slices.Values(values.Floats))
		weights := append(slices.Repeat([]int64{1}, len(live)), 5, -5)
		values.Floats = append(values.Floats, 77, 77)

		fraction := float64(r.IntN(101)) / 100
		call := plan.AggregateCall{Func: "approx_percentile", Result: double, Fraction: expr.Constant(&vec.Vector{Type: double, Floats: []float64{fraction}}, 0)}
		got, want := fold(t, call, values, weights, 3).Floats[0], live[max(int(math.Ceil(fraction*float64(len(live))))-1, 0)]
		if near := math.Abs(got/want-1) <= 0.01; got != want && !near {
			t.Errorf("seed %d: percentile %g is %g, not about %g", seed, fraction, got, want)
		}
	}
}
