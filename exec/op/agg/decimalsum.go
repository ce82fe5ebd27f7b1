package agg

import (
	"encoding/binary"
	"math/big"

	"freshet/sql"
	"freshet/sql/fn"
	"freshet/sql/types"
	"freshet/sql/vec"
)

var (
	errNumericOverflow = sql.Errorf(sql.NumericValueOutOfRange, sql.NoPos, "value overflows numeric format").
				WithDetail("A numeric holds at most 38 digits.").
				WithHint("Round the values to fewer decimal places, or cast them to double precision.")

	ten              = big.NewInt(10)
	coefficientLimit = new(big.Int).Exp(ten, big.NewInt(38), nil)
	specialNumerics  = map[int32]string{classNaN: "NaN", classInfinity: "Infinity", classMinusInfinity: "-Infinity"}
)

// decimalSum is sum or avg over numerics. A class is a scale, so the sum has the
// largest scale among the live values, and only the result can overflow.
type decimalSum struct {
	terms
	mean               bool
	total, part, power big.Int
}

func (s *decimalSum) Add(slots []uint32, args []*vec.Vector, weights []int64) {
	values, weights := args[0].Decimals[:len(slots)], weights[:len(slots)]
	for i, slot := range slots {
		switch d := values[i]; {
		case weights[i] == 0:
		case d.Scale >= 0:
			s.add(slot, d.Scale, widen(d.Lo, d.Hi), weights[i])
		default:
			s.add(slot, specialClass(d), int192{}, weights[i])
		}
	}
}

func specialClass(d types.Decimal) int32 {
	text := string(d.AppendText(nil))
	for class, name := range specialNumerics {
		if name == text {
			return class
		}
	}
	return classNaN
}

func (s *decimalSum) Results(out *vec.Vector, slots []uint32, failed *[]fn.RowError) {
	for _, slot := range slots {
		all := s.survey(slot)
		if all.count == 0 {
			out.AppendNull()
			continue
		}
		switch sum, err := s.sum(slot, all); {
		case err != nil:
			fail(out, failed, err)
		case s.mean:
			appendMean(out, sum, all.count, failed)
		default:
			out.Decimals = append(out.Decimals, sum)
		}
	}
}

func (s *decimalSum) sum(slot uint32, all survey) (types.Decimal, error) {
	if all.special != 0 {
		return types.ParseDecimal([]byte(specialNumerics[all.special]))
	}
	scale := all.highest.class
	if n, ok := all.highest.sum.int64(); ok && all.finite == 1 {
		return types.DecimalOf(n, scale), nil
	}
	total := s.total.SetInt64(0)
	for term := range s.live(slot) {
		s.power.Exp(ten, s.part.SetInt64(int64(scale-term.class)), nil)
		total.Add(total, s.part.Mul(term.sum.big(&s.part), &s.power))
	}
	if total.CmpAbs(coefficientLimit) >= 0 {
		return types.Decimal{}, errNumericOverflow
	}
	var magnitude [16]byte
	total.FillBytes(magnitude[:])
	coefficient := int192{binary.BigEndian.Uint64(magnitude[8:]), binary.BigEndian.Uint64(magnitude[:8])}
	if total.Sign() < 0 {
		coefficient.negate()
	}
	return types.Decimal{Lo: coefficient[0], Hi: int64(coefficient[1]), Scale: scale}, nil
}
