package op

import "freshet/sql/vec"

// windows repeats each row for every window that holds it.
type windows struct {
	Config
	stateless
	grid   grid
	copies *copier
}

func newWindows(c Config) Operator {
	return &windows{Config: c, grid: newGrid(&c.Node.Windows.Window), copies: newCopier(c, 2)}
}

func (w *windows) Push(_ int, in *vec.Batch, out Emitter) error {
	times, starts, ends := in.Cols[w.Node.Windows.TimeColumn], w.copies.added[0], w.copies.added[1]
	w.copies.begin(in, out)
	for i, t := range times.Ints {
		if times.IsNull(i) {
			continue
		}
		if !w.Node.Windows.Fits(t) {
			if err := w.RowError(in, i, errWindowRange); err != nil {
				return err
			}
			continue
		}
		for window, ok := w.grid.firstOpen(t, t); ok; window, ok = w.grid.firstOpen(t, window.end) {
			starts.Ints, ends.Ints = append(starts.Ints, window.start), append(ends.Ints, window.end)
			if err := w.copies.add(i); err != nil {
				return err
			}
		}
	}
	return w.copies.flush()
}
