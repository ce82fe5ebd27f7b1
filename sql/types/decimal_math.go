package types

import (
	"math"
	"math/big"

	"freshet/sql"
)

// The functions here compute far more digits than a Decimal keeps, then round
// to the scale that PostgreSQL 15 chooses.
const workingBits = 320

// The errors of logarithms, roots and powers, for floats as well.
var (
	ErrLogOfZero      = sql.Errorf(sql.InvalidArgumentForLogarithm, sql.NoPos, "cannot take logarithm of zero")
	ErrLogOfNegative  = sql.Errorf(sql.InvalidArgumentForLogarithm, sql.NoPos, "cannot take logarithm of a negative number")
	ErrRootOfNegative = sql.Errorf(sql.InvalidArgumentForPower, sql.NoPos, "cannot take square root of a negative number")
	ErrPowerOfZero    = sql.Errorf(sql.InvalidArgumentForPower, sql.NoPos, "zero raised to a negative power is undefined")
	ErrComplexPower   = sql.Errorf(sql.InvalidArgumentForPower, sql.NoPos, "a negative number raised to a non-integer power yields a complex result")
)

func working(f float64) *big.Float { return big.NewFloat(f).SetPrec(workingBits) }

func (d Decimal) working() *big.Float { return working(0).SetRat(d.Rat()) }

func ofWorking(f *big.Float, scale int32) (Decimal, error) {
	r, _ := f.Rat(nil)
	return DecimalOfRat(r, scale)
}

// bigExp sums the series for a small fraction of x, and squares it back.
func bigExp(x *big.Float) *big.Float {
	const terms = 24 // of an argument below 2^-12
	halvings := max(0, x.MantExp(nil)+12)
	small, sum, one := working(0).SetMantExp(x, -halvings), working(1), working(1)
	for n := terms; n > 0; n-- {
		sum.Mul(sum, small).Quo(sum, big.NewFloat(float64(n))).Add(sum, one)
	}
	for range halvings {
		sum.Mul(sum, sum)
	}
	return sum
}

// bigLn refines a float's logarithm by Halley's method, which triples its digits.
func bigLn(x *big.Float) *big.Float {
	var mantissa big.Float
	exponent := x.MantExp(&mantissa)
	m, _ := mantissa.Float64()
	y := working(math.Log(2*m) + float64(exponent-1)*math.Ln2)
	for range 2 {
		e := bigExp(y)
		step := working(0).Sub(x, e)
		step.Quo(step, e.Add(e, x))
		y.Add(y, step.Add(step, step))
	}
	return y
}

// Sqrt returns the square root.
func (d Decimal) Sqrt() (Decimal, error) {
	switch {
	case d.Sign() < 0:
		return d, ErrRootOfNegative
	case !d.IsFinite():
		return d, nil
	}
	weight, _ := d.leadingGroup()
	return ofWorking(working(0).Sqrt(d.working()), max(significantDigits-(2*weight+1), d.Scale))
}

// Exp returns e to the power d.
func (d Decimal) Exp() (Decimal, error) {
	if !d.IsFinite() {
		return ofClass(math.Exp(d.class())), nil
	}
	return expAt(d.working(), func(weight int32) int32 { return max(significantDigits-weight, d.Scale) })
}

// expAt returns e^x at a scale that depends on the result's power of ten.
func expAt(x *big.Float, scale func(weight int32) int32) (Decimal, error) {
	f, _ := x.Float64()
	switch weight := f * math.Log10E; {
	case weight > MaxDigits+1:
		return Decimal{}, ErrDecimalOverflow
	case weight < -MaxScale-1:
		return Decimal{Scale: min(scale(-MaxScale), MaxScale)}, nil
	default:
		return ofWorking(bigExp(x), scale(int32(weight)))
	}
}

func (d Decimal) checkLogarithm() error {
	switch d.Sign() {
	case -1:
		return ErrLogOfNegative
	case 0:
		return ErrLogOfZero
	}
	return nil
}

// ln returns the logarithm of a finite, positive d, and about its power of ten.
func (d Decimal) ln() (ln *big.Float, weight int32) {
	ln = bigLn(d.working())
	if d.Compare(DecimalOf(9, 1)) < 0 || d.Compare(DecimalOf(11, 1)) > 0 {
		f, _ := ln.Float64()
		return ln, int32(math.Log10(math.Abs(f)))
	}
	if distance, _ := d.Minus(DecimalOf(1, 0)); !distance.isZero() {
		weight = distance.exponent() - 1
	}
	return ln, weight
}

// Ln returns the natural logarithm.
func (d Decimal) Ln() (Decimal, error) {
	if err := d.checkLogarithm(); err != nil || !d.IsFinite() {
		return d, err
	}
	ln, weight := d.ln()
	return ofWorking(ln, max(significantDigits-weight, d.Scale))
}

// Log returns the logarithm of e to the base d.
func (d Decimal) Log(e Decimal) (Decimal, error) {
	if d.IsNaN() || e.IsNaN() {
		return DecimalNaN, nil
	}
	for _, err := range [...]error{d.checkLogarithm(), e.checkLogarithm()} {
		if err != nil {
			return d, err
		}
	}
	if !d.IsFinite() || !e.IsFinite() {
		return ofClass(e.class() / d.class()), nil
	}
	divisor, divisorWeight := d.ln()
	if divisor.Sign() == 0 {
		return d, ErrDivisionByZero
	}
	ln, weight := e.ln()
	return ofWorking(ln.Quo(ln, divisor), max(significantDigits-weight+divisorWeight, d.Scale, e.Scale))
}

// Power returns d to the power e.
func (d Decimal) Power(e Decimal) (Decimal, error) {
	const maxExactExponent = 256
	whole := e.Trim()
	switch {
	case d.isZero() && e.Sign() < 0:
		return d, ErrPowerOfZero
	case d.Sign() < 0 && whole.Scale > 0:
		return d, ErrComplexPower
	case d == DecimalNegInf && e.Sign() > 0 && whole.Lo&1 == 1:
		return d, nil // as a float, a large e would be even
	case !d.IsFinite() || !e.IsFinite():
		return ofClass(math.Pow(d.Float64(), e.Float64())), nil
	}
	scale := func(weight int32) int32 { return max(significantDigits-weight, d.Scale, e.Scale) }
	if n, err := whole.Int(Int4); err == nil && whole.Scale == 0 {
		scale = func(int32) int32 { return max(significantDigits, d.Scale) }
		if max(n, -n) <= maxExactExponent {
			return DecimalOfRat(ratPower(d.Rat(), n), scale(0))
		}
	}
	if d.isZero() {
		return Decimal{Scale: significantDigits}, nil
	}
	ln := bigLn(d.Abs().working())
	result, err := expAt(ln.Mul(ln, e.working()), scale)
	if d.Sign() < 0 && whole.Lo&1 == 1 {
		result = result.Neg()
	}
	return result, err
}

func ratPower(r *big.Rat, n int64) *big.Rat {
	if n < 0 {
		r, n = r.Inv(r), -n
	}
	exponent := big.NewInt(n)
	return r.SetFrac(new(big.Int).Exp(r.Num(), exponent, nil), new(big.Int).Exp(r.Denom(), exponent, nil))
}
