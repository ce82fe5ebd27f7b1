package fn

import (
	"math"
	"math/bits"

	"freshet/sql/types"
)

func init() {
	for _, t := range integerTypes {
		w, one, two, shift := width{t.ID, types.MaxInt(t.ID)}, sig{t, t}, sig{t, t, t}, sig{t, tInt4, t}
		register(
			def("+", two, w.add).doc("Adds."),
			def("-", two, w.subtract).doc("Subtracts, or negates."),
			def("*", two, w.multiply).doc("Multiplies."),
			def("/", two, w.divide).doc("Divides; integers truncate towards zero."),
			def("%", two, remainders).doc("Returns the remainder, with the sign of the dividend."),
			def("mod", two, remainders).doc("Returns the remainder, with the sign of the dividend."),
			def("+", one, identity).total(),
			def("-", one, try1(w.negate)),
			def("@", one, try1(w.abs)).doc("Returns the absolute value."),
			def("abs", one, try1(w.abs)).doc("Returns the absolute value."),
			def("&", two, map2(func(a, b int64) int64 { return a & b })).total().doc("Returns the bitwise AND."),
			def("|", two, map2(func(a, b int64) int64 { return a | b })).total().doc("Returns the bitwise OR."),
			def("#", two, map2(func(a, b int64) int64 { return a ^ b })).total().doc("Returns the bitwise exclusive OR."),
			def("~", one, map1(func(a int64) int64 { return ^a })).total(),
			def("<<", shift, map2(func(a, n int64) int64 { return w.wrap(a << w.shiftCount(n)) })).total().doc("Shifts bits left."),
			def(">>", shift, map2(func(a, n int64) int64 { return a >> w.shiftCount(n) })).total().doc("Shifts bits right, keeping the sign."),
		)
		if t != tInt2 {
			register(
				def("gcd", two, try2(w.gcd)).doc("Returns the greatest common divisor."),
				def("lcm", two, try2(w.lcm)).doc("Returns the least common multiple."),
			)
		}
	}
}

// width is the arithmetic of one integer type. Its loops also run over the
// slots of NULLs, whose errors Invoke drops.
type width struct {
	id  types.ID
	max int64
}

func (w width) holds(n int64) bool { return n^n>>63 <= w.max }

func intOperands(c *Call) (out, a, b []int64) {
	out = c.Out.Ints
	return out, c.Args[0].Ints[:len(out)], c.Args[1].Ints[:len(out)]
}

func (w width) add(c *Call) {
	out, a, b := intOperands(c)
	for i := range out {
		sum := a[i] + b[i]
		if out[i] = sum; (a[i]^sum)&(b[i]^sum) < 0 || !w.holds(sum) {
			c.Fail(i, types.OutOfRange(w.id))
		}
	}
}

func (w width) subtract(c *Call) {
	out, a, b := intOperands(c)
	for i := range out {
		difference := a[i] - b[i]
		if out[i] = difference; (a[i]^b[i])&(a[i]^difference) < 0 || !w.holds(difference) {
			c.Fail(i, types.OutOfRange(w.id))
		}
	}
}

func (w width) multiply(c *Call) {
	out, a, b := intOperands(c)
	for i := range out {
		product, ok := types.MulInt(a[i], b[i])
		if out[i] = product; !ok || !w.holds(product) {
			c.Fail(i, types.OutOfRange(w.id))
		}
	}
}

func (w width) divide(c *Call) {
	out, a, b := intOperands(c)
	if by, ok := constantDivisor(c); ok {
		for i := range out {
			out[i] = by.quotient(a[i])
		}
		return
	}
	for i := range out {
		switch {
		case b[i] == 0:
			c.Fail(i, types.ErrDivisionByZero)
		case b[i] == -1 && a[i] == ^w.max:
			c.Fail(i, types.OutOfRange(w.id))
		default:
			out[i] = a[i] / b[i]
		}
	}
}

func remainders(c *Call) {
	out, a, b := intOperands(c)
	if by, ok := constantDivisor(c); ok {
		for i := range out {
			out[i] = a[i] - by.quotient(a[i])*int64(by.divisor)
		}
		return
	}
	for i := range out {
		if b[i] == 0 {
			c.Fail(i, types.ErrDivisionByZero)
		} else {
			out[i] = a[i] % b[i]
		}
	}
}

// reciprocal divides by a positive constant with a multiplication.
type reciprocal struct{ divisor, inverse uint64 }

func constantDivisor(c *Call) (reciprocal, bool) {
	if c.Rows == 0 || !c.Constant[1] || c.Args[1].Ints[0] <= 0 {
		return reciprocal{}, false
	}
	divisor := uint64(c.Args[1].Ints[0])
	return reciprocal{divisor, math.MaxUint64 / divisor}, true
}

func (r reciprocal) quotient(n int64) int64 {
	sign := n >> 63
	size := uint64(n ^ sign - sign)
	q, _ := bits.Mul64(size, r.inverse) // at most one too small
	if size-q*r.divisor >= r.divisor {
		q++
	}
	return int64(q) ^ sign - sign
}

func (w width) negate(n int64) (int64, error) {
	if n == ^w.max {
		return 0, types.OutOfRange(w.id)
	}
	return -n, nil
}

func (w width) abs(n int64) (int64, error) {
	if n < 0 {
		return w.negate(n)
	}
	return n, nil
}

// shiftCount reduces n as the processors that PostgreSQL runs on do.
func (w width) shiftCount(n int64) int64 {
	if w.id == types.Int8 {
		return n & 63
	}
	return n & 31
}

func (w width) wrap(n int64) int64 {
	spare := bits.LeadingZeros64(uint64(w.max)) - 1
	return n << spare >> spare
}

func euclid(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func (w width) gcd(a, b int64) (int64, error) { return w.abs(euclid(a, b)) }

func (w width) lcm(a, b int64) (int64, error) {
	if a == 0 || b == 0 {
		return 0, nil
	}
	product, ok := types.MulInt(a/euclid(a, b), b)
	if !ok || !w.holds(product) {
		return 0, types.OutOfRange(w.id)
	}
	return w.abs(product)
}
