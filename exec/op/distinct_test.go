package op

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"freshet/planner/plan"
	"freshet/sql/types"
	"freshet/sql/vec"
	"freshet/state"
)

// distinctRig is a Combine and a Distinct over (group, value, filter, time).
type distinctRig struct {
	t                 *testing.T
	combine, distinct Operator
	config            Config
	passing           multiset // "group|value[|window]|filter"
}

var distinctColumns = []types.Type{text, bigint, boolean, bigint}

func newDistinctRig(t *testing.T, spec plan.Distinct) *distinctRig {
	all, filtered := callOf("count", 1, bigint, bigint), callOf("count", 1, bigint, bigint)
	filtered.Filter = new(2)
	counting, key := &plan.Combine{Group: []int{0, 1}, Calls: []plan.AggregateCall{all, filtered}}, []types.Type{text, bigint}
	if size := spec.WindowMicros; size > 0 {
		counting.Window, key = &plan.Window{TimeColumn: 3, SizeMicros: size, SlideMicros: size}, append(key, bigint)
	}
	counts, node := nodeOf(append(slices.Clip(key), types.Of(types.Bytea))...), nodeOf(append(key, boolean, boolean)...)
	counts.Combine, node.Distinct, node.State = counting, &spec, []plan.State{{Name: plan.ValuesTable}}
	c := configOf(node, counts)
	c.Store, c.Tables, c.Epoch.After = state.Scratch(), []state.TableID{{Group: 1}}, [][]types.EventTime{make([]types.EventTime, 4)}
	return &distinctRig{t, mustNew(t, configOf(counts, nodeOf(distinctColumns...))), mustNew(t, c), c, multiset{}}
}

// run runs an epoch, in which each batch is combined by itself.
func (r *distinctRig) run(watermark types.EventTime, batches ...*vec.Batch) {
	out := func(b *vec.Batch) error {
		keys := len(b.Cols) - 2
		for i, weight := range b.Weights {
			for f, flags := range b.Cols[keys:] {
				r.passing.add(fmt.Sprint(rowText(&vec.Batch{Cols: b.Cols[:keys]}, i), "|", f), weight*flags.Ints[i])
			}
		}
		return nil
	}
	pass := func(b *vec.Batch) error { return r.distinct.Push(0, b, out) }
	r.config.Epoch.After[0][2] = watermark
	for _, b := range batches {
		must(0, r.combine.Push(0, b, pass))
		must(0, r.combine.EndEpoch(pass))
	}
	must(0, r.distinct.EndEpoch(out))
}

func (r *distinctRig) expect(live []string, size int64) {
	want := multiset{}
	for _, row := range live {
		values := strings.Split(row, "|")
		key := values[0] + "|" + values[1]
		if size > 0 {
			key += fmt.Sprint("|", must(strconv.ParseInt(values[3], 10, 64))/size*size)
		}
		for f, passes := range []bool{true, values[2] == "t"} {
			if passes && values[1] != null {
				want[fmt.Sprint(key, "|", f)] = 1
			}
		}
	}
	if diff := r.passing.diff(want); diff != nil {
		r.t.Fatalf("the output differs from the model by %s", diff)
	}
}

func TestDistinctPassesEachValueOnce(t *testing.T) {
	forSeeds(t, 100, func(t *testing.T, r *rand.Rand) {
		spec := pick(r, plan.Distinct{}, plan.Distinct{Retracts: true}, plan.Distinct{WindowMicros: 3})
		spec.Keys, spec.Filters = 2, 2
		rig := newDistinctRig(t, spec)
		var live []string
		for now := range int64(12) {
			var batches []*vec.Batch
			for range r.IntN(10) {
				row := fmt.Sprint(pick(r, "a", null), "|", pick(r, "1", "2", null), "|", pick(r, "t", "f", null), "|", now+r.Int64N(4))
				live, batches = append(live, row), append(batches, batchOf(t, distinctColumns, row))
			}
			for spec.Retracts && len(live) > 0 && (now == 11 || r.IntN(5) > 0) {
				i := r.IntN(len(live))
				retraction := batchOf(t, distinctColumns, live[i])
				retraction.Weights[0] = -1
				live, batches = slices.Delete(live, i, i+1), slices.Insert(batches, r.IntN(len(batches)+1), retraction)
			}
			rig.run(types.EventTime(now+1), batches...)
			rig.expect(live, spec.WindowMicros)
		}
		rig.run(types.EndOfTime)
		if n := rig.config.Store.Usage().Entries(rig.config.Tables[0]); n != 0 && (spec.Retracts || spec.WindowMicros > 0) {
			t.Errorf("%d entries remain", n)
		}
	})
}
