package fn

import (
	"math"
	"math/big"

	"freshet/sql"
	"freshet/sql/types"
)

var errDomain = errorf(sql.NumericValueOutOfRange, "input is out of range")

func init() {
	one, two, exact := sig{tFloat8, tFloat8}, sig{tFloat8, tFloat8, tFloat8}, sig{tNumeric, tNumeric}
	for name, f := range map[string]func(float64) float64{
		"ceil": math.Ceil, "ceiling": math.Ceil, "floor": math.Floor, "round": math.RoundToEven, "trunc": math.Trunc, "sign": floatSign,
	} {
		register(def(name, one, map1(f)).total())
	}
	for _, name := range []string{"^", "pow", "power"} {
		register(
			def(name, two, try2(floatPower)).doc("Raises to a power."),
			def(name, sig{tNumeric, tNumeric, tNumeric}, try2(types.Decimal.Power)),
		)
	}
	for _, name := range []string{"log", "log10"} {
		register(
			def(name, one, logarithm(log10)).doc("Returns the logarithm to base 10, or to the base given first."),
			def(name, exact, try1(types.DecimalOf(10, 0).Log)),
		)
	}
	register(
		def("log", sig{tNumeric, tNumeric, tNumeric}, try2(types.Decimal.Log)),
		def("ln", one, logarithm(math.Log)).doc("Returns the natural logarithm."),
		def("ln", exact, try1(types.Decimal.Ln)),
		def("exp", one, try1(floatExp)).doc("Raises e to a power."),
		def("exp", exact, try1(types.Decimal.Exp)),
		def("sqrt", one, try1(floatSqrt)).doc("Returns the square root."),
		def("sqrt", exact, try1(types.Decimal.Sqrt)),
		def("|/", one, try1(floatSqrt)).doc("Returns the square root."),
		def("cbrt", one, map1(math.Cbrt)).total().doc("Returns the cube root."),
		def("||/", one, map1(math.Cbrt)).total().doc("Returns the cube root."),
		def("factorial", sig{tInt8, tNumeric}, try1(factorial)).doc("Returns the factorial, up to that of 33."),
		def("width_bucket", sig{tFloat8, tFloat8, tFloat8, tInt4, tInt4}, widthBucket(types.CompareFloats, floatBucket)).
			doc("Returns the bucket of a value among equal ones between two bounds."),
		def("width_bucket", sig{tNumeric, tNumeric, tNumeric, tInt4, tInt4}, widthBucket(types.Decimal.Compare, decimalBucket)),
	)
	registerTrigonometry()
}

func registerTrigonometry() {
	const radiansPerDegree = math.Pi / 180
	one := sig{tFloat8, tFloat8}
	register(
		def("pi", sig{tFloat8}, func(c *Call) { tryRows(c, func(int) (float64, error) { return math.Pi, nil }) }).total().doc("Returns π."),
		def("degrees", one, scaling(func(f float64) float64 { return f / radiansPerDegree })).doc("Converts radians to degrees."),
		def("radians", one, scaling(func(f float64) float64 { return f * radiansPerDegree })).doc("Converts degrees to radians."),
		def("atan2", sig{tFloat8, tFloat8, tFloat8}, map2(math.Atan2)).total().doc("Returns the inverse tangent of y / x."),
	)
	for _, f := range []struct {
		name, what string
		of         func(float64) float64
	}{
		{"sin", "sine", math.Sin}, {"cos", "cosine", math.Cos}, {"tan", "tangent", math.Tan},
		{"cot", "cotangent", func(f float64) float64 { return 1 / math.Tan(f) }},
		{"asin", "inverse sine", math.Asin}, {"acos", "inverse cosine", math.Acos}, {"atan", "inverse tangent", math.Atan},
		{"sinh", "hyperbolic sine", math.Sinh}, {"cosh", "hyperbolic cosine", math.Cosh}, {"tanh", "hyperbolic tangent", math.Tanh},
		{"asinh", "inverse hyperbolic sine", math.Asinh}, {"acosh", "inverse hyperbolic cosine", math.Acosh},
		{"atanh", "inverse hyperbolic tangent", math.Atanh},
	} {
		register(def(f.name, one, withinDomain(f.of)).doc("Returns the " + f.what + "."))
	}
}

func withinDomain(f func(float64) float64) Kernel {
	return try1(func(x float64) (float64, error) {
		if y := f(x); !math.IsNaN(y) || math.IsNaN(x) {
			return y, nil
		}
		return 0, errDomain
	})
}

func scaling(f func(float64) float64) Kernel {
	return try1(func(x float64) (float64, error) { return checkFloat(f(x), math.IsInf(x, 0), x == 0) })
}

func floatSign(f float64) float64 { return float64(truth(f > 0) - truth(f < 0)) }

func floatSqrt(f float64) (float64, error) {
	if f < 0 {
		return 0, types.ErrRootOfNegative
	}
	return math.Sqrt(f), nil
}

func floatExp(f float64) (float64, error) {
	return checkFloat(math.Exp(f), math.IsInf(f, 0), math.IsInf(f, 0))
}

func logarithm(log func(float64) float64) Kernel {
	return try1(func(f float64) (float64, error) {
		switch {
		case f == 0:
			return 0, types.ErrLogOfZero
		case f < 0:
			return 0, types.ErrLogOfNegative
		}
		return log(f), nil
	})
}

// log10 is exact for the powers of ten, which math.Log10 is not.
func log10(f float64) float64 {
	log := math.Log(f) / math.Ln10
	if whole := math.Round(log); math.Abs(log-whole) < 1e-9 && math.Pow10(int(whole)) == f {
		return whole
	}
	return log
}

func floatPower(base, exponent float64) (float64, error) {
	switch {
	case base == 0 && exponent < 0:
		return 0, types.ErrPowerOfZero
	case base < 0 && math.Floor(exponent) < exponent:
		return 0, types.ErrComplexPower
	}
	limit := base == 0 || math.IsInf(base, 0) || math.IsInf(exponent, 0)
	return checkFloat(math.Pow(base, exponent), limit, limit)
}

func factorial(n int64) (product types.Decimal, err error) {
	if n < 0 {
		return product, errorf(sql.NumericValueOutOfRange, "factorial of a negative number is undefined")
	}
	for product = types.DecimalOf(1, 0); n > 1 && err == nil; n-- {
		product, err = product.Mul(types.DecimalOf(n, 0))
	}
	return product, err
}

var errBuckets = errorf(sql.InvalidArgumentForWidthBucket, "width_bucket needs a positive count, two different finite bounds and no NaN")

// widthBucket deals with the values outside the bounds. For the others it calls
// inside, which counts from 0.
func widthBucket[T float64 | types.Decimal](compare func(a, b T) int, inside func(x, from, to T, count int64) int64) Kernel {
	return func(c *Call) {
		xs, froms, tos, counts := arg[T](c, 0), arg[T](c, 1), arg[T](c, 2), arg[int64](c, 3)
		approximate := func(argument, i int) float64 {
			if v := c.Args[argument]; v.Type == tFloat8 {
				return v.Floats[i]
			}
			return c.Args[argument].Decimals[i].Float64()
		}
		tryRows(c, func(i int) (int64, error) {
			direction := compare(froms[i], tos[i])
			switch bounds := approximate(1, i)*0 + approximate(2, i)*0; {
			case counts[i] <= 0 || direction == 0 || math.IsNaN(bounds) || math.IsNaN(approximate(0, i)):
				return 0, errBuckets
			case compare(xs[i], froms[i]) == direction:
				return 0, nil
			case compare(xs[i], tos[i]) != direction:
				return types.FitInt(counts[i]+1, types.Int4)
			}
			return inside(xs[i], froms[i], tos[i], counts[i]) + 1, nil
		})
	}
}

func floatBucket(x, from, to float64, count int64) int64 {
	share := float64(count) * (x - from) / (to - from)
	if math.IsInf(to-from, 0) || math.IsInf(share, 0) {
		share = float64(count) * ((x/2 - from/2) / (to/2 - from/2))
	}
	return min(int64(share), count-1)
}

func decimalBucket(x, from, to types.Decimal, count int64) int64 {
	share, span := x.Rat(), to.Rat()
	share.Sub(share, from.Rat()).Mul(share, big.NewRat(count, 1)).Quo(share, span.Sub(span, from.Rat()))
	return new(big.Int).Quo(share.Num(), share.Denom()).Int64()
}
