package agg

import (
	"math/big"

	"freshet/sql/fn"
	"freshet/sql/types"
	"freshet/sql/vec"
)

var ten = big.NewInt(10)

// decimalSum is sum or avg over numerics. A class is a scale, so the sum has the
// largest scale among the live values. Only the result is fitted to 38 digits,
// as SQL's + fits its own.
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
		case d.IsNaN():
			s.add(slot, classNaN, int192{}, weights[i])
		case d.Sign() > 0:
			s.add(slot, classInfinity, int192{}, weights[i])
		default:
			s.add(slot, classMinusInfinity, int192{}, weights[i])
		}
	}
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
	switch all.special {
	case classNaN:
		return types.DecimalNaN, nil
	case classInfinity:
		return types.DecimalInf, nil
	case classMinusInfinity:
		return types.DecimalNegInf, nil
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
	if total.IsInt64() {
		return types.DecimalOf(total.Int64(), scale), nil
	}
	s.power.Exp(ten, s.part.SetInt64(int64(scale)), nil)
	return types.DecimalOfRat(new(big.Rat).SetFrac(total, &s.power), scale)
}
