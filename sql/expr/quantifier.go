package expr

import (
	"freshet/sql/types"
	"freshet/sql/vec"
)

// quantifier computes ANY and ALL.
type quantifier struct {
	left, array *node
	decisive    int64 // the comparison's result that ends the search: 1 for ANY
	elems       *vec.Vector
	watcher     // of a uniform array

	// The general way compares pairs of a left value and an element.
	compare *callSite
	owners  []int // the row of each pair

	// = ANY and <> ALL over a uniform array look the left value up.
	ints map[int64]struct{}
	keys map[string]struct{}
	key  []byte
}

func (c *compiler) quantifier(t *term, s *scope) *node {
	left, elem := t.args[0].Type, t.args[1].Type.Elem()
	q := &quantifier{left: c.perRow(t.args[0], s), array: c.node(t.args[1], s), elems: vec.New(elem)}
	membership := "<>"
	if t.Op == OpAny {
		q.decisive, membership = 1, "="
	}
	search := q.lookUp
	if !t.args[1].uniform || t.function.Name != membership {
		q.compare, search = newCallSite(t.function, t.Type, 2, c.env), q.comparePairs
		q.compare.Args[0], q.compare.Args[1] = vec.New(left), vec.New(elem)
	}
	return s.add(vec.New(t.Type), func(n *node) {
		n.values.Resize(s.size)
		n.inherit(q.left)
		n.inherit(q.array)
		search(n)
		n.settle()
	})
}

func (q *quantifier) load(row int) {
	if q.elems.Reset(); !q.array.values.IsNull(row) {
		q.elems.AppendElements(q.array.values.Bytes(row))
	}
}

func (q *quantifier) lookUp(n *node) {
	if q.changed(q.array.values) {
		q.buildSet()
	}
	left, out, isInt := q.left.values, n.values.Ints, q.elems.Type.Kind() == types.KindInt
	undecidable := q.array.values.IsNull(0) || q.elems.Nulls.Any()
	empty := !undecidable && q.elems.Len() == 0
	for row := range out {
		found := false
		switch {
		case empty:
		case left.IsNull(row):
			n.values.Nulls.Set(row)
		case isInt:
			_, found = q.ints[left.Ints[row]]
		default:
			q.key = left.AppendKey(q.key[:0], row)
			_, found = q.keys[string(q.key)]
		}
		if out[row] = q.decisive ^ 1; found {
			out[row] = q.decisive
		} else if undecidable {
			n.values.Nulls.Set(row)
		}
	}
}

func (q *quantifier) buildSet() {
	q.load(0)
	q.ints, q.keys = map[int64]struct{}{}, map[string]struct{}{}
	for i := range q.elems.Len() {
		switch {
		case q.elems.IsNull(i):
		case q.elems.Type.Kind() == types.KindInt:
			q.ints[q.elems.Ints[i]] = struct{}{}
		default:
			q.keys[string(q.elems.AppendKey(nil, i))] = struct{}{}
		}
	}
}

// pollPairs is how many pairs may be compared between two polls.
const pollPairs = 1 << 16

func (q *quantifier) comparePairs(n *node) {
	lefts, rights := q.compare.Args[0], q.compare.Args[1]
	var stop error
	unpolled := 0
	for row := range n.values.Ints {
		n.values.Ints[row] = q.decisive ^ 1
		if env := q.compare.Env; unpolled > pollPairs && env != nil && env.Poll != nil {
			stop, unpolled = env.Poll(0), 0
		}
		if stop != nil {
			n.fail(row, stop)
			continue
		}
		place := 0
		if q.array.scope == n.scope {
			place = row
		}
		if place == row {
			q.load(place)
		}
		if q.array.values.IsNull(place) {
			n.values.Nulls.Set(row)
		}
		unpolled += q.elems.Len()
		for i := range q.elems.Len() {
			lefts.AppendFrom(q.left.values, row)
			rights.AppendFrom(q.elems, i)
			if q.owners = append(q.owners, row); len(q.owners) >= vec.BatchRows || len(lefts.Data)+len(rights.Data) >= vec.BatchBytes {
				q.flush(n)
			}
		}
	}
	q.flush(n)
	clearDecided(n.values, q.decisive)
}

// flush compares the waiting pairs. As in PostgreSQL, a row's search ends at the
// element that decides it, so a later one cannot make it fail.
func (q *quantifier) flush(n *node) {
	c, out := q.compare, n.values
	if c.Rows = len(q.owners); c.Rows == 0 {
		return
	}
	c.Invoke(c.kernel, c.strict)
	errors := firstErrors(c.Errors)
	for i, row := range q.owners {
		if len(errors) > 0 && errors[0].Row == i {
			if out.Ints[row] != q.decisive {
				n.fail(row, errors[0].Err)
			}
			errors = errors[1:]
		}
		if c.Out.IsNull(i) {
			out.Nulls.Set(row)
		} else if c.Out.Ints[i] == q.decisive {
			out.Ints[row] = q.decisive
		}
	}
	q.owners = q.owners[:0]
	c.Args[0].Reset()
	c.Args[1].Reset()
}
