package op

import (
	"math"

	"freshet/planner/plan"
	"freshet/sql"
)

var errWindowRange = sql.Errorf(sql.DatetimeFieldOverflow, sql.NoPos, "timestamp out of range for a window").
	WithHint("Filter out infinite times before the window.")

// grid is the arithmetic of fixed windows, in microseconds.
type grid struct{ size, slide, offset, pane int64 }

func newGrid(w *plan.Window) grid {
	return grid{size: w.SizeMicros, slide: w.SlideMicros, offset: floorMod(w.OffsetMicros, w.SlideMicros), pane: w.PaneMicros()}
}

// fits reports whether both ends of every window around t are finite times. The
// other methods need that, of t or of some time in its pane.
func (g grid) fits(t int64) bool { return t > math.MinInt64+g.size && t < math.MaxInt64-g.size }

// phase returns how long before t the last window started. If that is not less
// than the size, t lies in a gap.
func (g grid) phase(t int64) int64 {
	return floorMod(floorMod(t, g.slide)-g.offset, g.slide)
}

// around returns the start of the first window that holds t, and their number.
func (g grid) around(t int64) (first, count int64) {
	phase := g.phase(t)
	if phase >= g.size {
		return 0, 0
	}
	earlier := (g.size - 1 - phase) / g.slide
	return t - phase - earlier*g.slide, earlier + 1
}

// firstOpen returns the start of the first window that holds t and ends after
// the watermark, if there is one.
func (g grid) firstOpen(t, watermark int64) (start int64, ok bool) {
	first, count := g.around(t)
	switch {
	case count == 0 || first+(count-1)*g.slide+g.size <= watermark:
		return 0, false
	case first+g.size > watermark:
		return first, true
	}
	return first + ((watermark-(first+g.size))/g.slide+1)*g.slide, true
}

// following returns the start of the next window, or the end of time.
func (g grid) following(start int64) int64 {
	if start > math.MaxInt64-g.slide {
		return math.MaxInt64
	}
	return start + g.slide
}

func floorMod(a, b int64) int64 {
	r := a % b
	if r < 0 {
		r += b
	}
	return r
}
