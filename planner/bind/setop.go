package bind

import (
	"freshet/planner/logical"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/expr"
)

func (b *Binder) setOperation(outer *scope, op *ast.SetOp) (logical.Node, error) {
	if op.Kind != ast.Union {
		return nil, Unsupported(op.Pos, op.Kind.String(), "Tag the rows of each side, combine them with UNION ALL, and filter with GROUP BY and HAVING.")
	}
	left, right, output, err := b.setOperands(outer, op)
	if err != nil {
		return nil, err
	}
	union := &logical.Union{
		Branches: []logical.Node{left, right},
		Sources:  [][]logical.Column{left.Columns(), right.Columns()},
		Output:   output,
	}
	if op.All {
		return union, nil
	}
	return distinct(union, op.Pos)
}

// setOperands binds both sides of op and casts their columns to common types.
func (b *Binder) setOperands(outer *scope, op *ast.SetOp) (left, right *logical.Project, output []logical.Column, err error) {
	if left, err = b.untypedQuery(outer, op.Left); err != nil {
		return nil, nil, nil, err
	}
	if right, err = b.untypedQuery(outer, op.Right); err != nil {
		return nil, nil, nil, err
	}
	if len(left.Output) != len(right.Output) {
		return nil, nil, nil, sql.Errorf(sql.SyntaxError, op.Right.Pos, "each %s query must have the same number of columns", op.Kind)
	}
	for i, c := range left.Output {
		pair := []*expr.Expr{left.Values[i], right.Values[i]}
		t, err := b.unify(op.Kind.String(), pair, op.Right.Pos)
		if err != nil {
			return nil, nil, nil, err
		}
		for side, p := range []*logical.Project{left, right} {
			p.Values[i], p.Output[i] = pair[side], b.newColumn(p.Output[i].Name, pair[side].Type)
		}
		output = append(output, b.newColumn(c.Name, t))
	}
	return left, right, output, nil
}

// distinct removes the duplicates among the rows of n.
func distinct(n logical.Node, pos sql.Pos) (logical.Node, error) {
	columns := n.Columns()
	if len(columns) == 0 {
		return nil, Unsupported(pos, "removing duplicates from rows without columns", "Select a constant.")
	}
	for _, c := range columns {
		if err := checkComparable(c.Type, "equality", pos); err != nil {
			return nil, err
		}
	}
	return &logical.Aggregate{Input: n, Group: append([]logical.Column(nil), columns...)}, nil
}
