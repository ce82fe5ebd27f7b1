package agg

import (
	"math"
	"math/big"
	"strconv"

	"freshet/planner/plan"
	"freshet/sql/types"
)

// statistic computes a result from a sample of at least one row. It is NULL
// where it is not defined.
type statistic func(s sample) (value float64, defined bool)

// varianceForm tells var_pop, var_samp, stddev_pop and stddev_samp apart.
type varianceForm struct {
	lost int64 // degrees of freedom
	root bool
}

func (f varianceForm) accumulator(call plan.AggregateCall) Accumulator {
	if call.ArgTypes[0].Kind() != types.KindFloat {
		return &decimalMoments{make(sums, sumX), f}
	}
	return newFloatMoments(1, func(s sample) (float64, bool) { return f.ofFloats(s, s.y.spread) })
}

func (f varianceForm) ofFloats(s sample, deviations *big.Float) (float64, bool) {
	if s.rows <= f.lost {
		return 0, false
	}
	variance := quotient(deviations, times(s.n(0), s.n(f.lost)))
	if f.root && variance != nil {
		variance.Sqrt(variance)
	}
	return nearest(variance), true
}

// ofDecimals divides spread / 10^scale by a count. Like PostgreSQL, it rounds the
// variance before it takes the root, and keeps the scale.
func (f varianceForm) ofDecimals(spread *big.Int, scale int32, divisor *big.Int) (types.Decimal, error) {
	if spread.Sign() <= 0 {
		return types.Decimal{}, nil
	}
	resultScale := quotientScale(spread, scale, divisor)
	divisor.Mul(divisor, powerOfTen(scale))
	if !f.root {
		return types.DecimalOfRat(new(big.Rat).SetFrac(spread, divisor), resultScale)
	}
	n := spread.Mul(spread, powerOfTen(resultScale))
	n.Quo(n.Add(n, new(big.Int).Rsh(divisor, 1)), divisor)
	n.Sqrt(n.Mul(n, powerOfTen(resultScale+2))) // with one digit to round by
	return types.DecimalOfRat(new(big.Rat).SetFrac(n, powerOfTen(resultScale+1)), resultScale)
}

// quotientScale is the scale that Decimal.Div gives, for operands too wide for it.
func quotientScale(dividend *big.Int, scale int32, divisor *big.Int) int32 {
	const significantDigits = 16
	weight, first := leadingGroup(dividend, scale)
	divisorWeight, divisorFirst := leadingGroup(divisor, 0)
	if weight -= divisorWeight; first <= divisorFirst {
		weight--
	}
	return min(max(significantDigits-4*weight, scale), types.MaxScale)
}

// leadingGroup returns the place and value of the first digit in base 10000 of
// n / 10^scale, which is positive.
func leadingGroup(n *big.Int, scale int32) (weight int32, group int) {
	digits := n.String()
	place := int32(len(digits)) - scale - 1
	group, _ = strconv.Atoi((digits + "000")[:place&3+1])
	return place >> 2, group
}

func powerOfTen(n int32) *big.Int { return new(big.Int).Exp(ten, big.NewInt(int64(n)), nil) }

// pairStatistics are the functions of (y, x), with PostgreSQL's rules for NULL.
var pairStatistics = map[string]statistic{
	"covar_pop":  func(s sample) (float64, bool) { return varianceForm{}.ofFloats(s, s.cross) },
	"covar_samp": func(s sample) (float64, bool) { return varianceForm{lost: 1}.ofFloats(s, s.cross) },
	"regr_avgx":  func(s sample) (float64, bool) { return s.mean(s.x), true },
	"regr_avgy":  func(s sample) (float64, bool) { return s.mean(s.y), true },
	"regr_sxx":   func(s sample) (float64, bool) { return nearest(quotient(s.x.spread, s.n(0))), true },
	"regr_syy":   func(s sample) (float64, bool) { return nearest(quotient(s.y.spread, s.n(0))), true },
	"regr_sxy":   func(s sample) (float64, bool) { return nearest(quotient(s.cross, s.n(0))), true },
	"corr": func(s sample) (float64, bool) {
		if s.x.constant() || s.y.constant() || s.cross == nil {
			return math.NaN(), !s.x.constant() && !s.y.constant()
		}
		square := s.determination()
		return float64(s.cross.Sign()) * nearest(square.Sqrt(square)), true
	},
	"regr_slope": ofLine(func(s sample) *big.Float { return quotient(s.cross, s.x.spread) }),
	"regr_intercept": ofLine(func(s sample) *big.Float {
		height := exactFloat().Sub(times(s.y.sum, s.x.spread), times(s.x.sum, s.cross))
		return quotient(height, times(s.n(0), s.x.spread))
	}),
	"regr_r2": func(s sample) (float64, bool) {
		if s.y.constant() {
			return 1, !s.x.constant()
		}
		return ofLine(sample.determination)(s)
	},
}

// ofLine is a statistic of the regression line, which needs x to vary.
func ofLine(of func(sample) *big.Float) statistic {
	return func(s sample) (float64, bool) {
		if s.x.constant() || s.cross == nil {
			return math.NaN(), !s.x.constant()
		}
		return nearest(of(s)), true
	}
}

func (v variable) constant() bool { return v.spread != nil && v.spread.Sign() == 0 }

func (s sample) determination() *big.Float {
	return quotient(times(s.cross, s.cross), times(s.x.spread, s.y.spread))
}

func (s sample) mean(v variable) float64 {
	if v.special != 0 {
		return specialFloat(v.special)
	}
	return nearest(quotient(v.sum, s.n(0)))
}

// quotient divides by a number that is not zero. Nil stands for NaN.
func quotient(a, b *big.Float) *big.Float {
	if a == nil {
		return nil
	}
	return new(big.Float).SetPrec(quotientBits).Quo(a, b)
}

func nearest(f *big.Float) float64 {
	if f == nil {
		return math.NaN()
	}
	value, _ := f.Float64()
	return value
}
