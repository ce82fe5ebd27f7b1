package frame

import "bytes"

type exclusion uint8

const (
	excludeNothing exclusion = iota
	excludeRow
	excludeGroup
	excludeTies
)

var exclusions = map[string]exclusion{"": excludeNothing, "current row": excludeRow, "group": excludeGroup, "ties": excludeTies}

// window finds the frames of one call within a stretch.
type window struct {
	*stretch
	rows       bool // it counts rows, not groups of peers
	start, end edge
	exclude    exclusion
}

// edge is one end of a frame.
type edge struct {
	unbounded bool
	by        int // rows or groups from the current one; with a distance, only a sign
	past      int // 1 for the end, which lies after the row or group that it names

	distance *distance
	group    int // where the distance last led, which is near where it leads next
}

// span is the rows [from, to).
type span struct{ from, to int }

func (s span) len() int { return s.to - s.from }

// extent is the rows of a frame, in order: those before the excluded ones, the
// current row if it alone stays among them, and those after.
type extent [3]span

func (w *window) extent(i int) extent {
	from := w.locate(&w.start, i)
	to := max(from, w.locate(&w.end, i))
	if w.exclude == excludeNothing {
		return extent{{from, to}}
	}
	clip := func(row int) int { return max(from, min(row, to)) }
	self := span{clip(i), clip(i + 1)}
	hole := self
	if g := w.groupOf[i]; w.exclude != excludeRow {
		hole = span{clip(w.starts[g]), clip(w.starts[g+1])}
	}
	if w.exclude != excludeTies {
		self = span{}
	}
	return extent{{from, hole.from}, self, {hole.to, to}}
}

// locate returns the position of an edge of row i's frame.
func (w *window) locate(e *edge, i int) int {
	groups := len(w.peerKeys)
	switch {
	case e.unbounded:
		return e.past * w.len()
	case w.rows:
		return max(0, min(i+e.by+e.past, w.len()))
	case e.distance == nil:
		return w.starts[max(0, min(w.groupOf[i]+e.by+e.past, groups))]
	}
	// Adding months does not keep the order of timestamps, so an edge can move back.
	limit, g := e.distance.limit(w.cols, i, e.by > 0, e.past > 0), min(e.group, groups)
	for g > 0 && bytes.Compare(w.peerKeys[g-1], limit) >= e.past {
		g--
	}
	for g < groups && bytes.Compare(w.peerKeys[g], limit) < e.past {
		g++
	}
	e.group = g
	return w.starts[g]
}
