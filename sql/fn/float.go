package fn

import (
	"math"

	"freshet/sql/types"
)

func init() {
	for _, s := range []sig{{tFloat4, tFloat4, tFloat4}, {tFloat8, tFloat8, tFloat8}, {tFloat4, tFloat8, tFloat8}, {tFloat8, tFloat4, tFloat8}} {
		for _, op := range []byte("+-*/") {
			register(def(string(op), s, floatArithmetic(op, s[2].ID)))
		}
	}
	for _, t := range floatTypes {
		register(
			def("+", sig{t, t}, identity).total(),
			def("-", sig{t, t}, map1(func(f float64) float64 { return -f })).total(),
			def("@", sig{t, t}, map1(math.Abs)).total(),
			def("abs", sig{t, t}, map1(math.Abs)).total(),
		)
	}
}

// floatArithmetic computes in 64 bits, which rounds correctly to 32 as well,
// and looks closer only at results that are zero or not finite.
func floatArithmetic(op byte, id types.ID) Kernel {
	return func(c *Call) {
		out := c.Out.Floats
		a, b := c.Args[0].Floats[:len(out)], c.Args[1].Floats[:len(out)]
		for i := range out {
			var f float64
			switch op {
			case '+':
				f = a[i] + b[i]
			case '-':
				f = a[i] - b[i]
			case '*':
				f = a[i] * b[i]
			default:
				f = a[i] / b[i]
			}
			f = types.RoundFloat(f, id)
			if out[i] = f; f == 0 || f-f != 0 {
				if err := floatError(op, a[i], b[i], f); err != nil {
					c.Fail(i, err)
				}
			}
		}
	}
}

func floatError(op byte, a, b, result float64) error {
	if op == '/' && b == 0 && !math.IsNaN(a) {
		return types.ErrDivisionByZero
	}
	infinite := math.IsInf(a, 0) || math.IsInf(b, 0)
	_, err := checkFloat(result, infinite, op == '+' || op == '-' || a == 0 || b == 0 || infinite)
	return err
}

// checkFloat refuses an infinity or a zero that the arguments do not explain.
func checkFloat(f float64, mayBeInfinite, mayBeZero bool) (float64, error) {
	switch {
	case math.IsInf(f, 0) && !mayBeInfinite:
		return 0, types.ErrFloatOverflow
	case f == 0 && !mayBeZero:
		return 0, types.ErrFloatUnderflow
	}
	return f, nil
}
