package bind

import (
	"slices"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
)

// distinct removes the duplicates among the rows of n.
func distinct(n logical.Node, pos sql.Pos) (logical.Node, error) {
	columns := n.Columns()
	return &logical.Aggregate{Input: n, Group: slices.Clone(columns)}, checkRowEquality(columns, pos)
}

func checkRowEquality(columns []logical.Column, pos sql.Pos) error {
	if len(columns) == 0 {
		return Unsupported(pos, "comparing rows without columns", "Select a constant.")
	}
	for _, c := range columns {
		if err := checkComparable(c.Type, "equality", pos); err != nil {
			return err
		}
	}
	return nil
}

func (l *selectList) distinct(pos sql.Pos) (*logical.Project, error) {
	if l.hasExtras() {
		return nil, sql.Errorf(sql.InvalidColumnReference, l.extraPos, "for SELECT DISTINCT, ORDER BY expressions must appear in select list")
	}
	if err := l.clause.b.settleTargets(l.Project); err != nil {
		return nil, err
	}
	node, err := distinct(l.Project, pos)
	return logical.Passing(node, l.Output), err
}

// distinctOn binds the keys of DISTINCT ON, which must lead those of ORDER BY.
func (l *selectList) distinctOn(items []ast.Expr, order []logical.SortKey) ([]logical.Column, error) {
	var keys []logical.Column
	for _, item := range items {
		i, err := l.key(item, "DISTINCT ON", "equality")
		if err != nil {
			return nil, err
		}
		if !slices.Contains(keys, l.Output[i]) {
			keys = append(keys, l.Output[i])
		}
	}
	unordered := logical.SetOf(keys...)
	for _, key := range order {
		if len(unordered) > 0 && !slices.Contains(keys, key.Column) {
			return nil, sql.Errorf(sql.InvalidColumnReference, ast.Start(items[0]), "SELECT DISTINCT ON expressions must match initial ORDER BY expressions")
		}
		delete(unordered, key.Column.ID)
	}
	return keys, nil
}

// firstOfEach keeps the first row for each value of the keys.
func (l *selectList) firstOfEach(keys []logical.Column, order []logical.SortKey) (*logical.Project, error) {
	err := l.clause.b.settleTargets(l.Project)
	by := slices.DeleteFunc(slices.Clone(order), func(key logical.SortKey) bool { return slices.Contains(keys, key.Column) })
	first := &logical.TopN{Input: l.Project, Ordering: logical.Ordering{Partition: keys, By: by}, Ranking: plan.RowNumber, Limit: 1}
	return logical.Passing(first, l.Output), err
}
