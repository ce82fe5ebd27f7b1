package agg

import (
	"freshet/sql"
	"freshet/sql/fn"
	"freshet/sql/types"
	"freshet/sql/vec"
)

var errIntervalRange = sql.Errorf(sql.DatetimeFieldOverflow, sql.NoPos, "interval out of range")

// The parts of an interval are summed apart.
const (
	classMicros int32 = iota
	classDays
	classMonths
)

// spanSum is sum or avg over intervals.
type spanSum struct {
	terms
	mean bool
}

func (s *spanSum) Add(slots []uint32, args []*vec.Vector, weights []int64) {
	values, weights := args[0].Spans[:len(slots)], weights[:len(slots)]
	for i, slot := range slots {
		v := values[i]
		for class, part := range [...]int64{classMicros: v.Micros, classDays: int64(v.Days), classMonths: int64(v.Months)} {
			if weights[i] != 0 && (part != 0 || int32(class) == classMicros) {
				s.add(slot, int32(class), widen(uint64(part), part>>63), weights[i])
			}
		}
	}
}

func (s *spanSum) Results(out *vec.Vector, slots []uint32, failed *[]fn.RowError) {
	for _, slot := range slots {
		count := s.find(slot, classMicros).count
		if count == 0 {
			out.AppendNull()
			continue
		}
		sum, err := s.sum(slot)
		if err == nil && s.mean {
			sum, err = sum.Div(float64(count))
		}
		if err != nil {
			fail(out, failed, err)
			continue
		}
		out.Spans = append(out.Spans, sum)
	}
}

func (s *spanSum) sum(slot uint32) (types.Span, error) {
	var parts [3]int64
	for term := range s.live(slot) {
		part, fits := term.sum.int64()
		if !fits {
			return types.Span{}, errIntervalRange
		}
		parts[term.class] = part
	}
	return types.SpanOf(parts[classMonths], parts[classDays], parts[classMicros])
}
