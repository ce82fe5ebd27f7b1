package types

import (
	"encoding/binary"
	"math/big"
	"math/bits"
)

// wide is an unsigned 256-bit integer, low word first. It holds the product of
// two coefficients, so arithmetic can be exact before it rounds.
type wide [4]uint64

const (
	wideDigits = 77 // any number of this many digits is a wide
	wordDigits = 19 // or a uint64
)

// tens[n] is 10^n.
var tens = func() (t [wideDigits + 1]wide) {
	t[0] = wide{1}
	for n := 1; n < len(t); n++ {
		t[n] = t[n-1].mul(wide{10})
	}
	return t
}()

func (a wide) isWord() bool { return a[1]|a[2]|a[3] == 0 }

func (a wide) compare(b wide) int {
	for i := 3; i >= 0; i-- {
		if a[i] < b[i] {
			return -1
		} else if a[i] > b[i] {
			return 1
		}
	}
	return 0
}

// digits returns the number of decimal digits, which is 0 for 0.
func (a wide) digits() int32 {
	top := 3
	for top > 0 && a[top] == 0 {
		top--
	}
	n := leastDigits(64*top + bits.Len64(a[top]))
	for n <= wideDigits && a.compare(tens[n]) >= 0 {
		n++
	}
	return n
}

// leastDigits returns the digits of a number of n bits, or one less: 1233/4096
// is just under log10(2).
func leastDigits(n int) int32 { return int32(n) * 1233 >> 12 }

func (a wide) add(b wide) wide {
	var carry uint64
	for i := range a {
		a[i], carry = bits.Add64(a[i], b[i], carry)
	}
	return a
}

func (a wide) sub(b wide) wide {
	var borrow uint64
	for i := range a {
		a[i], borrow = bits.Sub64(a[i], b[i], borrow)
	}
	return a
}

// mul returns a * b, which the caller knows to fit.
func (a wide) mul(b wide) (product wide) {
	for j, y := range b {
		var carry uint64
		for i := 0; y != 0 && i+j < len(a); i++ {
			hi, lo := bits.Mul64(a[i], y)
			lo, c1 := bits.Add64(lo, carry, 0)
			lo, c2 := bits.Add64(lo, product[i+j], 0)
			product[i+j], carry = lo, hi+c1+c2
		}
	}
	return product
}

func (a wide) divWord(b uint64) (quotient wide, remainder uint64) {
	for i := 3; i >= 0; i-- {
		if remainder|a[i] != 0 {
			quotient[i], remainder = bits.Div64(remainder, a[i], b)
		}
	}
	return quotient, remainder
}

func (a wide) div(b wide) (quotient, remainder wide) {
	if b.isWord() {
		quotient, remainder[0] = a.divWord(b[0])
		return quotient, remainder
	}
	q, r := new(big.Int).QuoRem(a.big(), b.big(), new(big.Int))
	return wideOf(q), wideOf(r)
}

// divRounded returns a / b with a half rounded up.
func (a wide) divRounded(b wide) wide {
	quotient, remainder := a.div(b)
	if remainder.compare(b.sub(remainder)) >= 0 {
		return quotient.add(wide{1})
	}
	return quotient
}

// dropDigits returns a / 10^n, truncated.
func (a wide) dropDigits(n int32) wide {
	for ; n > 0 && a != (wide{}); n -= wordDigits {
		a, _ = a.divWord(tens[min(n, wordDigits)][0])
	}
	return a
}

// roundDigits returns a / 10^n with a half rounded up, for a positive n.
func (a wide) roundDigits(n int32) wide {
	return a.dropDigits(n - 1).add(wide{5}).dropDigits(1)
}

func (a wide) big() *big.Int {
	var b [32]byte
	for i, word := range a {
		binary.BigEndian.PutUint64(b[24-8*i:], word)
	}
	return new(big.Int).SetBytes(b[:])
}

// wideOf returns the magnitude of n, which must fit.
func wideOf(n *big.Int) (a wide) {
	var b [32]byte
	n.FillBytes(b[:])
	for i := range a {
		a[i] = binary.BigEndian.Uint64(b[24-8*i:])
	}
	return a
}
