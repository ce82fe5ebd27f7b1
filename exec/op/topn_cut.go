package op

import (
	"bytes"
	"encoding/binary"

	"freshet/exec/op/sorted"
	"freshet/planner/plan"
)

// cut marks the end of the rows of a partition that lie within a bound. It moves
// by steps, which are rows with all their copies for row_number, and groups of
// peers otherwise. It counts units, which are groups for dense_rank, and copies
// otherwise. Between epochs it holds the fewest steps that reach n units, or all.
type cut struct {
	topBound
	placed     bool   // or else it holds nothing
	step       []byte // the name or peer key of the last step, which may be gone
	size, last int64  // the units of all steps, and of the last

	// What enters or leaves is added to delta, times sign.
	delta *sorted.List
	sign  int64
}

func (c *cut) encode(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(c.size))
	if c.size == 0 {
		return dst
	}
	return appendSized(binary.AppendUvarint(dst, uint64(c.last)), c.step)
}

// decode takes a cut from the start of src, which is empty for a new partition.
func (c *cut) decode(src []byte) (rest []byte) {
	c.last = 0
	c.size, src = takeCount(src)
	if c.placed = c.size > 0; c.placed {
		var step []byte
		c.last, src = takeCount(src)
		step, src = takeSized(src)
		c.step = append(c.step[:0], step...)
	}
	return src
}

func takeCount(src []byte) (count int64, rest []byte) {
	n, size := binary.Uvarint(src)
	return int64(n), src[size:]
}

func appendSized(dst, b []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))), b...)
}

func takeSized(src []byte) (b, rest []byte) {
	size, src := takeCount(src)
	return src[:size], src[size:]
}

func (c *cut) stepOf(name []byte) []byte {
	if c.ranking == plan.RowNumber {
		return name
	}
	return sorted.PeerKey(name)
}

func (c *cut) holds(name []byte) bool { return c.placed && bytes.Compare(c.stepOf(name), c.step) <= 0 }

func (c *cut) endsWith(name []byte) bool { return c.placed && bytes.Equal(c.stepOf(name), c.step) }

// excess returns how many copies of the last row lie beyond the bound.
func (c *cut) excess() int64 {
	if c.ranking != plan.RowNumber {
		return 0
	}
	return max(c.size-c.n, 0)
}

func (c *cut) pass(name []byte, weight int64) {
	if weight != 0 {
		c.delta.Add(name, c.sign*weight)
	}
}

// open starts a revision. Until it is settled, the cut holds whole steps.
func (c *cut) open(delta *sorted.List, sign int64) {
	c.delta, c.sign = delta, sign
	c.pass(c.step, c.excess())
}

// note takes in a change to the stored rows, which is worth some units.
func (c *cut) note(change sorted.Row, units int64) {
	if c.holds(change.Name) {
		c.pass(change.Name, change.Weight)
		if c.size += units; c.endsWith(change.Name) {
			c.last += units
		}
	}
}

// settle ends a revision, by moving a cut to where it belongs.
func (t *topN) settle(c *cut) (err error) {
	if c.size < c.n {
		err = t.advance(c)
	}
	for err == nil && c.placed && c.size-c.last >= c.n {
		err = t.retreat(c)
	}
	c.pass(c.step, -c.excess())
	return err
}

func (t *topN) advance(c *cut) error {
	return t.ascendPast(c, func(name []byte, count int64) bool {
		if !c.endsWith(name) {
			if c.size >= c.n {
				return false
			}
			c.placed, c.step, c.last = true, append(c.step[:0], c.stepOf(name)...), 0
		}
		c.pass(name, count)
		if c.ranking == plan.DenseRank {
			count = 1 - c.last
		}
		c.size += count
		c.last += count
		return true
	})
}

// retreat gives up the last step, and measures the one before it.
func (t *topN) retreat(c *cut) error {
	c.size -= c.last
	c.last = 0
	t.name = sorted.After(t.name, c.step)
	return t.rows.Descend(t.key, t.name, func(name, value []byte) bool {
		t.touched++
		switch same := c.endsWith(name); {
		case c.last == 0 && same:
			c.pass(name, -storedCount(value))
			return true
		case c.last == 0:
			c.step = append(c.step[:0], c.stepOf(name)...)
		case !same:
			return false
		}
		if c.ranking == plan.DenseRank {
			c.last = 1
		} else {
			c.last += storedCount(value)
		}
		return c.ranking == plan.Rank
	})
}

// ascendPast visits the stored rows that a cut does not hold.
func (t *topN) ascendPast(c *cut, visit func(name []byte, count int64) bool) error {
	if t.name = t.name[:0]; c.placed {
		if t.name = sorted.After(t.name, c.step); t.name == nil {
			return nil
		}
	}
	return t.rows.Ascend(t.key, t.name, func(name, value []byte) bool {
		t.touched++
		return visit(name, storedCount(value))
	})
}
