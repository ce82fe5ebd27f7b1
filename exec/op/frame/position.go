package frame

import (
	"freshet/planner/plan"
	"freshet/sql/fn"
	"freshet/sql/vec"
)

var numberings = map[string]func(*stretch, int) int64{
	"row_number": func(s *stretch, i int) int64 { return s.rowsBefore + int64(i) + 1 },
	"rank":       func(s *stretch, i int) int64 { return s.ranked(i) + 1 },
	"dense_rank": func(s *stretch, i int) int64 { return s.groupsBefore + int64(s.groupOf[i]) + 1 },
}

// ntile numbers buckets of a whole partition, the first of which get a row more.
func ntile(buckets int64) func(*stretch, int) int64 {
	return func(s *stretch, i int) int64 {
		row, size, larger := int64(i), int64(s.len())/buckets, int64(s.len())%buckets
		if row < larger*(size+1) {
			return row/(size+1) + 1
		}
		return (row-larger)/size + 1
	}
}

// numbering is an integer that follows from a row's position.
type numbering struct {
	memoryless
	*stretch
	number func(*stretch, int) int64
}

func (n numbering) results(out *vec.Vector, from, to int, _ *[]fn.RowError) {
	for i := from; i < to; i++ {
		out.Ints = append(out.Ints, n.number(n.stretch, i))
	}
}

// fraction is percent_rank or cume_dist, over a whole partition.
type fraction struct {
	memoryless
	*stretch
	cumulative bool
}

func (f fraction) results(out *vec.Vector, from, to int, _ *[]fn.RowError) {
	starts, whole := f.starts, max(f.len()-1, 1)
	if f.cumulative {
		starts, whole = starts[1:], f.len()
	}
	for _, g := range f.groupOf[from:to] {
		out.Floats = append(out.Floats, float64(starts[g])/float64(whole))
	}
}

// allNull is a call whose constant argument is NULL.
type allNull struct{ memoryless }

func (allNull) results(out *vec.Vector, from, to int, _ *[]fn.RowError) {
	for range to - from {
		out.AppendNull()
	}
}

// shift is lag or lead.
type shift struct {
	memoryless
	*stretch
	args []int // the value, and perhaps a default
	by   int
}

func (s shift) results(out *vec.Vector, from, to int, _ *[]fn.RowError) {
	for i := from; i < to; i++ {
		switch at := i + s.by; {
		case at >= 0 && at < s.len():
			out.AppendFrom(s.cols[s.args[0]], at)
		case len(s.args) > 1:
			out.AppendFrom(s.cols[s.args[1]], i)
		default:
			out.AppendNull()
		}
	}
}

// picker is the part of a function that returns the value of one row of a frame.
// If frames start with the partition, that row may precede the stretch.
type picker struct {
	*window
	column  int
	carried *vec.Vector // one value, which is NULL if there is no such row
}

func newPicker(w *window, call plan.WindowCall) picker {
	return picker{w, call.Args[0], vec.New(call.Result)}
}

func (p *picker) begin(carry []byte) []byte {
	if p.carried.Reset(); p.start.unbounded && len(carry) > 0 {
		return p.carried.DecodeValue(carry)
	}
	p.carried.AppendNull()
	return carry
}

// appendPick appends the value of a row, or the carried one for a negative row.
func (p *picker) appendPick(out *vec.Vector, row int) {
	if row < 0 {
		out.AppendFrom(p.carried, 0)
	} else {
		out.AppendFrom(p.cols[p.column], row)
	}
}

// carry is appendPick for a carry.
func (p *picker) carry(dst []byte, row int) []byte {
	switch {
	case !p.start.unbounded:
		return dst
	case row < 0:
		return p.carried.AppendValue(dst, 0)
	}
	return p.cols[p.column].AppendValue(dst, row)
}

type lastValue struct{ picker }

func (l *lastValue) appendCarry(dst []byte, i int) []byte { return l.carry(dst, i-1) }

func (l *lastValue) results(out *vec.Vector, from, to int, _ *[]fn.RowError) {
	for i := from; i < to; i++ {
		last := -1
		for _, s := range l.extent(i) {
			if s.len() > 0 {
				last = s.to - 1
			}
		}
		l.appendPick(out, last)
	}
}

// nthValue is nth_value or first_value.
type nthValue struct {
	picker
	n int64
}

// skipped returns how many of a frame's rows in the stretch precede the nth. It is
// negative if that one was carried.
func (v *nthValue) skipped() int {
	if v.start.unbounded {
		return int(v.n - 1 - v.rowsBefore)
	}
	return int(v.n - 1)
}

func (v *nthValue) appendCarry(dst []byte, i int) []byte {
	if row := v.skipped(); row < i {
		return v.carry(dst, row)
	}
	return v.carry(dst, -1)
}

func (v *nthValue) results(out *vec.Vector, from, to int, _ *[]fn.RowError) {
	for i := from; i < to; i++ {
		row, skip := -1, v.skipped()
		for _, s := range v.extent(i) {
			if skip >= 0 && skip < s.len() {
				row = s.from + skip
			}
			skip -= s.len()
		}
		v.appendPick(out, row)
	}
}
