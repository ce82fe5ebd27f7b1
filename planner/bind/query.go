package bind

import (
	"fmt"

	"freshet/planner/logical"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/types"
)

// Query binds a query. The columns of the result are the query's, in order.
func (b *Binder) Query(q *ast.Query) (logical.Node, error) { return b.query(nil, q) }

func (b *Binder) query(outer *scope, q *ast.Query) (logical.Node, error) {
	p, err := b.untypedQuery(outer, q)
	if err != nil {
		return nil, err
	}
	return p, b.settleTargets(p)
}

func (b *Binder) settleTargets(p *logical.Project) error {
	for i := range p.Values {
		if err := b.settleTarget(p, i); err != nil {
			return err
		}
	}
	return nil
}

// untypedQuery binds a query up to its last projection, in which literals and
// parameters may still be untyped for UNION or INSERT to decide.
func (b *Binder) untypedQuery(outer *scope, q *ast.Query) (*logical.Project, error) {
	outer, err := b.with(outer, ast.With{Recursive: q.Recursive, CTEs: q.With})
	if err != nil {
		return nil, err
	}
	var node logical.Node
	switch body := q.Body.(type) {
	case *ast.Select:
		return b.selectQuery(outer, body, q)
	case *ast.SetOp:
		node, err = b.setOperation(outer, body)
	case *ast.Values:
		node, err = b.values(outer, body)
	}
	if err != nil {
		return nil, err
	}
	s := &scope{parent: outer, tables: []*table{newTable("", node.Columns())}}
	list, err := clause{b: b, scope: s, name: "ORDER BY"}.selectList([]ast.Target{{Expr: &ast.Star{}}})
	if err != nil {
		return nil, err
	}
	order, err := list.orderBy(q.OrderBy)
	if err != nil {
		return nil, err
	}
	if _, isSetOp := q.Body.(*ast.SetOp); isSetOp && list.hasExtras() {
		return nil, sql.Errorf(sql.FeatureNotSupported, list.extraPos, "invalid UNION/INTERSECT/EXCEPT ORDER BY clause").
			WithDetail("Only result column names can be used, not expressions or functions.").
			WithHint("Add the expression/function to every SELECT, or move the UNION into a FROM clause.")
	}
	list.Input = node
	return b.sortAndCut(s, list.Project, list.visible, order, q)
}

// settleTarget makes column i of p text if it is untyped.
func (b *Binder) settleTarget(p *logical.Project, i int) error {
	value, err := b.settle(p.Values[i])
	if err == nil {
		p.Values[i], p.Output[i].Type = value, value.Type
	}
	return err
}

func (b *Binder) values(outer *scope, v *ast.Values) (logical.Node, error) {
	c := clause{b: b, scope: &scope{parent: outer}, name: "VALUES"}
	node := &logical.Values{Rows: make([][]*expr.Expr, len(v.Rows))}
	for i, row := range v.Rows {
		var err error
		if node.Rows[i], err = c.exprs(row); err != nil {
			return nil, err
		}
	}
	cells := make([]*expr.Expr, len(node.Rows))
	for j := range v.Rows[0] {
		for i, row := range node.Rows {
			cells[i] = row[j]
		}
		t, err := b.unify("VALUES", cells, v.Pos)
		if err != nil {
			return nil, err
		}
		for i, row := range node.Rows {
			row[j] = cells[i]
		}
		node.Output = append(node.Output, b.newColumn(fmt.Sprintf("column%d", j+1), t))
	}
	return node, nil
}

// sortAndCut applies ORDER BY, LIMIT and OFFSET, and keeps the first visible
// columns of p.
func (b *Binder) sortAndCut(s *scope, p *logical.Project, visible int, order []logical.SortKey, q *ast.Query) (*logical.Project, error) {
	if q.Limit == nil && q.Offset == nil && len(order) == 0 {
		p.Output, p.Values = p.Output[:visible], p.Values[:visible]
		return p, nil
	}
	if err := b.settleTargets(p); err != nil {
		return nil, err
	}
	sort := &logical.Sort{Input: p, By: order, WithTies: q.WithTies}
	var err error
	if sort.Limit, err = b.rowCount(s, "LIMIT", q.Limit); err != nil {
		return nil, err
	}
	if sort.Offset, err = b.rowCount(s, "OFFSET", q.Offset); err != nil {
		return nil, err
	}
	return logical.Passing(sort, p.Output[:visible]), nil
}

func (b *Binder) rowCount(s *scope, name string, e ast.Expr) (*expr.Expr, error) {
	if e == nil {
		return nil, nil
	}
	count, err := clause{b: b, scope: s, name: name}.argument(e, name, types.Of(types.Int8), fn.Assignment)
	if err == nil && s.reads(count) {
		return nil, sql.Errorf(sql.InvalidColumnReference, ast.Start(e), "argument of %s must not contain variables", name)
	}
	return count, err
}
