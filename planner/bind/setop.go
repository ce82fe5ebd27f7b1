package bind

import (
	"slices"

	"freshet/planner/logical"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/expr"
	"freshet/sql/types"
)

func (b *Binder) setOperation(outer *scope, op *ast.SetOp) (logical.Node, error) {
	left, right, output, err := b.setOperands(outer, op)
	if err != nil {
		return nil, err
	}
	if op.Kind != ast.Union {
		return b.compareCounts(op, left, right, output), checkRowEquality(output, op.Pos)
	}
	union := &logical.Union{
		Branches: []logical.Node{left, right},
		Sources:  [][]logical.Column{slices.Clone(left.Output), slices.Clone(right.Output)},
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
		if b.records[c.ID] != nil || b.records[right.Output[i].ID] != nil {
			return nil, nil, nil, refuseRecord(op.Pos)
		}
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

// compareCounts binds INTERSECT or EXCEPT: it counts the copies of each row on
// both sides, and yields as many as the operation leaves.
func (b *Binder) compareCounts(op *ast.SetOp, left, right *logical.Project, output []logical.Column) logical.Node {
	bigint := types.Of(types.Int8)
	union := &logical.Union{Branches: []logical.Node{left, right}, Output: slices.Clone(output)}
	counts := &logical.Aggregate{Input: union, Group: slices.Clone(output)}
	for _, side := range []*logical.Project{left, right} {
		name := "right"
		if side == left {
			name = "left"
		}
		tag := b.newColumn("is_"+name, boolean)
		left.Add(b.newColumn(tag.Name, boolean), expr.Bool(side == left))
		right.Add(b.newColumn(tag.Name, boolean), expr.Bool(side == right))
		union.Output = append(union.Output, tag)
		counts.Calls = append(counts.Calls, logical.AggregateCall{Output: b.newColumn(name+"_rows", bigint), Func: "count", Filter: &tag})
	}
	union.Sources = [][]logical.Column{slices.Clone(left.Output), slices.Clone(right.Output)}
	l, r, zero, one := counts.Calls[0].Output.Ref(), counts.Calls[1].Output.Ref(), logical.Bigint(0), logical.Bigint(1)
	copies, kept := logical.Call("least", l, r), expr.And(logical.Call(">", l, zero), logical.Call(">", r, zero))
	if op.Kind == ast.Except {
		copies, kept = logical.Call("-", l, r), logical.Call("=", r, zero)
	}
	if !op.All {
		return logical.Passing(&logical.Filter{Input: counts, Condition: kept}, output)
	}
	repeat := logical.SeriesCall{Func: "generate_series", Args: []*expr.Expr{one, copies, one}, Value: b.newColumn("copy", bigint)}
	return logical.Passing(&logical.Series{Input: counts, Calls: []logical.SeriesCall{repeat}}, output)
}
