package agg

import (
	"encoding/binary"
	"math/bits"

	"freshet/planner/plan"
	"freshet/sql/fn"
	"freshet/sql/vec"
)

// bitwise is bit_and, bit_or or bit_xor. It counts the rows that set each bit.
type bitwise struct {
	cells[bitCounts]
	isSet bitRule
}

// bitRule tells whether a bit is set, which it is not if no row sets it.
type bitRule func(ones, rows int64) bool

type bitCounts struct {
	rows int64
	used uint64 // the bits whose count may not be zero
	ones [64]int64
}

func (r bitRule) accumulator(plan.AggregateCall) Accumulator { return &bitwise{isSet: r} }

func (b *bitwise) Add(slots []uint32, args []*vec.Vector, weights []int64) {
	values, weights := args[0].Ints[:len(slots)], weights[:len(slots)]
	for i, slot := range slots {
		if weights[i] == 0 {
			continue
		}
		c := &b.of[slot]
		c.rows, c.used = c.rows+weights[i], c.used|uint64(values[i])
		for rest := uint64(values[i]); rest != 0; rest &= rest - 1 {
			c.ones[bits.TrailingZeros64(rest)&63] += weights[i]
		}
	}
}

func (b *bitwise) AppendState(dst []byte, slot uint32) []byte {
	c := &b.of[slot]
	dst = binary.AppendVarint(binary.AppendVarint(dst, c.rows), int64(c.used))
	for rest := c.used; rest != 0; rest &= rest - 1 {
		dst = binary.AppendVarint(dst, c.ones[bits.TrailingZeros64(rest)&63])
	}
	return dst
}

func (b *bitwise) Merge(slot uint32, src []byte) []byte {
	c := &b.of[slot]
	rows, src := takeVarint(src)
	used, src := takeVarint(src)
	c.rows, c.used = c.rows+rows, c.used|uint64(used)
	for rest := uint64(used); rest != 0; rest &= rest - 1 {
		var ones int64
		ones, src = takeVarint(src)
		c.ones[bits.TrailingZeros64(rest)&63] += ones
	}
	return src
}

func (b *bitwise) Size() int { return 8 * 66 * len(b.of) }

func (b *bitwise) Results(out *vec.Vector, slots []uint32, _ *[]fn.RowError) {
	out.Resize(len(slots))
	for i, slot := range slots {
		c := &b.of[slot]
		if out.Ints[i] = 0; c.rows == 0 {
			out.Nulls.Set(i)
		}
		for rest := c.used; rest != 0; rest &= rest - 1 {
			if bit := bits.TrailingZeros64(rest); b.isSet(c.ones[bit&63], c.rows) {
				out.Ints[i] |= 1 << bit
			}
		}
	}
}
