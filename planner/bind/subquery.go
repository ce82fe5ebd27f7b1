package bind

import (
	"reflect"
	"slices"

	"freshet/planner/logical"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/types"
)

// nested binds a query that stands in an expression.
func (c clause) nested(q *ast.Query, pos sql.Pos) (logical.Node, error) {
	if c.stored || c.scope.detached {
		return nil, sql.Errorf(sql.FeatureNotSupported, pos, "cannot use subquery in %s", c.name).WithHint("Run the subquery first, and use its result.")
	}
	if err := c.b.countJoin(pos); err != nil {
		return nil, err
	}
	root, err := c.b.query(&scope{parent: c.scope, caller: &c}, q)
	if err == nil && slices.ContainsFunc(root.Columns(), func(column logical.Column) bool { return c.b.records[column.ID] != nil }) {
		return nil, refuseRecord(pos)
	}
	return root, err
}

// placeholder returns the expression that stands for a subquery.
func (b *Binder) placeholder(s *logical.Subquery, result types.Type, pos sql.Pos, operands ...*expr.Expr) *expr.Expr {
	e := &expr.Expr{Op: logical.OpSubquery, Type: result, Index: len(b.arena.Subqueries)}
	s.Outer = logical.Outer(s.Root)
	for _, c := range s.Outer {
		e.Args = append(e.Args, b.reference(c, pos))
	}
	e.Args, b.arena.Subqueries = append(e.Args, operands...), append(b.arena.Subqueries, s)
	return e
}

// boundSubquery is a subquery that calls no volatile function, and its place in the arena.
type boundSubquery struct {
	scope  *scope
	syntax ast.Expr
	index  int
}

// subqueryExpr binds a *ast.Subquery, or a *ast.Quantified over a query. One that
// repeats another comes out equal to it, as GROUP BY and DISTINCT need.
func (c clause) subqueryExpr(e ast.Expr) (result *expr.Expr, err error) {
	b, volatileBefore, negated := c.b, c.b.volatileCalls, false
	if q, ok := e.(*ast.Quantified); ok {
		result, err = c.anyRow(q)
		negated = q.All
	} else {
		result, err = c.subquery(e.(*ast.Subquery))
	}
	if err == nil && b.volatileCalls == volatileBefore {
		i := slices.IndexFunc(b.subqueries, func(s boundSubquery) bool {
			return s.scope == c.scope && sameSyntax(reflect.ValueOf(s.syntax), reflect.ValueOf(e))
		})
		if i < 0 {
			b.subqueries = append(b.subqueries, boundSubquery{c.scope, e, result.Index})
		} else {
			result.Index = b.subqueries[i].index
		}
	}
	return negate(result, negated, err)
}

// sameSyntax compares two parts of a syntax tree, but for their positions.
func sameSyntax(a, b reflect.Value) bool {
	if !a.IsValid() || !b.IsValid() || a.Type() != b.Type() {
		return !a.IsValid() && !b.IsValid()
	}
	switch a.Kind() {
	case reflect.Pointer, reflect.Interface:
		return sameSyntax(a.Elem(), b.Elem())
	case reflect.Slice:
		same := a.Len() == b.Len()
		for i := 0; same && i < a.Len(); i++ {
			same = sameSyntax(a.Index(i), b.Index(i))
		}
		return same
	case reflect.Struct:
		same := true
		for i := 0; same && i < a.NumField(); i++ {
			same = sameSyntax(a.Field(i), b.Field(i))
		}
		return same
	}
	return a.Type() == reflect.TypeFor[sql.Pos]() || a.Equal(b)
}

func (c clause) subquery(e *ast.Subquery) (*expr.Expr, error) {
	root, err := c.nested(e.Query, e.Pos)
	switch {
	case err != nil:
		return nil, err
	case e.Kind == ast.ExistsSubquery:
		return c.b.placeholder(&logical.Subquery{Kind: logical.Exists, Root: root}, boolean, e.Pos), nil
	case len(root.Columns()) != 1:
		return nil, sql.Errorf(sql.SyntaxError, e.Pos, "subquery must return only one column")
	case e.Kind == ast.ArraySubquery:
		if root, err = c.b.collect(root, e.Pos); err != nil {
			return nil, err
		}
	}
	result := c.b.placeholder(&logical.Subquery{Kind: logical.Scalar, Root: root}, root.Columns()[0].Type, e.Pos)
	c.b.subqueryNames[e] = root.Columns()[0].Name
	return result, nil
}

// collect returns a query whose one value is the array of the rows of another.
func (b *Binder) collect(root logical.Node, pos sql.Pos) (logical.Node, error) {
	elem := root.Columns()[0]
	if elem.Type.Array {
		return nil, Unsupported(pos, "an array of more than one dimension", "Use jsonb_agg.")
	}
	call := logical.AggregateCall{Output: b.newColumn("array", types.ArrayOf(elem.Type)), Func: "array_agg", Args: []logical.Column{elem}}
	if p, ok := root.(*logical.Project); ok {
		if sort, ok := p.Input.(*logical.Sort); ok && expr.Equal(p.Values[0], elem.Ref()) {
			root, call.OrderBy = sort, slices.Clone(sort.By)
		}
	}
	empty, err := b.arrayOf(nil, elem.Type, fn.Explicit, pos)
	if err != nil {
		return nil, err
	}
	p := &logical.Project{Input: &logical.Aggregate{Input: root, Calls: []logical.AggregateCall{call}}}
	p.Add(b.newColumn("array", call.Output.Type), logical.Coalesce(call.Output.Ref(), empty))
	return p, nil
}

// anyRow binds ANY over a query, or the negation of ALL: that the test fails for any row.
func (c clause) anyRow(e *ast.Quantified) (*expr.Expr, error) {
	root, err := c.nested(e.Query, e.Pos)
	if err != nil {
		return nil, err
	}
	left, err := c.operand(e.Left)
	if err != nil {
		return nil, err
	}
	right, err := rowOf(root, left, e.Pos)
	if err != nil {
		return nil, err
	}
	s := &logical.Subquery{Kind: logical.Any, Root: root}
	values := slices.Clone(left.fields)
	for i, value := range values {
		if isUnknown(value.Type) {
			typed, err := c.b.apply(e.Op, e.Pos, value, right.fields[i])
			if err != nil {
				return nil, err
			}
			values[i] = typed.Args[0]
		}
		s.Operands = append(s.Operands, c.b.newColumn("", values[i].Type))
		left.fields[i] = s.Operands[i].Ref()
	}
	if s.Test, err = c.b.compareOperands(e.Op, left, right, e.Pos); err != nil {
		return nil, err
	}
	if !s.Test.Type.Is(types.Bool) {
		return nil, sql.Errorf(sql.DatatypeMismatch, e.Pos, "row comparison operator must yield type boolean, not type %s", s.Test.Type)
	}
	if e.All {
		s.Test = logical.Negate(s.Test)
	}
	return c.b.placeholder(s, boolean, e.Pos, values...), nil
}

// rowOf returns the columns of a query as the counterpart of an operand.
func rowOf(root logical.Node, left operand, pos sql.Pos) (operand, error) {
	right := operand{isRow: left.isRow}
	for _, c := range root.Columns() {
		right.fields = append(right.fields, c.Ref())
	}
	switch {
	case len(right.fields) > len(left.fields):
		return right, sql.Errorf(sql.SyntaxError, pos, "subquery has too many columns")
	case len(right.fields) < len(left.fields):
		return right, sql.Errorf(sql.SyntaxError, pos, "subquery has too few columns")
	}
	return right, nil
}

// rowSubquery binds a subquery that is compared with a row, as one scalar
// subquery for each of its columns.
func (c clause) rowSubquery(e *ast.Subquery, left operand) (operand, error) {
	root, err := c.nested(e.Query, e.Pos)
	if err != nil {
		return operand{}, err
	}
	right, err := rowOf(root, left, e.Pos)
	if err != nil {
		return right, err
	}
	if len(logical.Outer(root)) == 0 {
		root = logical.Share(root)
	}
	for i, column := range root.Columns() {
		field := logical.Passing(root, []logical.Column{column}) // each use of a subquery clones it
		right.fields[i] = c.b.placeholder(&logical.Subquery{Kind: logical.Scalar, Root: field}, column.Type, e.Pos)
	}
	return right, nil
}

// aggregatingLevel returns the clause that an aggregate call belongs to: that
// of the innermost query whose columns it reads, or else c.
func (c clause) aggregatingLevel(e *ast.Call) clause {
	if !c.scope.seesOuterColumns() {
		return c
	}
	read, trial := logical.Set{}, c
	trial.inAggregate = true
	ast.Inspect(e, func(e ast.Expr) bool {
		switch e.(type) {
		case *ast.ColumnRef, *ast.Subquery, *ast.Quantified:
			if bound, err := trial.expr(e); err == nil { // binding it for good reports the error
				read.AddUsed(bound)
			}
			return false
		}
		return true
	})
	level := c
	for s := c.scope; s != nil; s = s.parent {
		if s.caller != nil {
			level = *s.caller
		}
		if !s.hasAny(read) {
			continue
		}
		if s != level.scope {
			level.name, level.groups = "FROM clause of their own query level", nil
		}
		return level
	}
	return c
}
