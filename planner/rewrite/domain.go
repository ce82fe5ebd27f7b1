package rewrite

import (
	"fmt"
	"slices"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql/expr"
)

// domain is the distinct values of the outer columns of a lateral join. A join
// with it moves down the right side until nothing below is correlated, as in
// Neumann and Kemper's "Unnesting Arbitrary Queries".
type domain struct {
	*rewriter
	left  *logical.Node
	guard *expr.Expr
	outer []logical.Column
	set   logical.Set

	values *logical.Shared // nil until something reads the domain
}

// rows returns a new reader of the domain.
func (d *domain) rows() (logical.Node, []logical.Column) {
	if d.values == nil {
		left := logical.Share(*d.left)
		again := d.Again(left)
		renaming := logical.Renaming(left.Output, again.Output)
		keys := &logical.Project{Input: filtered(again, conjuncts(renaming.Inline(d.guard))...), Output: d.Renew(d.outer)}
		for _, c := range d.outer {
			keys.Values = append(keys.Values, renaming[c.ID])
		}
		*d.left, d.values = left, logical.Share(&logical.Aggregate{Input: keys, Group: slices.Clone(keys.Output)})
	}
	reader := d.Again(d.values)
	return reader, slices.Clone(reader.Output)
}

// push returns the rows of n for each value of the domain, with further columns
// that hold that value. Unless exact, there may be rows for other values too,
// which is safe only if nothing above can fail on them.
func (d *domain) push(n logical.Node, exact bool) (logical.Node, []logical.Column) {
	if !d.set.ReadBy(n) {
		rows, values := d.rows()
		if isUnit(n) {
			return rows, values
		}
		return &logical.Join{Kind: plan.InnerJoin, Left: n, Right: rows, Pairwise: true}, values
	}
	exact = exact || canFail(n)
	switch n := n.(type) {
	case *logical.Values:
		return d.push(d.asProjections(n), exact)
	case *logical.Sort:
		return d.push(n.Input, exact)
	case *logical.Union:
		return d.pushUnion(n, exact)
	case *logical.Recursive:
		return d.pushRecursive(n)
	case *logical.Join:
		return d.pushJoin(n, exact)
	case *logical.Aggregate:
		return d.pushAggregate(n, exact)
	case *logical.Filter:
		if values := d.equated(n); values != nil && !exact {
			return d.substitute(n, values)
		}
	}
	input := n.Inputs()[0]
	var values []logical.Column
	*input, values = d.push(*input, exact)
	logical.Renaming(d.outer, values).InlineNode(n)
	switch n := n.(type) {
	case *logical.Project:
		n.Pass(values...)
	case *logical.TopN:
		n.Partition = slices.Concat(values, n.Partition)
	case *logical.Sessions:
		n.Partition = slices.Concat(values, n.Partition)
	case *logical.Over:
		n.Partition = slices.Concat(values, n.Partition)
	case *logical.Filter, *logical.Series, *logical.Windows:
	default:
		panic(fmt.Sprintf("rewrite: cannot unnest %T", n))
	}
	return n, values
}

// equated returns what f equates with each outer column, if it has a value over
// its uncorrelated input for all of them.
func (d *domain) equated(f *logical.Filter) logical.Definitions {
	if d.set.ReadBy(f.Input) || volatile(f.Condition) {
		return nil
	}
	sides, values := logical.Sides{Left: d.set, Right: logical.SetOf(f.Columns()...)}, logical.Definitions{}
	for _, term := range conjuncts(f.Condition) {
		c, ok := sides.Comparison(term)
		if ok && c.Equates() && c.Left.Op == expr.OpColumn && c.Left.Type == c.Right.Type.Unsized() {
			values[logical.ID(c.Left.Index)] = logical.Cast(c.Right, c.Left.Type)
		}
	}
	if len(values) < len(d.outer) {
		return nil
	}
	return values
}

// substitute takes the values of the outer columns from the rows of f itself.
func (d *domain) substitute(f *logical.Filter, equated logical.Definitions) (logical.Node, []logical.Column) {
	var terms []*expr.Expr
	for _, term := range conjuncts(equated.Inline(f.Condition)) {
		c, ok := logical.AsComparison(term)
		switch {
		case !ok || !c.Equates() || !expr.Equal(logical.Unwidened(c.Left), logical.Unwidened(c.Right)):
			terms = append(terms, term)
		case c.Op == "=" && !logical.NeverNull(f.Input, c.Left):
			terms = append(terms, logical.Call("is not null", logical.Unwidened(c.Left)))
		}
	}
	p, values := logical.Passing(filtered(f.Input, terms...), f.Columns()), d.Renew(d.outer)
	for i, c := range d.outer {
		p.Add(values[i], equated[c.ID])
	}
	return p, values
}

func (d *domain) pushUnion(u *logical.Union, exact bool) (logical.Node, []logical.Column) {
	for b, branch := range u.Branches {
		var values []logical.Column
		u.Branches[b], values = d.push(branch, exact)
		u.Sources[b] = slices.Concat(u.Sources[b], values)
	}
	values := d.Renew(d.outer)
	u.Output = slices.Concat(u.Output, values)
	return u, values
}

func (d *domain) pushJoin(j *logical.Join, exact bool) (logical.Node, []logical.Column) {
	var values []logical.Column
	switch {
	case j.Lateral:
		j.Left, values = d.push(j.Left, exact || logical.Contains(j.Right, canFail))
		logical.Renaming(d.outer, values).InlineTree(j.Right)
	case j.Kind != plan.FullJoin && !d.set.ReadBy(j.Right):
		j.Left, values = d.push(j.Left, exact)
	case j.Kind == plan.InnerJoin && j.Nearest == nil && !d.set.ReadBy(j.Left):
		j.Right, values = d.push(j.Right, exact)
	default:
		return d.pushBothSides(j, exact)
	}
	logical.Renaming(d.outer, values).InlineNode(j)
	return j, values
}

func (d *domain) pushBothSides(j *logical.Join, exact bool) (logical.Node, []logical.Column) {
	var left, right []logical.Column
	j.Left, left = d.push(j.Left, exact)
	j.Right, right = d.push(j.Right, exact)
	logical.Renaming(d.outer, left).InlineNode(j)
	if j.Condition = all(agree(left, right), j.Condition); j.Kind != plan.FullJoin {
		return j, left
	}
	p, values := logical.Passing(j, j.Columns()), d.Renew(d.outer)
	for i, c := range values {
		p.Add(c, logical.Coalesce(left[i].Ref(), right[i].Ref()))
	}
	return p, values
}

func (d *domain) pushAggregate(a *logical.Aggregate, exact bool) (logical.Node, []logical.Column) {
	if len(a.Group) > 0 {
		return a, d.groups(a, exact)
	}
	groups := d.groups(a, exact)
	rows, values := d.rows()
	return d.withEmptyGroups(rows, values, a, groups), values
}

// groups makes a aggregate each value of the domain apart, and returns the
// columns that hold the value.
func (d *domain) groups(a *logical.Aggregate, exact bool) []logical.Column {
	var values []logical.Column
	a.Input, values = d.push(a.Input, exact)
	a.Group = slices.Concat(values, a.Group)
	return values
}

// withEmptyGroups follows each row of left with the results of the group that
// its keys name. Where there is none, these are the results over no rows.
func (r *rewriter) withEmptyGroups(left logical.Node, keys []logical.Column, a *logical.Aggregate, groups []logical.Column) logical.Node {
	j := &logical.Join{Kind: plan.LeftJoin, Left: left, Right: a, Condition: agree(keys, groups), Pairwise: true}
	p := logical.Passing(j, left.Columns())
	for i := range a.Calls {
		call := &a.Calls[i]
		if !slices.Contains(counters, call.Func) {
			p.Pass(call.Output)
			continue
		}
		result := call.Output
		call.Output = r.NewColumn(result.Name, result.Type)
		p.Add(result, logical.Coalesce(call.Output.Ref(), logical.Bigint(0)))
	}
	return p
}

// counters are the aggregates whose result over no rows is 0 and not NULL.
var counters = []string{"count", "regr_count", "approx_count_distinct"}
