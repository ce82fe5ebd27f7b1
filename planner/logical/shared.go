package logical

import (
	"slices"

	"freshet/sql/expr"
)

// Common is a tree that is computed once for all of the Shared nodes that read
// it. It reads no column of an outer query.
type Common struct {
	Root Node
	keys Keys
}

// Shared is a leaf that reads a Common: Output[i] is its column Sources[i].
type Shared struct {
	Common          *Common
	Output, Sources []Column
}

func (n *Shared) Columns() []Column    { return n.Output }
func (n *Shared) Inputs() []*Node      { return nil }
func (n *Shared) Exprs() []**expr.Expr { return nil }

// Share returns a node with the columns of n, which Arena.Again can read too.
func Share(n Node) *Shared {
	columns := n.Columns()
	return &Shared{Common: &Common{Root: n, keys: KeysOf(n)}, Output: slices.Clone(columns), Sources: slices.Clone(columns)}
}

// Again returns another reader of what n reads, with columns of its own.
func (a *Arena) Again(n *Shared) *Shared {
	return &Shared{Common: n.Common, Output: a.Renew(n.Output), Sources: slices.Clone(n.Sources)}
}

// visited holds the common trees that a pass has entered.
type visited map[*Common]bool

// below returns the inputs of n, or its common tree the first time that is met.
func (v visited) below(n Node) []*Node {
	shared, ok := n.(*Shared)
	if !ok || v[shared.Common] {
		return n.Inputs()
	}
	v[shared.Common] = true
	return []*Node{&shared.Common.Root}
}

// Transform replaces each node of a tree by what f returns, inputs first. Like
// Descend and Walk, it enters each common tree once.
func Transform(n Node, f func(Node) Node) Node { return visited{}.transform(n, unchanged, f) }

// Descend replaces the root by what f returns, and goes on with the inputs of that.
func Descend(n Node, f func(Node) Node) Node { return visited{}.transform(n, f, unchanged) }

// Walk calls f for each node of a tree, inputs first.
func Walk(n Node, f func(Node)) {
	Transform(n, func(n Node) Node {
		f(n)
		return n
	})
}

func unchanged(n Node) Node { return n }

func (v visited) transform(n Node, before, after func(Node) Node) Node {
	n = before(n)
	for _, input := range v.below(n) {
		*input = v.transform(*input, before, after)
	}
	return after(n)
}

// Contains reports whether a node of a tree matches, common trees aside.
func Contains(n Node, match func(Node) bool) bool {
	return match(n) || slices.ContainsFunc(n.Inputs(), func(input *Node) bool { return Contains(*input, match) })
}
