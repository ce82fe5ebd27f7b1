package types

// Decimal is a numeric value: a two's complement 128-bit coefficient of at
// most 38 digits, divided by 10^Scale. The zero value is 0. A negative Scale
// marks NaN or an infinity.
type Decimal struct {
	Lo    uint64
	Hi    int64
	Scale int32
}

// DecimalOf returns coefficient / 10^scale.
func DecimalOf(coefficient int64, scale int32) Decimal {
	return Decimal{Lo: uint64(coefficient), Hi: coefficient >> 63, Scale: scale}
}

// ParseDecimal reads PostgreSQL's text form.
func ParseDecimal(text []byte) (Decimal, error) { panic("pending") }

// AppendText appends PostgreSQL's text form.
func (d Decimal) AppendText(dst []byte) []byte { panic("pending") }

// Compare orders d and e by value, with NaN last.
func (d Decimal) Compare(e Decimal) int { panic("pending") }

// Add returns d + e at the larger scale, or fails with 22003.
func (d Decimal) Add(e Decimal) (Decimal, error) { panic("pending") }

// Mul returns d * e at the sum of the scales, or fails with 22003.
func (d Decimal) Mul(e Decimal) (Decimal, error) { panic("pending") }

// Div returns d / e at PostgreSQL's result scale.
func (d Decimal) Div(e Decimal) (Decimal, error) { panic("pending") }

// AppendKey appends bytes that sort as Compare does. They are the same for
// equal values, and no key is a prefix of another.
func (d Decimal) AppendKey(dst []byte) []byte { panic("pending") }
