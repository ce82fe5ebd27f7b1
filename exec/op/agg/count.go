package agg

import (
	"encoding/binary"

	"freshet/sql/fn"
	"freshet/sql/vec"
)

// count is the sum of the weights.
type count struct{ cells[int64] }

func (c *count) Add(slots []uint32, _ []*vec.Vector, weights []int64) {
	counts, weights := c.of, weights[:len(slots)]
	for i, slot := range slots {
		counts[slot] += weights[i]
	}
}

func (c *count) AppendState(dst []byte, slot uint32) []byte {
	return binary.AppendVarint(dst, c.of[slot])
}

func (c *count) Merge(slot uint32, src []byte) []byte {
	n, rest := takeVarint(src)
	c.of[slot] += n
	return rest
}

func (c *count) Size() int { return 8 * len(c.of) }

func (c *count) Results(out *vec.Vector, slots []uint32, _ *[]fn.RowError) {
	out.Resize(len(slots))
	for i, slot := range slots {
		out.Ints[i] = c.of[slot]
	}
}

// vote is bool_and or bool_or. It counts the false and the true rows, and one
// row with the decisive value settles the result.
type vote struct {
	cells[[2]int64]
	decisive int64
}

func (v *vote) Add(slots []uint32, args []*vec.Vector, weights []int64) {
	values, weights := args[0].Ints[:len(slots)], weights[:len(slots)]
	for i, slot := range slots {
		v.of[slot][values[i]&1] += weights[i]
	}
}

func (v *vote) AppendState(dst []byte, slot uint32) []byte {
	return binary.AppendVarint(binary.AppendVarint(dst, v.of[slot][0]), v.of[slot][1])
}

func (v *vote) Merge(slot uint32, src []byte) []byte {
	no, src := takeVarint(src)
	yes, src := takeVarint(src)
	v.of[slot][0] += no
	v.of[slot][1] += yes
	return src
}

func (v *vote) Size() int { return 16 * len(v.of) }

func (v *vote) Results(out *vec.Vector, slots []uint32, _ *[]fn.RowError) {
	for _, slot := range slots {
		switch counts := v.of[slot]; {
		case counts[v.decisive] > 0:
			out.Ints = append(out.Ints, v.decisive)
		case counts[1-v.decisive] > 0:
			out.Ints = append(out.Ints, 1-v.decisive)
		default:
			out.AppendNull()
		}
	}
}
