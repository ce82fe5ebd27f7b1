package expr

import (
	"cmp"
	"slices"
	"time"

	"freshet/sql/fn"
	"freshet/sql/vec"
)

// Program evaluates a list of expressions, sharing their common parts. It
// belongs to one goroutine.
//
// Each distinct subexpression is a node in a scope, which is a set of rows. What
// is the same for all rows lives in a scope of one row. A costly argument of
// CASE, COALESCE, AND or OR gets a scope of just the rows that need it. Errors
// travel with values, so a guard drops those of the rows that it does not take.
type Program struct {
	in        *vec.Batch
	once, all *scope
	outputs   []*node

	results []*vec.Vector
	errors  []fn.RowError
}

// node holds a subexpression's results for the rows of its scope.
type node struct {
	scope  *scope
	values *vec.Vector
	errors []fn.RowError // one for each failed row, in order; its value is NULL
}

// scope is a set of rows, numbered from 0, and the steps that compute its nodes.
type scope struct {
	parent *scope
	size   int
	rows   []uint32 // the parent's numbers of the rows
	steps  []func()
	nodes  map[*term]*node
}

func newScope(parent *scope) *scope { return &scope{parent: parent, nodes: map[*term]*node{}} }

func (s *scope) run(size int) {
	s.size = size
	for _, step := range s.steps {
		step()
	}
}

// add returns a node that step computes at each run of s.
func (s *scope) add(values *vec.Vector, step func(n *node)) *node {
	n := &node{scope: s, values: values}
	s.steps = append(s.steps, func() {
		n.errors = n.errors[:0]
		step(n)
	})
	return n
}

// Compile prepares exprs. The program reads env at each Run.
func Compile(exprs []*Expr, env *fn.Env) (*Program, error) {
	if env == nil {
		env = &fn.Env{Zone: time.UTC}
	}
	p := &Program{once: newScope(nil), all: newScope(nil), results: make([]*vec.Vector, len(exprs))}
	c := compiler{Program: p, env: env, byExpr: map[*Expr]*term{}, byShape: map[shape]*term{}}
	for _, e := range exprs {
		t, err := c.intern(e)
		if err != nil {
			return nil, err
		}
		p.outputs = append(p.outputs, c.perRow(t, p.all))
	}
	return p, nil
}

// Run returns one vector for each expression, and the first error of each row
// that failed, in row order. The results are valid until the next Run, must not
// be changed, and may be columns of in itself. A result is NULL where it failed.
func (p *Program) Run(in *vec.Batch) ([]*vec.Vector, []fn.RowError) {
	p.in = in
	p.once.run(1)
	p.all.run(in.Len())
	p.errors = p.errors[:0]
	for i, n := range p.outputs {
		p.results[i] = n.values
		p.errors = append(p.errors, n.errors...)
	}
	if len(p.errors) == 0 {
		return p.results, nil
	}
	return p.results, firstErrors(p.errors)
}

// firstErrors sorts errors by row, and keeps the first of each.
func firstErrors(errors []fn.RowError) []fn.RowError {
	slices.SortStableFunc(errors, func(a, b fn.RowError) int { return cmp.Compare(a.Row, b.Row) })
	return slices.CompactFunc(errors, func(a, b fn.RowError) bool { return a.Row == b.Row })
}

// settle restores the invariant of n.errors after a step has appended to it.
func (n *node) settle() {
	if len(n.errors) == 0 {
		return
	}
	n.errors = firstErrors(n.errors)
	for _, e := range n.errors {
		n.values.Nulls.Set(e.Row)
	}
}

func (n *node) fail(row int, err error) { n.errors = append(n.errors, fn.RowError{Row: row, Err: err}) }

// inherit takes over the errors of an argument of the same scope or of one row.
func (n *node) inherit(arg *node) {
	if arg.scope == n.scope || len(arg.errors) == 0 {
		n.errors = append(n.errors, arg.errors...)
		return
	}
	for row := range n.scope.size {
		n.fail(row, arg.errors[0].Err)
	}
}

// appendFrom appends row i of src as the given row, unless n has no room left.
func (n *node) appendFrom(row int, src *vec.Vector, i int) {
	if len(n.values.Data)+len(src.Data) > vec.MaxVectorBytes && len(n.values.Data)+len(src.Bytes(i)) > vec.MaxVectorBytes {
		n.values.AppendNull()
		n.fail(row, fn.ErrTooLarge)
		return
	}
	n.values.AppendFrom(src, i)
}
