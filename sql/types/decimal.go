package types

import (
	"cmp"
	"math"
	"math/big"
	"math/bits"

	"freshet/sql"
)

// Decimal is a numeric value: a two's complement 128-bit coefficient of at
// most 38 digits, divided by 10^Scale. The zero value is 0. A negative Scale
// marks NaN or an infinity.
//
// Add, Sub and Mul are exact or fail, so a sum can be retracted. All other
// operations round away the fractional digits that do not fit, and fail only if
// the integer part does not.
type Decimal struct {
	Lo    uint64
	Hi    int64
	Scale int32
}

const (
	// MaxDigits bounds a coefficient.
	MaxDigits = 38
	// MaxScale bounds a scale, as PostgreSQL bounds that of a quotient.
	MaxScale = 1000

	// significantDigits is what an inexact result has at least.
	significantDigits = 16
)

// The values that are not finite.
var (
	DecimalNaN    = Decimal{Scale: -1}
	DecimalInf    = Decimal{Scale: -2}
	DecimalNegInf = Decimal{Scale: -3}
)

var (
	// ErrDivisionByZero is the error of every type's division.
	ErrDivisionByZero = sql.Errorf(sql.DivisionByZero, sql.NoPos, "division by zero")
	// ErrDecimalOverflow refuses a value of more than MaxDigits.
	ErrDecimalOverflow = sql.Errorf(sql.NumericValueOutOfRange, sql.NoPos, "value overflows numeric format").
				WithHint("A numeric holds %d digits. Round the operands, or use double precision.", MaxDigits)
)

// DecimalOf returns coefficient / 10^scale.
func DecimalOf(coefficient int64, scale int32) Decimal {
	return Decimal{Lo: uint64(coefficient), Hi: coefficient >> 63, Scale: scale}
}

// DecimalOfRat returns r rounded to scale, or to as many digits as fit.
func DecimalOfRat(r *big.Rat, scale int32) (Decimal, error) {
	// Truncating one digit further keeps what rounding needs.
	scale = min(scale, MaxScale)
	n := new(big.Int).Mul(r.Num(), bigTen(scale+1))
	n.Quo(n, r.Denom())
	drop := max(1, int32(len(new(big.Int).Abs(n).String()))-MaxDigits)
	n.Quo(n, bigTen(drop-1))
	return rounded(wideOf(n).roundDigits(1), r.Sign() < 0, scale+1-drop)
}

// Rat returns the exact value of a finite d.
func (d Decimal) Rat() *big.Rat {
	n := d.magnitude().big()
	if d.Hi < 0 {
		n.Neg(n)
	}
	return new(big.Rat).SetFrac(n, bigTen(d.Scale))
}

func bigTen(n int32) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// IsNaN reports whether d is NaN.
func (d Decimal) IsNaN() bool { return d == DecimalNaN }

// IsFinite reports whether d is neither NaN nor an infinity.
func (d Decimal) IsFinite() bool { return d.Scale >= 0 }

// IsSmall reports whether d is finite and its coefficient is int64(d.Lo).
func (d Decimal) IsSmall() bool { return d.Hi == int64(d.Lo)>>63 && d.Scale >= 0 }

func (d Decimal) isZero() bool { return d.Lo == 0 && d.Hi == 0 && d.Scale >= 0 }

// Sign returns -1, 0 or 1. NaN, which sorts last, has 1.
func (d Decimal) Sign() int {
	switch {
	case d.Hi < 0 || d == DecimalNegInf:
		return -1
	case d.isZero():
		return 0
	}
	return 1
}

// Neg returns -d.
func (d Decimal) Neg() Decimal {
	switch d {
	case DecimalInf:
		return DecimalNegInf
	case DecimalNegInf:
		return DecimalInf
	}
	lo, borrow := bits.Sub64(0, d.Lo, 0)
	return Decimal{Lo: lo, Hi: -d.Hi - int64(borrow), Scale: d.Scale}
}

// Abs returns d without its sign.
func (d Decimal) Abs() Decimal {
	if d.Sign() < 0 {
		return d.Neg()
	}
	return d
}

func (d Decimal) magnitude() wide {
	if d.Hi < 0 {
		d = d.Neg()
	}
	return wide{d.Lo, uint64(d.Hi)}
}

// exact returns ±m / 10^scale.
func exact(m wide, negative bool, scale int32) (Decimal, error) {
	if m.compare(tens[MaxDigits]) >= 0 || scale < 0 || scale > MaxScale {
		return Decimal{}, ErrDecimalOverflow
	}
	d := Decimal{Lo: m[0], Hi: int64(m[1]), Scale: scale}
	if negative {
		return d.Neg(), nil
	}
	return d, nil
}

// rounded is exact, without the fractional digits that do not fit.
func rounded(m wide, negative bool, scale int32) (Decimal, error) {
	if drop := max(m.digits()-MaxDigits, scale-MaxScale); drop > 0 {
		return rounded(m.roundDigits(drop), negative, scale-drop)
	}
	return exact(m, negative, scale)
}

// finish is exact or rounded.
type finish func(m wide, negative bool, scale int32) (Decimal, error)

// class stands for d in arithmetic with a value that is not finite.
func (d Decimal) class() float64 {
	switch {
	case d.IsNaN():
		return math.NaN()
	case !d.IsFinite():
		return math.Inf(d.Sign())
	}
	return float64(d.Sign())
}

func ofClass(f float64) Decimal {
	switch {
	case math.IsNaN(f):
		return DecimalNaN
	case math.IsInf(f, 1):
		return DecimalInf
	case math.IsInf(f, -1):
		return DecimalNegInf
	}
	return DecimalOf(int64(f), 0)
}

// alignSmall returns both coefficients at the larger scale, if they are int64s.
func alignSmall(d, e Decimal) (a, b int64, ok bool) {
	if !d.IsSmall() || !e.IsSmall() {
		return 0, 0, false
	}
	a, b, ok = int64(d.Lo), int64(e.Lo), true
	if d.Scale < e.Scale {
		a, ok = scaleSmall(a, e.Scale-d.Scale)
	} else if d.Scale > e.Scale {
		b, ok = scaleSmall(b, d.Scale-e.Scale)
	}
	return a, b, ok
}

func scaleSmall(n int64, by int32) (int64, bool) {
	if by >= wordDigits {
		return 0, false
	}
	return MulInt(n, int64(tens[by][0]))
}

// exponent returns the number of digits before the point, or minus the number
// of zeros after it.
func (d Decimal) exponent() int32 {
	if !d.IsSmall() {
		return d.magnitude().digits() - d.Scale
	}
	m := absSmall(int64(d.Lo))
	n := leastDigits(bits.Len64(m))
	if m >= tens[n][0] {
		n++
	}
	return n - d.Scale
}

// at returns the magnitude at another scale, truncated. It must fit a wide.
func (d Decimal) at(scale int32) wide {
	if scale <= d.Scale || d.isZero() {
		return d.magnitude().dropDigits(d.Scale - scale)
	}
	return d.magnitude().mul(tens[scale-d.Scale])
}

// Compare orders d and e by value, with NaN last.
func (d Decimal) Compare(e Decimal) int {
	if a, b, ok := alignSmall(d, e); ok {
		return cmp.Compare(a, b)
	}
	if order := cmp.Compare(d.rank(), e.rank()); order != 0 || !d.IsFinite() || d.isZero() {
		return order
	}
	if order := cmp.Compare(d.exponent(), e.exponent()); order != 0 {
		return order * d.Sign()
	}
	scale := max(d.Scale, e.Scale)
	return d.at(scale).compare(e.at(scale)) * d.Sign()
}

// rank orders -Infinity, negatives, zero, positives, Infinity and NaN from 0.
func (d Decimal) rank() int {
	switch {
	case d.IsNaN():
		return 5
	case !d.IsFinite():
		return 2 + 2*d.Sign()
	}
	return 2 + d.Sign()
}

// Add returns d + e at the larger scale, or fails with 22003.
func (d Decimal) Add(e Decimal) (Decimal, error) { return d.add(e, exact) }

// Sub returns d - e at the larger scale, or fails with 22003.
func (d Decimal) Sub(e Decimal) (Decimal, error) { return d.add(e.Neg(), exact) }

// Plus is SQL's +: Add, without the fractional digits that do not fit.
func (d Decimal) Plus(e Decimal) (Decimal, error) { return d.add(e, rounded) }

// Minus is SQL's -: Sub, without the fractional digits that do not fit.
func (d Decimal) Minus(e Decimal) (Decimal, error) { return d.add(e.Neg(), rounded) }

func (d Decimal) add(e Decimal, done finish) (Decimal, error) {
	scale := max(d.Scale, e.Scale)
	if a, b, ok := alignSmall(d, e); ok {
		lo, carry := bits.Add64(uint64(a), uint64(b), 0)
		return Decimal{Lo: lo, Hi: a>>63 + b>>63 + int64(carry), Scale: scale}, nil
	}
	if !d.IsFinite() || !e.IsFinite() {
		return ofClass(d.class() + e.class()), nil
	}
	if d.Abs().Compare(e.Abs()) < 0 {
		d, e = e, d
	}
	if !d.isZero() {
		// What this cuts off e lies far below the last digit that can be kept.
		scale = min(scale, wideDigits-1-d.exponent())
	}
	if (d.Hi < 0) == (e.Hi < 0) {
		return done(d.at(scale).add(e.at(scale)), d.Hi < 0, scale)
	}
	return done(d.at(scale).sub(e.at(scale)), d.Hi < 0, scale)
}

// Mul returns d * e at the sum of the scales, or fails with 22003.
func (d Decimal) Mul(e Decimal) (Decimal, error) { return d.mul(e, exact) }

// Times is SQL's *: Mul, without the fractional digits that do not fit.
func (d Decimal) Times(e Decimal) (Decimal, error) { return d.mul(e, rounded) }

func (d Decimal) mul(e Decimal, done finish) (Decimal, error) {
	if d.IsSmall() && e.IsSmall() && d.Scale+e.Scale <= MaxScale {
		return MulSmall(int64(d.Lo), int64(e.Lo), d.Scale+e.Scale), nil
	}
	if !d.IsFinite() || !e.IsFinite() {
		return ofClass(d.class() * e.class()), nil
	}
	return done(d.magnitude().mul(e.magnitude()), (d.Hi < 0) != (e.Hi < 0), d.Scale+e.Scale)
}

// MulSmall returns a * b / 10^scale, which always fits: 2^126 has 38 digits.
func MulSmall(a, b int64, scale int32) Decimal {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	return Decimal{Lo: lo, Hi: int64(hi) - a>>63&b - b>>63&a, Scale: scale}
}

// Div returns d / e at PostgreSQL's result scale.
func (d Decimal) Div(e Decimal) (Decimal, error) {
	if e.isZero() && !d.IsNaN() {
		return Decimal{}, ErrDivisionByZero
	}
	if !d.IsFinite() || !e.IsFinite() {
		return ofClass(d.class() / e.class()), nil
	}
	weight, first := d.leadingGroup()
	divisorWeight, divisorFirst := e.leadingGroup()
	if weight -= divisorWeight; first <= divisorFirst {
		weight--
	}
	scale := min(max(significantDigits-4*weight, d.Scale, e.Scale), MaxScale)
	if d.isZero() {
		return Decimal{Scale: scale}, nil
	}
	if q, ok := divSmall(d, e, scale); ok {
		return q, nil
	}
	divisor := e.magnitude()
	for scale = min(scale, MaxDigits-d.exponent()+e.exponent()); scale >= 0; scale-- {
		quotient := d.at(scale + e.Scale).divRounded(divisor)
		if q, err := exact(quotient, (d.Hi < 0) != (e.Hi < 0), scale); err == nil {
			return q, nil
		}
	}
	return Decimal{}, ErrDecimalOverflow
}

// divSmall divides 64-bit coefficients, if 128 bits are enough to do it in.
func divSmall(d, e Decimal, scale int32) (q Decimal, ok bool) {
	shift := scale + e.Scale - d.Scale
	if !d.IsSmall() || !e.IsSmall() {
		return q, false
	}
	a, ok := scaleSmall(int64(d.Lo), max(0, shift-wordDigits))
	if !ok {
		return q, false
	}
	b := absSmall(int64(e.Lo))
	hi, lo := bits.Mul64(absSmall(a), tens[min(shift, wordDigits)][0]) // below 10^38
	lo, carry := bits.Add64(lo, b/2, 0)                                // rounds a half up
	hi += carry
	q.Lo, _ = bits.Div64(hi%b, lo, b)
	q.Hi, q.Scale = int64(hi/b), scale
	if d.Hi != e.Hi {
		q = q.Neg()
	}
	return q, true
}

func absSmall(n int64) uint64 { return uint64(n ^ n>>63 - n>>63) }

// leadingGroup returns the place and value of d's first digit in base 10000,
// from which PostgreSQL derives result scales.
func (d Decimal) leadingGroup() (weight int32, group uint64) {
	if d.isZero() {
		return 0, 0
	}
	weight = (d.exponent() - 1) >> 2
	if drop := d.Scale + 4*weight; d.IsSmall() && drop >= 0 {
		return weight, absSmall(int64(d.Lo)) / tens[drop][0]
	} else if d.IsSmall() {
		return weight, absSmall(int64(d.Lo)) * tens[-drop][0]
	}
	return weight, d.at(-4 * weight)[0]
}

// Quo returns d / e truncated to an integer.
func (d Decimal) Quo(e Decimal) (Decimal, error) {
	if e.isZero() || !d.IsFinite() || !e.IsFinite() {
		return d.Div(e)
	}
	return DecimalOfRat(new(big.Rat).SetInt(truncatedQuotient(d, e)), 0)
}

func truncatedQuotient(d, e Decimal) *big.Int {
	r := d.Rat()
	r.Quo(r, e.Rat())
	return new(big.Int).Quo(r.Num(), r.Denom())
}

// Mod returns the remainder of Quo, at the larger scale.
func (d Decimal) Mod(e Decimal) (Decimal, error) {
	switch {
	case e.isZero() && !d.IsNaN():
		return Decimal{}, ErrDivisionByZero
	case !d.IsFinite() || e.IsNaN():
		return DecimalNaN, nil
	case !e.IsFinite():
		return d, nil
	}
	scale := max(d.Scale, e.Scale)
	if a, b, ok := alignSmall(d, e); ok {
		return DecimalOf(a%b, scale), nil
	}
	r := new(big.Rat).SetInt(truncatedQuotient(d, e))
	return DecimalOfRat(r.Sub(d.Rat(), r.Mul(r, e.Rat())), scale)
}
