package rewrite

import (
	"slices"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql/expr"
)

// orderJoins rebuilds each tree of inner joins, one input at a time. There are
// no statistics, and a view outlives any that there could be, so keys and
// filters decide; where they do not, the order of the text does.
func orderJoins(root logical.Node) logical.Node {
	ordered := map[logical.Node]bool{}
	return logical.Descend(root, func(n logical.Node) logical.Node {
		if !reorderable(n) || ordered[n] {
			return n
		}
		var g joinGraph
		g.flatten(n)
		result := g.take(g.start())
		for len(g.inputs) > 0 {
			result = g.join(result, g.take(g.next(result)))
			ordered[result.node] = true
		}
		return result.node
	})
}

func reorderable(n logical.Node) bool {
	j, ok := n.(*logical.Join)
	return ok && j.Kind == plan.InnerJoin && !j.Lateral && j.Nearest == nil
}

// joinGraph holds the inputs that are yet to be joined, and the terms that wait for them.
type joinGraph struct {
	inputs []joinInput
	terms  []joinTerm
}

type joinInput struct {
	node     logical.Node
	columns  logical.Set
	keys     logical.Keys
	filtered bool
}

type joinTerm struct {
	*expr.Expr
	reads []logical.ID // of the inputs
}

func (g *joinGraph) flatten(root logical.Node) {
	var terms []*expr.Expr
	var leaves []logical.Node
	var visit func(logical.Node)
	visit = func(n logical.Node) {
		if !reorderable(n) {
			leaves = append(leaves, n)
			return
		}
		j := n.(*logical.Join)
		visit(j.Left)
		visit(j.Right)
		terms = append(terms, conjuncts(j.Condition)...)
	}
	visit(root)
	own := logical.SetOf(root.Columns()...)
	for _, term := range terms {
		t := joinTerm{Expr: term}
		for _, id := range expr.Columns(term) {
			if own[logical.ID(id)] {
				t.reads = append(t.reads, logical.ID(id))
			}
		}
		g.terms = append(g.terms, t)
	}
	for _, n := range leaves {
		columns := logical.SetOf(n.Columns()...)
		for _, term := range terms {
			if filter := implied(term, columns); filter != nil {
				n = push(n, filter)
			}
		}
		g.inputs = append(g.inputs, joinInput{n, columns, logical.KeysOf(n), logical.Contains(n, is[*logical.Filter])})
	}
}

func is[T logical.Node](n logical.Node) bool {
	_, ok := n.(T)
	return ok
}

func (g *joinGraph) take(i int) joinInput {
	in := g.inputs[i]
	g.inputs = slices.Delete(g.inputs, i, i+1)
	return in
}

// start picks the first input with a filter, unless there is no order to choose.
func (g *joinGraph) start() int {
	if len(g.inputs) == 2 {
		return 0
	}
	return max(0, slices.IndexFunc(g.inputs, func(in joinInput) bool { return in.filtered }))
}

// The ways in which an input can connect to those already joined, worst first.
const (
	crossProduct = iota
	byPredicate
	manyToMany
	oneToMany // each of its rows meets one joined row at most
	manyToOne // each joined row meets one of its rows at most
)

func (g *joinGraph) next(joined joinInput) int {
	best, bestScore := 0, -1
	for i, in := range g.inputs {
		score := 2 * connection(joined, in, g.covered(joined, in))
		if in.filtered {
			score++
		}
		if score > bestScore {
			best, bestScore = i, score
		}
	}
	return best
}

func connection(left, right joinInput, terms []*expr.Expr) int {
	sides := logical.Sides{Left: left.columns, Right: right.columns}
	switch equated := sides.Equated(terms); {
	case len(terms) == 0:
		return crossProduct
	case right.keys.Within(equated.Right):
		return manyToOne
	case !slices.ContainsFunc(terms, func(term *expr.Expr) bool { c, ok := sides.Comparison(term); return ok && c.Equates() }):
		return byPredicate
	case left.keys.Within(equated.Left):
		return oneToMany
	}
	return manyToMany
}

// covered returns the terms that read nothing but two inputs.
func (g *joinGraph) covered(a, b joinInput) []*expr.Expr {
	var terms []*expr.Expr
	for _, t := range g.terms {
		if !slices.ContainsFunc(t.reads, func(id logical.ID) bool { return !b.columns[id] && !a.columns[id] }) {
			terms = append(terms, t.Expr)
		}
	}
	return terms
}

// join puts the side with a key on the right, which a one-off query holds in memory.
func (g *joinGraph) join(left, right joinInput) joinInput {
	terms := g.covered(left, right)
	g.terms = slices.DeleteFunc(g.terms, func(t joinTerm) bool { return slices.Contains(terms, t.Expr) })
	if connection(left, right, terms) == oneToMany || left.keys.Within(nil) && !right.keys.Within(nil) {
		left, right = right, left
	}
	j := &logical.Join{Kind: plan.InnerJoin, Left: left.node, Right: right.node, Condition: all(terms...)}
	return joinInput{node: j, columns: logical.SetOf(j.Columns()...), keys: logical.JoinKeys(j, left.keys, right.keys)}
}
