package agg

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"freshet/sql/fn"
	"freshet/sql/vec"
	"freshet/state/keyset"
)

const (
	// 2^14 registers give a standard error of 1.04 / 2^7, or 0.81%.
	registerBits = 14
	registers    = 1 << registerBits

	// A mark is the first bits of a hash, then the length of the run of zeros that
	// follows them. Two of maxMarks values seldom share one.
	markBits = 26
	runBits  = 32 - markBits
	maxMarks = registers / 4

	maxRun = 64 - registerBits + 1
)

// countSketch is approx_count_distinct, a HyperLogLog. A small group is a set of
// marks, and counts them. Whether a group is small depends only on its values,
// so the result does not depend on the order of merging. It cannot retract.
type countSketch struct {
	cells[sketch]
	bytes int
	key   []byte
}

type sketch struct {
	marks []uint32 // in no order, and with repeats
	runs  []uint8  // for each register its longest run; nil while the group is small
}

func (s *sketch) size() int { return 4*cap(s.marks) + len(s.runs) }

func (c *countSketch) Reset() {
	clear(c.of)
	c.of, c.bytes = c.of[:0], 0
}

func (c *countSketch) Clear(slot uint32) {
	c.bytes -= c.of[slot].size()
	c.cells.Clear(slot)
}

func (c *countSketch) Size() int { return 48*len(c.of) + c.bytes }

func (c *countSketch) Add(slots []uint32, args []*vec.Vector, weights []int64) {
	for i, slot := range slots {
		if weights[i] != 0 {
			c.key = args[0].AppendKey(c.key[:0], i)
			hash := keyset.Hash(c.key)
			run := bits.LeadingZeros64(hash<<markBits|1<<(markBits-1)) + 1
			c.add(&c.of[slot], uint32(hash>>(64-markBits))<<runBits|uint32(run))
		}
	}
}

func (c *countSketch) add(s *sketch, mark uint32) {
	if s.runs == nil && len(s.marks) == cap(s.marks) {
		c.tidy(s)
	}
	if s.runs == nil {
		s.marks = append(s.marks, mark)
		return
	}
	s.record(mark)
}

func (s *sketch) record(mark uint32) {
	register, rest := mark>>(32-registerBits), mark>>runBits<<(runBits+registerBits)
	run := uint8(bits.LeadingZeros32(rest) + 1)
	if rest == 0 {
		run = markBits - registerBits + uint8(mark&(1<<runBits-1))
	}
	s.runs[register] = max(s.runs[register], run)
}

// tidy sorts the marks and drops repeats. It then makes room for as many again,
// or turns to registers.
func (c *countSketch) tidy(s *sketch) {
	slices.Sort(s.marks)
	if s.marks = slices.Compact(s.marks); len(s.marks) > maxMarks {
		c.spread(s)
		return
	}
	before := s.size()
	s.marks = slices.Grow(s.marks, max(len(s.marks), 4))
	c.bytes += s.size() - before
}

func (c *countSketch) spread(s *sketch) {
	c.bytes += registers - s.size()
	s.runs = make([]uint8, registers)
	for _, mark := range s.marks {
		s.record(mark)
	}
	s.marks = nil
}

// AppendState writes the number of marks and each of them, or -1 and the registers.
func (c *countSketch) AppendState(dst []byte, slot uint32) []byte {
	s := &c.of[slot]
	if len(s.marks) > 0 {
		c.tidy(s)
	}
	if s.runs != nil {
		return append(binary.AppendVarint(dst, -1), s.runs...)
	}
	dst = binary.AppendVarint(dst, int64(len(s.marks)))
	for _, mark := range s.marks {
		dst = binary.LittleEndian.AppendUint32(dst, mark)
	}
	return dst
}

func (c *countSketch) Merge(slot uint32, src []byte) []byte {
	s := &c.of[slot]
	n, src := takeVarint(src)
	if n >= 0 {
		for ; n > 0; n, src = n-1, src[4:] {
			c.add(s, binary.LittleEndian.Uint32(src))
		}
		return src
	}
	if s.runs == nil {
		c.spread(s)
	}
	runs := s.runs[:registers]
	for i, run := range src[:registers] {
		runs[i] = max(runs[i], run)
	}
	return src[registers:]
}

func (c *countSketch) Results(out *vec.Vector, slots []uint32, _ *[]fn.RowError) {
	for _, slot := range slots {
		s := &c.of[slot]
		if len(s.marks) > 0 {
			c.tidy(s)
		}
		count := int64(len(s.marks))
		if s.runs != nil {
			count = estimate(s.runs)
		}
		out.Ints = append(out.Ints, count)
	}
}

// estimate is Otmar Ertl's improved estimator, which needs no table of biases. It
// leaves out his correction for full registers, which 64-bit hashes never fill.
func estimate(runs []uint8) int64 {
	var counts [maxRun + 1]float64
	for _, run := range runs {
		counts[run]++
	}
	var sum float64
	for run := maxRun; run > 0; run-- {
		sum = (sum + counts[run]) / 2
	}
	// The conversions forbid fused operations, so all machines agree.
	x := counts[0] / registers
	empty := x
	for weight := 1.0; x > 0 && x < 1; weight *= 2 {
		x *= x
		empty += float64(x * weight)
	}
	return int64(math.Round(registers * registers / (2 * math.Ln2) / (sum + float64(registers*empty))))
}
