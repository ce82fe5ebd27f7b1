package agg

import (
	"encoding/binary"
	"math/big"
	"math/bits"
)

// int192 is a two's complement integer, least significant word first. It holds
// the sum of fewer than 2^63 values of 128 bits. Arithmetic wraps, so the order
// of additions does not matter.
type int192 [3]uint64

func widen(lo uint64, hi int64) int192 { return int192{lo, uint64(hi), uint64(hi >> 63)} }

func (a *int192) negative() bool { return int64(a[2]) < 0 }

func (a *int192) add(b int192) {
	var carry uint64
	a[0], carry = bits.Add64(a[0], b[0], 0)
	a[1], carry = bits.Add64(a[1], b[1], carry)
	a[2], _ = bits.Add64(a[2], b[2], carry)
}

func (a *int192) negate() {
	var borrow uint64
	a[0], borrow = bits.Sub64(0, a[0], 0)
	a[1], borrow = bits.Sub64(0, a[1], borrow)
	a[2], _ = bits.Sub64(0, a[2], borrow)
}

func (a *int192) multiply(n int64) {
	if n < 0 {
		a.negate()
		n = -n
	}
	carry0, word0 := bits.Mul64(a[0], uint64(n))
	carry1, word1 := bits.Mul64(a[1], uint64(n))
	*a = int192{word0, word1, a[2] * uint64(n)}
	a.add(int192{0, carry0, carry1})
}

// int64 returns a, and whether it fits.
func (a *int192) int64() (int64, bool) {
	return int64(a[0]), *a == widen(a[0], int64(a[0])>>63)
}

// big sets z to a and returns it.
func (a int192) big(z *big.Int) *big.Int {
	negative := a.negative()
	if negative {
		a.negate()
	}
	var magnitude [24]byte
	for i, word := range a {
		binary.BigEndian.PutUint64(magnitude[16-8*i:], word)
	}
	if z.SetBytes(magnitude[:]); negative {
		z.Neg(z)
	}
	return z
}

// append writes each word as its distance from the sign of the one below.
func (a *int192) append(dst []byte) []byte {
	var sign int64
	for _, word := range a {
		dst = binary.AppendVarint(dst, int64(word)-sign)
		sign = int64(word) >> 63
	}
	return dst
}

func takeInt192(src []byte) (a int192, rest []byte) {
	var word, sign int64
	for i := range a {
		word, src = takeVarint(src)
		a[i] = uint64(word + sign)
		sign = int64(a[i]) >> 63
	}
	return a, src
}
