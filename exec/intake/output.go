package intake

import (
	"slices"
	"sync/atomic"

	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/vec"
)

// output is the projection of a view that does nothing else. Computed by the reader,
// a row is encoded once, and the journal and the view's log share those bytes. A row
// that fails is delivered as it is, for the view to fail on and account for.
type output struct {
	exprs  []*expr.Expr // over inputs
	inputs []int        // columns of the working row, which the filter's shared parts follow

	// widens is set once the output has been far larger than its input. The journal
	// is then better off with the input, and the view computes.
	widens atomic.Bool
}

func (l *layout) widens() bool { return l.output != nil && l.output.widens.Load() }

// widen takes over what another node has found.
func (l *layout) widen(found bool) {
	if found && l.output != nil {
		l.output.widens.Store(true)
	}
}

// planOutput follows the rest of the layout.
func (l *layout) planOutput(exprs []*expr.Expr) {
	// The filter computes these for every row, and fails where they do.
	var parts []*expr.Expr
	for _, filter := range l.filter {
		expr.Walk(filter, func(e *expr.Expr) bool {
			if len(e.Args) > 0 {
				parts = append(parts, e)
			}
			return e.Op == expr.OpCall
		})
	}
	shared := func(e *expr.Expr) *expr.Expr {
		if !slices.ContainsFunc(parts, func(part *expr.Expr) bool { return expr.Equal(part, e) }) {
			return e
		}
		l.filter = append(l.filter, e)
		return expr.Column(len(l.columns)+len(l.filter)-2, e.Type)
	}
	l.output = new(output)
	for _, e := range exprs {
		l.output.exprs = append(l.output.exprs, shared(expr.Remap(e, func(i int) int { return l.delivered[i] })))
	}
	l.output.inputs = expr.Columns(l.output.exprs...)
	for i, e := range l.output.exprs {
		l.output.exprs[i] = expr.Remap(e, func(place int) int { return slices.Index(l.output.inputs, place) })
	}
}

// computer is a sieve's part of an output.
type computer struct {
	program  *expr.Program
	inputs   vec.Batch  // shares vectors of the working row
	narrowed *vec.Batch // its kept rows
	pending  *vec.Batch // results that wait to fill a chunk
	good     []uint32
}

func (l *layout) newComputer() *computer {
	c := &computer{program: compile(l.output.exprs, &fn.Env{Zone: l.viewZone}), pending: new(vec.Batch)}
	for _, e := range l.output.exprs {
		c.pending.Cols = append(c.pending.Cols, vec.New(e.Type))
	}
	return c
}

// compute delivers the output of the rows in s.kept, and leaves there those that fail.
func (s *sieve) compute() {
	if len(s.kept) == 0 {
		return
	}
	c := s.computer
	in := &c.inputs
	in.Cols, in.Weights = s.working.Pick(in.Cols[:0], s.output.inputs), s.working.Weights
	if len(s.kept) < in.Len() {
		if c.narrowed == nil {
			c.narrowed = vec.NewBatch(in.Types())
		}
		c.narrowed.Reset()
		c.narrowed.Gather(in, s.kept)
		in = c.narrowed
	}
	results, failures := c.program.Run(in)
	out := &vec.Batch{Cols: results, Weights: in.Weights}
	if out.Size()/out.Len() > 2*s.picked.Size()/s.picked.Len()+widthAllowance {
		s.output.widens.Store(true)
		return
	}
	if c.pending.Full() || c.pending.Len()+out.Len() > vec.BatchRows || out.Len() >= vec.BatchRows/4 {
		s.flushComputed()
	}
	switch {
	case len(failures) > 0:
		failed := s.kept[:0]
		c.good = c.good[:0]
		for i, row := range s.kept {
			if len(failed) < len(failures) && failures[len(failed)].Row == i {
				failed = append(failed, row)
			} else {
				c.good = append(c.good, uint32(i))
			}
		}
		c.pending.Gather(out, c.good)
		s.kept = failed
		return
	case out.Len() >= vec.BatchRows/4:
		s.storeComputed(out)
	default:
		c.pending.AppendRange(out, 0, out.Len())
	}
	s.kept = s.kept[:0]
}

// widthAllowance is the bytes that any row may gain: a few numbers, which pack well.
const widthAllowance = 64

func (s *sieve) flushComputed() {
	if pending := s.computer.pending; pending.Len() > 0 {
		s.storeComputed(pending)
		pending.Reset()
	}
}

func (s *sieve) storeComputed(b *vec.Batch) {
	s.slice.Chunks = slices.Insert(s.slice.Chunks, s.slice.Computed, vec.AppendChunk(nil, b))
	s.slice.Computed++
}
