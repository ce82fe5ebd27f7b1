package agg

import (
	"encoding/binary"
	"math/bits"

	"freshet/sql"
	"freshet/sql/fn"
	"freshet/sql/types"
	"freshet/sql/vec"
)

var errBigintRange = sql.Errorf(sql.NumericValueOutOfRange, sql.NoPos, "bigint out of range")

// intSum is sum or avg over integers. Fewer than 2^63 rows cannot overflow its
// 128 bits, nor the 38 digits of a numeric.
type intSum struct {
	cells[intTotal]
	mean bool
}

type intTotal struct {
	lo, hi uint64
	count  int64
}

func (t *intTotal) add(lo, hi uint64, count int64) {
	var carry uint64
	t.lo, carry = bits.Add64(t.lo, lo, 0)
	t.hi, _ = bits.Add64(t.hi, hi, carry)
	t.count += count
}

func (s *intSum) Add(slots []uint32, args []*vec.Vector, weights []int64) {
	totals, values, weights := s.of, args[0].Ints[:len(slots)], weights[:len(slots)]
	for i, slot := range slots {
		v, w := values[i], weights[i]
		hi, lo := bits.Mul64(uint64(v), uint64(w))
		totals[slot].add(lo, hi-uint64(v>>63&w)-uint64(w>>63&v), w)
	}
}

// AppendState writes the high word as its distance from the sign of the low
// one, which is 0 for a sum that fits 64 bits.
func (s *intSum) AppendState(dst []byte, slot uint32) []byte {
	t := &s.of[slot]
	dst = binary.AppendVarint(binary.AppendVarint(dst, t.count), int64(t.lo))
	return binary.AppendVarint(dst, int64(t.hi)-int64(t.lo)>>63)
}

func (s *intSum) Merge(slot uint32, src []byte) []byte {
	count, src := takeVarint(src)
	lo, src := takeVarint(src)
	hi, src := takeVarint(src)
	s.of[slot].add(uint64(lo), uint64(hi+lo>>63), count)
	return src
}

func (s *intSum) Size() int { return 24 * len(s.of) }

func (s *intSum) Results(out *vec.Vector, slots []uint32, failed *[]fn.RowError) {
	bigint := out.Type.Kind() == types.KindInt
	for _, slot := range slots {
		switch t := &s.of[slot]; {
		case t.count == 0:
			out.AppendNull()
		case s.mean:
			appendMean(out, types.Decimal{Lo: t.lo, Hi: int64(t.hi)}, t.count, failed)
		case !bigint:
			out.Decimals = append(out.Decimals, types.Decimal{Lo: t.lo, Hi: int64(t.hi)})
		case int64(t.hi) == int64(t.lo)>>63:
			out.Ints = append(out.Ints, int64(t.lo))
		default:
			fail(out, failed, errBigintRange)
		}
	}
}

func appendMean(out *vec.Vector, sum types.Decimal, count int64, failed *[]fn.RowError) {
	mean, err := sum.Div(types.DecimalOf(count, 0))
	if err != nil {
		fail(out, failed, err)
		return
	}
	out.Decimals = append(out.Decimals, mean)
}
