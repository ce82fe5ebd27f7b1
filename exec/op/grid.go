package op

import (
	"math"

	"freshet/planner/plan"
	"freshet/sql"
)

var errWindowRange = sql.Errorf(sql.DatetimeFieldOverflow, sql.NoPos, "timestamp out of range for a window").
	WithHint("Filter out infinite times before the window.")

// period is the times [start, end): a window or a pane.
type period struct{ start, end int64 }

// grid is the arithmetic of TUMBLE, HOP and CUMULATE, in microseconds. Windows
// are ordered by their ends, which differ; their starts never go back. Its methods
// need a time that plan.Window.Fits, or one in the same pane.
type grid struct {
	size, slide, offset, pane int64
	cumulates                 bool          // a window ends with each pane
	calendar                  *plan.Periods // if set, it replaces the lengths
}

func newGrid(w *plan.Window) grid {
	if w.Calendar != nil {
		return grid{calendar: w.Periods(), size: w.SizeMicros, cumulates: w.StepMicros != 0}
	}
	return grid{size: w.SizeMicros, slide: w.SlideMicros, offset: floorMod(w.OffsetMicros, w.SlideMicros), pane: w.PaneMicros(), cumulates: w.StepMicros != 0}
}

// phase returns how long before t the last window started. If that is not less
// than the size, t lies in a gap.
func (g *grid) phase(t int64) int64 {
	return floorMod(floorMod(t, g.slide)-g.offset, g.slide)
}

// paneOf returns the pane of t, unless t lies in no window.
func (g *grid) paneOf(t int64) (pane period, ok bool) {
	if g.calendar != nil {
		pane.start, pane.end = g.calendar.StepAround(t)
		return pane, true
	}
	phase := g.phase(t)
	start := t - phase%g.pane
	return period{start, start + g.pane}, phase < g.size
}

// firstOpen returns the first window that holds t and ends after the watermark,
// if there is one.
func (g *grid) firstOpen(t, watermark int64) (w period, ok bool) {
	if g.calendar != nil {
		if w.start, w.end = g.calendar.Around(t); w.end <= watermark {
			return w, false
		}
		_, w.end = g.calendar.StepAround(max(t, watermark))
		return w, true
	}
	phase := g.phase(t)
	last, after := t-phase, max(t, watermark)
	switch {
	case phase >= g.size || last+g.size <= after:
		return w, false
	case g.cumulates:
		return period{last, last + ((after-last)/g.pane+1)*g.pane}, true
	}
	start := last - (last+g.size-1-after)/g.slide*g.slide
	return period{start, start + g.size}, true
}

// following returns the start of the window after w, or the end of time.
func (g *grid) following(w period) int64 {
	switch {
	case g.cumulates && w.end < g.lastEnd(w.start):
		return w.start
	case g.calendar != nil:
		return w.end
	case w.start > math.MaxInt64-g.slide:
		return math.MaxInt64
	}
	return w.start + g.slide
}

// lastEnd returns the time up to which the windows that end after the start of a
// pane hold it. Windows must overlap.
func (g *grid) lastEnd(pane int64) int64 {
	switch {
	case g.calendar != nil:
		_, end := g.calendar.Around(pane)
		return end
	case g.cumulates:
		return pane - g.phase(pane) + g.size
	}
	return pane + g.size
}

// unshared returns the start of the part of w that no earlier window holds. Windows
// must overlap.
func (g *grid) unshared(w period) int64 {
	if !g.cumulates {
		return w.end - g.slide
	}
	pane, _ := g.paneOf(w.end - 1)
	return pane.start
}

// endingAt returns the window that has a given end.
func (g *grid) endingAt(end int64) period {
	w, _ := g.firstOpen(end-1, end-1)
	return w
}

func floorMod(a, b int64) int64 {
	r := a % b
	if r < 0 {
		r += b
	}
	return r
}
