package agg

import (
	"math"
	"math/big"

	"freshet/sql"
	"freshet/sql/fn"
	"freshet/sql/types"
	"freshet/sql/vec"
)

var errFloatOverflow = sql.Errorf(sql.NumericValueOutOfRange, sql.NoPos, "value out of range: overflow")

// A finite float is an integer of 53 bits times a power of two. A class takes 64
// neighbouring powers, so its values are integers of 117 bits times
// 2^(64*class + leastPower). The classes are placed so that one of them holds
// every float from 2^-23 to 2^41.
const (
	classPowers  = 64
	exponentSkew = 24
	leastPower   = -1075 - exponentSkew
)

// floatSum is sum or avg over floats. It is exact until the result is rounded.
type floatSum struct {
	terms
	mean        bool
	total, part big.Int
}

func (s *floatSum) Add(slots []uint32, args []*vec.Vector, weights []int64) {
	values, weights := args[0].Floats[:len(slots)], weights[:len(slots)]
	for i, slot := range slots {
		if weights[i] != 0 {
			class, value := splitFloat(values[i])
			s.add(slot, class, value, weights[i])
		}
	}
}

// unpackFloat returns the magnitude of f as mantissa * 2^(exponent - 1075).
func unpackFloat(f float64) (exponent, mantissa uint64) {
	word := math.Float64bits(f)
	exponent, mantissa = word>>52&0x7ff, word&(1<<52-1)
	if exponent == 0 {
		return 1, mantissa
	}
	return exponent, mantissa | 1<<52
}

func splitFloat(f float64) (class int32, value int192) {
	word := math.Float64bits(f)
	exponent, mantissa := unpackFloat(f)
	switch {
	case math.IsNaN(f):
		return classNaN, value
	case f > math.MaxFloat64:
		return classInfinity, value
	case f < -math.MaxFloat64:
		return classMinusInfinity, value
	case word == 1<<63:
		return classMinusZero, value
	case word == 0:
		exponent = 1023 // any class will do, and that of 1 is likely to exist
	}
	exponent += exponentSkew
	shift := exponent % classPowers
	value = int192{mantissa << shift, mantissa >> (64 - shift)}
	if f < 0 {
		value.negate()
	}
	return int32(exponent / classPowers), value
}

// specialFloat returns the value of a class that is not finite.
func specialFloat(class int32) float64 {
	switch class {
	case classInfinity:
		return math.Inf(1)
	case classMinusInfinity:
		return math.Inf(-1)
	}
	return math.NaN()
}

func (s *floatSum) Results(out *vec.Vector, slots []uint32, failed *[]fn.RowError) {
	single := out.Type.Is(types.Float4)
	for _, slot := range slots {
		var sum float64
		all := s.survey(slot)
		switch {
		case all.count == 0:
			out.AppendNull()
			continue
		case all.special != 0:
			sum = specialFloat(all.special)
		case all.finite > 0:
			if sum = s.round(slot, all.lowest.class, single); math.IsInf(sum, 0) {
				fail(out, failed, errFloatOverflow)
				continue
			}
		case !s.mean:
			sum = math.Copysign(0, -1)
		}
		if s.mean {
			sum /= float64(all.count)
		}
		out.Floats = append(out.Floats, sum)
	}
}

// round returns the float nearest to a slot's sum. It keeps 62 bits, and folds
// the rest into the last of them so that the conversion sees no false tie.
// Scaling rounds no further, since a subnormal sum of floats is exact.
func (s *floatSum) round(slot uint32, lowest int32, single bool) float64 {
	total := s.total.SetInt64(0)
	for term := range s.live(slot) {
		if term.class >= 0 {
			total.Add(total, s.part.Lsh(term.sum.big(&s.part), classPowers*uint(term.class-lowest)))
		}
	}
	dropped := uint(max(0, total.BitLen()-62))
	inexact := total.TrailingZeroBits() < dropped
	top := total.Rsh(total, dropped).Int64()
	if inexact {
		top |= 1
	}
	power := classPowers*int(lowest) + leastPower + int(dropped)
	if single {
		return float64(float32(math.Ldexp(float64(float32(top)), power)))
	}
	return math.Ldexp(float64(top), power)
}
