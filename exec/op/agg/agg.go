// Package agg holds the aggregate functions. An Accumulator folds rows into
// many groups at once, each a dense slot in plain slices, and a Set holds one
// for each call of a plan node.
//
// A result depends only on the multiset of live rows: not on their order, on how
// they were split among partial states, or on rows that came and were retracted.
//
// To add a function, implement Accumulator and list it in functions. States are
// stored under a plan's version, so their encoding changes only with it. They
// lie under checksums, and the decoders trust them.
package agg

import (
	"encoding/binary"
	"slices"

	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/fn"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// folder keeps one mergeable state for each slot.
type folder interface {
	// Grow adds empty slots until there are n.
	Grow(n int)
	// Reset removes all slots.
	Reset()
	// Clear empties one slot.
	Clear(slot uint32)

	// Add folds row i of args into slots[i], weights[i] times. A row that does
	// not count has weight 0, and may hold any value.
	Add(slots []uint32, args []*vec.Vector, weights []int64)

	// AppendState appends a slot's state, which knows its own end.
	AppendState(dst []byte, slot uint32) []byte
	// Merge folds the first state of src into a slot, and returns the rest.
	Merge(slot uint32, src []byte) (rest []byte)

	// Size returns about how many bytes the slots hold.
	Size() int
}

// Accumulator computes one aggregate function for many groups. The args of its
// Add are the call's arguments, then its ORDER BY columns. It never sees a row
// with a NULL among its strictArgs. All but the extremes and approx_count_distinct
// accept negative weights.
type Accumulator interface {
	folder

	// Results appends the result of each of slots to out, which is empty. Where
	// one fails, it appends NULL and adds the cause to failed.
	Results(out *vec.Vector, slots []uint32, failed *[]fn.RowError)
}

// functions makes the accumulator of a call, or nil if its types have none. The
// exact percentiles and mode have none, but only a keeper.
var functions = func() map[string]func(plan.AggregateCall) Accumulator {
	table := map[string]func(plan.AggregateCall) Accumulator{
		"count":      func(plan.AggregateCall) Accumulator { return &count{} },
		"regr_count": func(plan.AggregateCall) Accumulator { return &count{} },
		"sum":        func(c plan.AggregateCall) Accumulator { return newSum(c, false) },
		"avg":        func(c plan.AggregateCall) Accumulator { return newSum(c, true) },

		"min": newExtreme, "max": newExtreme, "first_value": newExtreme, "last_value": newExtreme,

		"bool_and": func(plan.AggregateCall) Accumulator { return &vote{decisive: 0} },
		"bool_or":  func(plan.AggregateCall) Accumulator { return &vote{decisive: 1} },
		"bit_and":  bitRule(func(ones, rows int64) bool { return ones == rows }).accumulator,
		"bit_or":   bitRule(func(ones, _ int64) bool { return ones > 0 }).accumulator,
		"bit_xor":  bitRule(func(ones, _ int64) bool { return ones%2 != 0 }).accumulator,

		"var_pop":     varianceForm{}.accumulator,
		"var_samp":    varianceForm{lost: 1}.accumulator,
		"stddev_pop":  varianceForm{root: true}.accumulator,
		"stddev_samp": varianceForm{lost: 1, root: true}.accumulator,

		"approx_count_distinct": func(plan.AggregateCall) Accumulator { return &countSketch{} },
		"approx_percentile":     newQuantileSketch,
	}
	for name, s := range pairStatistics {
		table[name] = func(plan.AggregateCall) Accumulator { return newFloatMoments(2, s) }
	}
	for name := range listFormats {
		table[name] = newList
	}
	return table
}()

// strictArgs returns how many of a call's leading arguments must not be NULL for
// a row to count.
func strictArgs(call plan.AggregateCall) int {
	switch {
	case call.Func == "string_agg":
		return 1
	case call.Func == "first_value", call.Func == "last_value", listFormats[call.Func].item != nil:
		return 0
	}
	return len(call.Args)
}

func newAccumulator(call plan.AggregateCall) (Accumulator, error) {
	if build := functions[call.Func]; build != nil {
		if a := build(call); a != nil {
			return a, nil
		}
	}
	return nil, sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "aggregate function %s over %v is not supported", call.Func, call.ArgTypes).
		WithHint("Cast the argument to another type, or use another function.")
}

func newSum(call plan.AggregateCall, mean bool) Accumulator {
	switch arg := call.ArgTypes[0]; arg.Kind() {
	case types.KindInt:
		return &intSum{mean: mean}
	case types.KindFloat:
		return &floatSum{mean: mean}
	case types.KindDecimal:
		return &decimalSum{mean: mean}
	case types.KindSpan:
		return &spanSum{mean: mean}
	}
	return nil
}

// cells is one value for each slot. The zero value of T is the empty state.
type cells[T any] struct{ of []T }

func (c *cells[T]) Grow(n int) {
	if old := len(c.of); n > old {
		c.of = slices.Grow(c.of, n-old)[:n]
		clear(c.of[old:])
	}
}

func (c *cells[T]) Reset() { c.of = c.of[:0] }

func (c *cells[T]) Clear(slot uint32) {
	var empty T
	c.of[slot] = empty
}

// fail appends the NULL of a result that err prevents.
func fail(out *vec.Vector, failed *[]fn.RowError, err error) {
	*failed = append(*failed, fn.RowError{Row: out.Len(), Err: err})
	out.AppendNull()
}

// takeVarint is binary.Varint without its checks, so that it can be inlined.
func takeVarint(src []byte) (int64, []byte) {
	var zigzag uint64
	for i := 0; ; i++ {
		zigzag |= uint64(src[i]&0x7f) << (7 * i & 63)
		if src[i] < 0x80 {
			return int64(zigzag>>1) ^ -int64(zigzag&1), src[i+1:]
		}
	}
}

func appendBytes(dst, value []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

func takeBytes(src []byte) (value, rest []byte) {
	size, n := binary.Uvarint(src)
	return src[n:][:size], src[n:][size:]
}
