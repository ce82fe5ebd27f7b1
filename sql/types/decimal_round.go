package types

import (
	"math"
	"strconv"

	"freshet/sql"
)

// Round returns d at the given scale, with a half rounded away from zero. A
// negative scale rounds before the point.
func (d Decimal) Round(scale int32) (Decimal, error) { return d.rescale(scale, wide.roundDigits) }

// Trunc is Round towards zero.
func (d Decimal) Trunc(scale int32) (Decimal, error) { return d.rescale(scale, wide.dropDigits) }

func (d Decimal) rescale(scale int32, drop func(wide, int32) wide) (Decimal, error) {
	scale = min(max(scale, -MaxDigits-1), MaxScale)
	switch {
	case !d.IsFinite() || scale == d.Scale:
		return d, nil
	case d.isZero():
		return Decimal{Scale: max(scale, 0)}, nil
	case scale > d.Scale:
		if n, ok := scaleSmall(int64(d.Lo), scale-d.Scale); ok && d.IsSmall() {
			return DecimalOf(n, scale), nil
		}
		scale = min(scale, MaxDigits-d.exponent())
		return exact(d.at(scale), d.Hi < 0, scale)
	case scale < 0:
		return exact(drop(d.magnitude(), d.Scale-scale).mul(tens[-scale]), d.Hi < 0, 0)
	}
	return exact(drop(d.magnitude(), d.Scale-scale), d.Hi < 0, scale)
}

// Floor returns the largest integer that is not above d.
func (d Decimal) Floor() Decimal {
	whole, _ := d.Trunc(0) // dropping digits cannot overflow
	if whole.Compare(d) > 0 {
		whole, _ = whole.Add(DecimalOf(-1, 0)) // nor can this, as a digit was dropped
	}
	return whole
}

// Ceil returns the least integer that is not below d.
func (d Decimal) Ceil() Decimal { return d.Neg().Floor().Neg() }

// Trim returns d without the zeros that end its fraction.
func (d Decimal) Trim() Decimal {
	if !d.IsFinite() {
		return d
	}
	m, scale := d.magnitude(), d.Scale
	for ; scale > 0; scale-- {
		shorter, digit := m.divWord(10)
		if digit != 0 {
			break
		}
		m = shorter
	}
	d, _ = exact(m, d.Hi < 0, scale) // it only shrank
	return d
}

// Fit rounds d to the modifier of t, and fails with 22003 if it is too large.
func (d Decimal) Fit(t Type) (Decimal, error) {
	if !t.Sized || d.IsNaN() {
		return d, nil
	}
	scale := int32(t.Scale)
	fitted, err := d.Round(scale)
	if err != nil || !d.IsFinite() || !fitted.isZero() && fitted.exponent() > t.Precision-scale {
		return d, sql.Errorf(sql.NumericValueOutOfRange, sql.NoPos, "numeric field overflow").
			WithDetail("A field with precision %d, scale %d must round to an absolute value less than 10^%d.", t.Precision, scale, t.Precision-scale)
	}
	return fitted, nil
}

// Int rounds d to a value of an integer type.
func (d Decimal) Int(id ID) (int64, error) {
	if !d.IsFinite() {
		return 0, sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "cannot convert %s to %s", d, Of(id))
	}
	whole, err := d.Round(0)
	if err != nil || !whole.IsSmall() {
		return 0, OutOfRange(id)
	}
	return FitInt(int64(whole.Lo), id)
}

// Float64 returns the nearest float, which is 0 if d is too small for one.
func (d Decimal) Float64() float64 {
	const exactTens, exactBits = 22, 53 // both operands are exact, so one rounding happens
	if n := int64(d.Lo); d.IsSmall() && d.Scale <= exactTens && n < 1<<exactBits && n > -1<<exactBits {
		return float64(n) / math.Pow10(int(d.Scale))
	}
	var buf [64]byte
	f, _ := strconv.ParseFloat(string(d.AppendText(buf[:0])), 64) // no Decimal overflows a float
	return f
}

// DecimalOfFloat converts a value of a float type as a cast does: to the digits
// that the type always preserves.
func DecimalOfFloat(f float64, id ID) (Decimal, error) {
	var buf [32]byte
	d, err := ParseDecimal(strconv.AppendFloat(buf[:0], f, 'g', FloatDigits(id), 64))
	return d.Trim(), err
}
