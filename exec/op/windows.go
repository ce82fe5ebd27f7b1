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
		if !w.grid.fits(t) {
			if err := w.RowError(in, i, errWindowRange); err != nil {
				return err
			}
			continue
		}
		for start, n := w.grid.around(t); n > 0; start, n = start+w.grid.slide, n-1 {
			starts.Ints, ends.Ints = append(starts.Ints, start), append(ends.Ints, start+w.grid.size)
			if err := w.copies.add(i); err != nil {
				return err
			}
		}
	}
	return w.copies.flush()
}
