package bind

import (
	"slices"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/expr"
)

// recursion is an entry of WITH RECURSIVE while its query is being bound.
type recursion struct {
	name    logical.ID
	seed    *logical.Project // nil until the non-recursive term is bound
	isUnion bool
	uses    int
	pos     sql.Pos // of the use
}

func invalidRecursion(pos sql.Pos, format string, name string) error {
	return sql.Errorf(sql.InvalidRecursion, pos, format, name)
}

// cteQuery binds one more copy of the query of an entry of WITH.
func (b *Binder) cteQuery(c *cte, pos sql.Pos) (logical.Node, error) {
	if !c.recursive {
		return b.expand(c.outer, c.Query, pos)
	}
	defer func(earlier *recursion) { c.binding = earlier }(c.binding)
	q := c.Query
	union, _ := q.Body.(*ast.SetOp)
	r := &recursion{name: b.newColumn("", boolean).ID, isUnion: union != nil && union.Kind == ast.Union}
	if c.binding = r; !r.isUnion {
		return b.expand(c.outer, q, pos)
	}
	// It is an ordinary union unless its right side asks for the left.
	node, err := b.expand(c.outer, q, pos)
	if r.uses == 0 {
		return node, err
	}
	switch {
	case b.mode == Streaming:
		return nil, Unsupported(r.pos, "a recursive query in a materialized view or sink", "Make it a plain view, or write one join for each level.")
	case q.OrderBy != nil || q.Limit != nil || q.Offset != nil:
		return nil, Unsupported(q.Pos, "ORDER BY, LIMIT or OFFSET in a recursive query", "Put it in the query that reads "+ast.QuoteIdent(c.Name.Name)+".")
	}
	outer, err := b.with(c.outer, ast.With{Recursive: q.Recursive, CTEs: q.With})
	if err != nil {
		return nil, err
	}
	return b.recursiveUnion(outer, c, union)
}

func (b *Binder) recursiveUnion(outer *scope, c *cte, union *ast.SetOp) (logical.Node, error) {
	r := c.binding
	seed, err := b.untypedQuery(outer, union.Left)
	if err == nil {
		err = b.settleTargets(seed)
	}
	if err != nil {
		return nil, err
	}
	r.seed, r.uses = seed, 0
	step, err := b.untypedQuery(outer, union.Right)
	if err != nil {
		return nil, err
	}
	if len(seed.Output) != len(step.Output) {
		return nil, sql.Errorf(sql.SyntaxError, union.Right.Pos, "each UNION query must have the same number of columns")
	}
	for i, column := range seed.Output {
		pair := []*expr.Expr{column.Ref(), step.Values[i]}
		t, err := b.unify("UNION", pair, union.Right.Pos)
		if err != nil {
			return nil, err
		}
		if t != column.Type {
			return nil, sql.Errorf(sql.DatatypeMismatch, union.Left.Pos, "recursive query %q column %d has type %s in non-recursive term but type %s overall",
				c.Name.Name, i+1, column.Type, t).WithHint("Cast the output of the non-recursive term to the correct type.")
		}
		step.Values[i], step.Output[i] = pair[1], b.newColumn(column.Name, pair[1].Type)
	}
	if err := r.checkStep(step, c.Name.Name); err != nil {
		return nil, err
	}
	n := &logical.Recursive{
		Name: r.name, Seed: seed, Step: step, Distinct: !union.All,
		Output: b.arena.Renew(seed.Output), SeedValues: logical.Refs(seed.Output), StepValues: logical.Refs(step.Output),
	}
	if n.Distinct {
		err = checkRowEquality(n.Output, union.Pos)
	}
	return logical.Passing(n, n.Output), err
}

// working binds a use of a recursive query within itself.
func (b *Binder) working(c *cte, pos sql.Pos) (logical.Node, error) {
	r := c.binding
	r.uses, r.pos = r.uses+1, pos
	switch {
	case !r.isUnion:
		return nil, invalidRecursion(c.Name.Pos, "recursive query %q does not have the form non-recursive-term UNION [ALL] recursive-term", c.Name.Name)
	case r.seed == nil:
		return nil, invalidRecursion(pos, "recursive reference to query %q must not appear within its non-recursive term", c.Name.Name)
	case r.uses > 1:
		return nil, invalidRecursion(pos, "recursive reference to query %q must not appear more than once", c.Name.Name)
	}
	return &logical.Working{Of: r.name, Output: b.arena.Renew(r.seed.Output)}, nil
}

// checkStep refuses the places where the result would depend on how rows are
// divided among the steps.
func (r *recursion) checkStep(step logical.Node, name string) (err error) {
	if !logical.Recurs(step, r.name) {
		return invalidRecursion(r.pos, "recursive reference to query %q must not appear within a subquery", name)
	}
	logical.Walk(step, func(n logical.Node) {
		switch n := n.(type) {
		case *logical.Join:
			if n.Kind != plan.InnerJoin && logical.Recurs(n.Right, r.name) || n.Kind == plan.FullJoin && logical.Recurs(n.Left, r.name) {
				err = invalidRecursion(r.pos, "recursive reference to query %q must not appear within an outer join", name)
			}
		case *logical.Aggregate:
			if len(n.Calls) > 0 && logical.Recurs(n, r.name) {
				err = invalidRecursion(r.pos, "recursive reference to query %q must not appear within an aggregate, INTERSECT or EXCEPT", name)
			}
		}
	})
	return err
}

// recursing reports whether a tree reads the rows of a recursive query that is being bound.
func (s *scope) recursing(n logical.Node) bool {
	return s != nil && (s.parent.recursing(n) || slices.ContainsFunc(s.ctes, func(c *cte) bool { return c.binding != nil && logical.Recurs(n, c.binding.name) }))
}
