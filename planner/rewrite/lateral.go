package rewrite

import (
	"slices"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/types"
)

// unnest replaces a lateral join by ordinary ones. It must be applied from the
// root down, so that the left side reads no outer column.
//
// Operations at the top of the right side move into the join or above it for as
// long as they can. If the rest is still correlated, it is computed once for
// each distinct value of the outer columns; see domain.
func (r *rewriter) unnest(n logical.Node) logical.Node {
	j, ok := n.(*logical.Join)
	if !ok || !j.Lateral {
		return n
	}
	j.Pairwise = true
	if !logical.SetOf(j.Left.Columns()...).ReadBy(j.Right) && !isUnit(j.Right) {
		j.Lateral, j.Guard = false, nil
		return j
	}
	if v, ok := j.Right.(*logical.Values); ok && !isUnit(v) {
		j.Right = r.asProjections(v)
	}
	if s, ok := j.Right.(*logical.Sort); ok {
		j.Right = s.Input
		return r.unnest(j)
	}
	var peeled logical.Node
	switch j.Kind {
	case plan.InnerJoin:
		peeled = r.peelInner(j)
	case plan.LeftJoin:
		peeled = r.peelLeft(j)
	default:
		peeled = r.peelExistence(j)
	}
	if peeled != nil {
		return peeled
	}
	return r.joinByDomain(j)
}

// isUnit reports whether n is one row without columns.
func isUnit(n logical.Node) bool {
	v, ok := n.(*logical.Values)
	return ok && len(v.Output) == 0 && len(v.Rows) == 1
}

// peelInner moves above j what works on each row by itself, or returns nil.
func (r *rewriter) peelInner(j *logical.Join) logical.Node {
	top, condition := j.Right, j.Condition
	switch right := top.(type) {
	case *logical.Values:
		return pushTerms(r.unnest(j.Left), conjuncts(condition))
	case *logical.Project:
		right.Pass(j.Left.Columns()...)
	case *logical.Filter, *logical.Series, *logical.Windows:
	default:
		return nil
	}
	input := top.Inputs()[0]
	j.Right, j.Condition = *input, nil
	*input = r.unnest(j)
	return filtered(top, conjuncts(condition)...)
}

// peelLeft moves a filter into j, or above it a projection that keeps padding
// NULL. Otherwise it returns nil.
func (r *rewriter) peelLeft(j *logical.Join) logical.Node {
	p, ok := j.Right.(*logical.Project)
	if !ok {
		return r.absorbFilter(j)
	}
	input := logical.SetOf(p.Input.Columns()...)
	changesPadding := func(e *expr.Expr) bool { return !input.NullWith(e) || expr.CanFail(e) && !input.Covers(e) }
	if slices.ContainsFunc(p.Values, changesPadding) || !absorbProject(j, p) {
		return nil
	}
	p.Pass(j.Left.Columns()...)
	p.Input = r.unnest(j)
	return p
}

// peelExistence drops what does not decide whether a left row has a match, or returns nil.
func (r *rewriter) peelExistence(j *logical.Join) logical.Node {
	switch right := j.Right.(type) {
	case *logical.Project:
		if absorbProject(j, right) {
			return r.unnest(j)
		}
	case *logical.Aggregate:
		if len(right.Calls) == 0 && len(right.Group) > 0 {
			j.Right = right.Input
			return r.unnest(j)
		}
	case *logical.TopN:
		if j.Condition == nil && right.Offset == 0 {
			j.Right = right.Input
			return r.unnest(j)
		}
	}
	return r.absorbFilter(j)
}

// absorbFilter makes a filter at the top of the right side a part of the
// condition. If that ends the correlation, the join needs no domain.
func (r *rewriter) absorbFilter(j *logical.Join) logical.Node {
	f, ok := j.Right.(*logical.Filter)
	if !ok {
		return nil
	}
	condition := f.Condition
	if j.Guard != nil && slices.ContainsFunc(conjuncts(condition), func(term *expr.Expr) bool { return expr.CanFail(term) && j.Sides().Left.Touches(term) }) {
		return nil // only the domain keeps the guarded rows from it
	}
	j.Right, j.Condition = f.Input, all(condition, j.Condition)
	return r.unnest(j)
}

func absorbProject(j *logical.Join, p *logical.Project) bool {
	if j.Condition != nil {
		inlined := p.Definitions().Inline(j.Condition)
		if volatile(inlined) || logical.Size(inlined) > logical.Size(j.Condition)+maxMergedNodes || j.Guard != nil && expr.CanFail(inlined) {
			return false
		}
		j.Condition = inlined
	}
	j.Right = p.Input
	return true
}

// joinByDomain joins the left side with the right side for all of its rows at once.
func (r *rewriter) joinByDomain(j *logical.Join) logical.Node {
	columns := j.Columns()
	d := r.newDomain(j)
	j.Lateral, j.Guard = false, nil
	if a, ok := j.Right.(*logical.Aggregate); ok && len(a.Group) == 0 && (j.Kind == plan.InnerJoin || j.Kind == plan.LeftJoin && j.Condition == nil) {
		groups := d.groups(a, false)
		return filtered(r.withEmptyGroups(j.Left, d.outer, a, groups), conjuncts(j.Condition)...)
	}
	var values []logical.Column
	j.Right, values = d.push(j.Right, false)
	j.Condition = all(agree(d.outer, values), j.Condition)
	return logical.Passing(j, columns)
}

// newDomain finds the outer columns of j. It computes on the left side what
// serves better in their place: a cast that the right side only equates with
// something, and the text of a value whose spelling it may look at.
func (r *rewriter) newDomain(j *logical.Join) *domain {
	left, computed := logical.SetOf(j.Left.Columns()...), logical.Passing(j.Left, j.Left.Columns())
	hoist := func(e *expr.Expr) *expr.Expr {
		i := slices.IndexFunc(computed.Values, func(value *expr.Expr) bool { return expr.Equal(value, e) })
		if i < 0 {
			i = len(computed.Values)
			computed.Add(r.NewColumn("outer", e.Type), e)
		}
		return computed.Output[i].Ref()
	}
	var restate func(e *expr.Expr, compared bool) *expr.Expr
	restate = func(e *expr.Expr, compared bool) *expr.Expr {
		switch {
		case !left.Touches(e):
			return e
		case compared && left.Covers(e) && !expr.CanFail(e) && !volatile(e):
			return hoist(logical.Cast(e, e.Type.Unsized()))
		case e.Op == expr.OpColumn && (!e.Type.Canonical() || e.Type.Is(types.JSON)):
			return logical.Cast(hoist(logical.Cast(e, types.Of(types.Text))), e.Type)
		}
		args := slices.Clone(e.Args)
		for i, arg := range args {
			args[i] = restate(arg, fn.IsComparison(e.Name()) || e.Name() == "is distinct from")
		}
		return e.WithArgs(args)
	}
	logical.Contains(j.Right, func(n logical.Node) bool {
		for _, e := range n.Exprs() {
			*e = restate(*e, false)
		}
		return false
	})
	j.Left = computed
	read := logical.SetOf(logical.Outer(j.Right)...)
	outer := slices.DeleteFunc(slices.Clone(computed.Output), func(c logical.Column) bool { return !read[c.ID] })
	return &domain{rewriter: r, left: &j.Left, guard: j.Guard, outer: outer, set: read}
}

// agree returns the condition that two lists of columns hold the same values.
func agree(a, b []logical.Column) *expr.Expr {
	terms := make([]*expr.Expr, len(a))
	for i := range a {
		terms[i] = logical.Same(a[i].Ref(), b[i].Ref())
	}
	return all(terms...)
}
