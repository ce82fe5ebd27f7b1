package fn

import "freshet/sql/types"

func init() {
	one, two, scaled := sig{tNumeric, tNumeric}, sig{tNumeric, tNumeric, tNumeric}, sig{tNumeric, tInt4, tNumeric}
	register(
		def("+", two, try2(types.Decimal.Plus)),
		def("-", two, try2(types.Decimal.Minus)),
		def("*", two, multiplyDecimals),
		def("/", two, try2(types.Decimal.Div)),
		def("%", two, try2(types.Decimal.Mod)),
		def("mod", two, try2(types.Decimal.Mod)),
		def("div", two, try2(types.Decimal.Quo)).doc("Divides and truncates to an integer."),
		def("+", one, identity).total(),
		def("-", one, map1(types.Decimal.Neg)).total(),
		def("@", one, map1(types.Decimal.Abs)).total(),
		def("abs", one, map1(types.Decimal.Abs)).total(),
		def("sign", one, map1(decimalSign)).total().doc("Returns -1, 0 or 1."),
		def("ceil", one, map1(types.Decimal.Ceil)).total().doc("Rounds up to an integer."),
		def("ceiling", one, map1(types.Decimal.Ceil)).total().doc("Rounds up to an integer."),
		def("floor", one, map1(types.Decimal.Floor)).total().doc("Rounds down to an integer."),
		def("round", one, try1(func(d types.Decimal) (types.Decimal, error) { return d.Round(0) })).total(),
		def("trunc", one, try1(func(d types.Decimal) (types.Decimal, error) { return d.Trunc(0) })).total(),
		def("round", scaled, try2(func(d types.Decimal, scale int64) (types.Decimal, error) { return d.Round(int32(scale)) })).
			doc("Rounds to an integer or a scale; a half goes away from zero for numeric, and to even for floats."),
		def("trunc", scaled, try2(func(d types.Decimal, scale int64) (types.Decimal, error) { return d.Trunc(int32(scale)) })).
			doc("Rounds towards zero, to an integer or a scale."),
		def("trim_scale", one, map1(types.Decimal.Trim)).total().doc("Drops the zeros that end the fraction."),
		def("scale", sig{tNumeric, tInt4}, try1(decimalScale)).total().doc("Counts the fractional digits."),
		def("min_scale", sig{tNumeric, tInt4}, try1(func(d types.Decimal) (int64, error) { return decimalScale(d.Trim()) })).total().
			doc("Counts the fractional digits that the value needs."),
	)
}

// multiplyDecimals is Times, with the case of 64-bit coefficients in line.
func multiplyDecimals(c *Call) {
	out, nulls := c.Out.Decimals, c.strictNulls()
	left, right := c.Args[0].Decimals[:len(out)], c.Args[1].Decimals[:len(out)]
	for i := range out {
		a, b := &left[i], &right[i]
		if scale := a.Scale + b.Scale; a.IsSmall() && b.IsSmall() && scale <= types.MaxScale {
			out[i] = types.MulSmall(int64(a.Lo), int64(b.Lo), scale)
		} else if !nulls.Has(i) {
			var err error
			if out[i], err = a.Times(*b); err != nil {
				c.Fail(i, err)
			}
		}
	}
}

func decimalSign(d types.Decimal) types.Decimal {
	if d.IsNaN() {
		return d
	}
	return types.DecimalOf(int64(d.Sign()), 0)
}

func decimalScale(d types.Decimal) (int64, error) {
	if !d.IsFinite() {
		return 0, errNull
	}
	return int64(d.Scale), nil
}
