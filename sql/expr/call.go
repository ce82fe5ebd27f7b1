package expr

import (
	"bytes"
	"slices"

	"freshet/sql/fn"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// maxRepeatedBytes bounds the copies of one constant that a kernel sees at once.
const maxRepeatedBytes = 4 << 20

// callSite runs one kernel.
type callSite struct {
	fn.Call
	kernel fn.Kernel
	strict bool
	args   []*node
	copies []repeater // of the constant arguments

	gathered int // the most bytes of a result that was computed in pieces
}

func newCallSite(f *fn.Function, result types.Type, arity int, env *fn.Env) *callSite {
	call := fn.Call{Env: env, Args: make([]*vec.Vector, arity), Constant: make([]bool, arity), Out: vec.New(result)}
	return &callSite{Call: call, kernel: f.New(), strict: !f.SeesNulls}
}

func (c *compiler) call(t *term, s *scope) *node {
	if t.function.Relabels {
		source := c.node(t.args[0], s)
		return s.add(new(vec.Vector), func(n *node) {
			*n.values = *source.values
			n.values.Type = t.Type
			n.inherit(source)
		})
	}
	site := newCallSite(t.function, t.Type, len(t.args), c.env)
	site.copies = make([]repeater, len(t.args))
	for i, a := range t.args {
		site.args, site.Constant[i] = append(site.args, c.node(a, s)), a.uniform
	}
	return s.add(nil, site.run)
}

func (c *callSite) run(n *node) {
	size := n.scope.size
	piece := size
	for i, a := range c.args {
		n.inherit(a)
		if width := len(a.values.Data); c.Constant[i] && width*piece > maxRepeatedBytes {
			piece = max(1, maxRepeatedBytes/width)
		}
	}
	if piece == size {
		c.invoke(n, 0, size)
		n.values = c.Out
	} else {
		n.values = vec.New(c.Out.Type)
		var stop error
		for from := 0; from < size && stop == nil; from += piece {
			c.invoke(n, from, min(from+piece, size))
			for i := range c.Rows {
				n.appendFrom(from+i, c.Out, i)
			}
			if more := max(0, len(n.values.Data)-c.gathered); c.Env.Poll != nil {
				stop, c.gathered = c.Env.Poll(2*more), c.gathered+more
			}
		}
		for row := n.values.Len(); row < size; row++ {
			n.values.AppendNull()
			n.fail(row, stop)
		}
	}
	n.settle()
}

// invoke computes the rows [from, to) of n into c.Out.
func (c *callSite) invoke(n *node, from, to int) {
	if c.Rows = to - from; c.Rows == 0 {
		c.Out.Reset()
		return
	}
	for i, a := range c.args {
		switch {
		case a.scope != n.scope:
			c.Args[i] = c.copies[i].repeat(a.values, c.Rows)
		case c.Rows == n.scope.size:
			c.Args[i] = a.values
		default:
			c.Args[i] = vec.New(a.values.Type)
			c.Args[i].AppendRange(a.values, from, to)
		}
	}
	c.Invoke(c.kernel, c.strict)
	for _, e := range c.Errors {
		n.fail(from+e.Row, e.Err)
	}
}

// watcher notices when the value of a vector of one row changes.
type watcher struct{ last, next []byte }

func (w *watcher) changed(v *vec.Vector) bool {
	w.next, w.last = w.last, v.AppendValue(w.next[:0], 0)
	return !bytes.Equal(w.last, w.next)
}

// repeater keeps copies of one value from batch to batch.
type repeater struct {
	watcher
	copies, view vec.Vector
}

// repeat returns n copies of the one row of v.
func (r *repeater) repeat(v *vec.Vector, n int) *vec.Vector {
	if n == 1 {
		return v
	}
	if r.changed(v) {
		r.copies.Type = v.Type
		r.copies.Reset()
	}
	for range n - r.copies.Len() {
		r.copies.AppendFrom(v, 0)
	}
	nulls := append(r.view.Nulls[:0], r.copies.Nulls...) // Truncate clears bits in place
	r.view = r.copies
	r.view.Nulls = nulls
	r.view.Truncate(n)
	r.view.Data = slices.Clip(r.view.Data)
	return &r.view
}
