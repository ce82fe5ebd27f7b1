package agg

import (
	"encoding/binary"
	"math"

	"freshet/planner/plan"
	"freshet/sql/fn"
	"freshet/sql/vec"
)

// sketchSteps is how many steps a mantissa in [0.5, 1) is rounded to, which moves
// a value by 1/128 of it at most, and leaves the integers up to 128 as they are.
const sketchSteps = 128

// quantileSketch is approx_percentile. It counts rounded values, so it merges and
// retracts exactly, and holds at most 64 counts for each power of two in its input.
type quantileSketch struct {
	bag
	fraction *vec.Vector
	refusal  error // of the fraction
}

func newQuantileSketch(call plan.AggregateCall) Accumulator {
	s := &quantileSketch{bag: bag{encode: appendRounded}}
	s.fraction, s.refusal = fractionsOf(call)
	return s
}

// appendRounded appends a rounded float in bytes that sort as it does.
func appendRounded(dst []byte, args []*vec.Vector, i int) []byte {
	mantissa, exponent := math.Frexp(args[0].Floats[i])
	rounded := math.Ldexp(math.Round(mantissa*sketchSteps)/sketchSteps, exponent)
	switch {
	case math.IsNaN(rounded):
		rounded = math.NaN()
	case rounded == 0:
		rounded = 0 // without a sign
	case math.IsInf(rounded, 0) && !math.IsInf(mantissa, 0):
		rounded = math.Copysign(math.MaxFloat64, rounded)
	}
	return binary.BigEndian.AppendUint64(dst, uint64(orderFloat(int64(math.Float64bits(rounded))))^1<<63)
}

func (s *quantileSketch) Results(out *vec.Vector, slots []uint32, failed *[]fn.RowError) {
	for _, slot := range slots {
		var rows int64
		for _, n := range s.rows(slot) {
			rows += n
		}
		switch {
		case s.refusal != nil:
			fail(out, failed, s.refusal)
		case s.fraction == nil || rows == 0:
			out.AppendNull()
		default:
			out.Floats = append(out.Floats, s.valueOf(slot, discreteRow(s.fraction.Floats[0], rows)))
		}
	}
}

func (s *quantileSketch) valueOf(slot uint32, row int64) (value float64) {
	s.ascend(slot, func(rounded []byte, n int64) bool {
		value = math.Float64frombits(uint64(orderFloat(int64(binary.BigEndian.Uint64(rounded) ^ 1<<63))))
		row -= n
		return row >= 0
	})
	return value
}
