package bind

import (
	"slices"
	"strconv"

	"freshet/planner/logical"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/expr"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// selectQuery binds a SELECT together with the ORDER BY and LIMIT of its query,
// which can see its FROM.
func (b *Binder) selectQuery(outer *scope, sel *ast.Select, q *ast.Query) (*logical.Project, error) {
	node, s, err := b.from(outer, sel.From)
	if err != nil {
		return nil, err
	}
	c := clause{b: b, scope: s, name: "SELECT", groups: &grouping{b: b, scope: s}, windows: &windowing{}}
	if err := c.nameWindows(sel.Windows); err != nil {
		return nil, err
	}
	list, err := c.selectList(sel.Targets)
	if err != nil {
		return nil, err
	}
	if node, err = b.where(s, node, sel.Where); err != nil {
		return nil, err
	}
	order, err := list.orderBy(q.OrderBy)
	if err != nil {
		return nil, err
	}
	distinctOn, err := list.distinctOn(sel.DistinctOn, order)
	if err == nil {
		err = list.computeOver(node, sel)
	}
	if err != nil {
		return nil, err
	}
	result := list.Project
	if distinctOn != nil {
		result, err = list.firstOfEach(distinctOn, order)
	} else if sel.Distinct {
		result, err = list.distinct(sel.Pos)
	}
	if err != nil {
		return nil, err
	}
	return b.sortAndCut(s, result, list.visible, order, q)
}

// computeOver gives the list its input: the rows of FROM and WHERE, grouped,
// followed by window functions, and repeated for set-returning functions.
func (l *selectList) computeOver(rows logical.Node, sel *ast.Select) (err error) {
	c := l.clause
	l.clause.name, l.clause.windows = "HAVING", nil
	if l.Input, err = c.groups.apply(rows, sel, l); err != nil {
		return err
	}
	keys := &c.groups.inputs
	expr.Walk(&expr.Expr{Args: keys.Values}, func(e *expr.Expr) bool {
		if e.Op == opWindow {
			err = sql.Errorf(sql.WindowingError, c.b.positions[e], "window functions are not allowed in GROUP BY")
		}
		return true
	})
	if err == nil {
		err = c.b.expandSets(keys, sel.Pos)
	}
	if err != nil {
		return err
	}
	if err := c.b.countWindows(c.windows.apply(c, l.Project), sel.Pos); err != nil {
		return err
	}
	return c.b.expandSets(l.Project, sel.Pos)
}

func (b *Binder) where(s *scope, input logical.Node, where ast.Expr) (logical.Node, error) {
	if where == nil {
		return input, nil
	}
	if b.mode == Streaming {
		return b.streamingWhere(s, input, where)
	}
	condition, err := clause{b: b, scope: s, name: "WHERE"}.condition(where, "WHERE")
	return &logical.Filter{Input: input, Condition: condition}, err
}

// selectList is the projection of a SELECT. Its first visible columns are the
// select list, and the rest are extras that only ORDER BY needs.
type selectList struct {
	*logical.Project
	clause   clause
	visible  int
	extraPos sql.Pos // of the first extra
}

func (c clause) selectList(targets []ast.Target) (*selectList, error) {
	list := &selectList{Project: &logical.Project{}, clause: c}
	for _, target := range targets {
		if err := list.addTarget(target); err != nil {
			return nil, err
		}
		list.visible = len(list.Output)
		if err := checkListLength(list.visible, target.Pos); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func (l *selectList) addTarget(target ast.Target) error {
	if star, ok := target.Expr.(*ast.Star); ok {
		columns, err := l.clause.scope.star(star)
		for _, c := range columns {
			l.add(c.Name, l.clause.b.reference(c, star.Pos))
			if fields := l.clause.b.records[c.ID]; fields != nil {
				l.clause.b.records[l.Output[len(l.Output)-1].ID] = fields
			}
		}
		return err
	}
	if is, err := l.addRecord(target); is {
		return err
	}
	value, err := l.clause.expr(target.Expr)
	if err != nil {
		return err
	}
	name := target.Alias
	if name == "" {
		name, _ = l.clause.b.columnName(target.Expr)
	}
	l.add(name, value)
	return nil
}

func (l *selectList) add(name string, value *expr.Expr) {
	column := l.clause.b.newColumn(name, value.Type)
	l.clause.b.passOrigin(column, value)
	l.Add(column, value)
}

func (l *selectList) hasExtras() bool { return len(l.Output) > l.visible }

// find returns the entry that an item of ORDER BY or GROUP BY names by its
// position or its name, or -1 if the item is an expression.
func (l *selectList) find(e ast.Expr, clauseName string) (int, error) {
	found := -1
	switch e := e.(type) {
	case *ast.Literal:
		n, err := strconv.ParseInt(e.Text, 10, 32)
		if e.Kind != ast.IntegerLiteral || err != nil {
			return 0, sql.Errorf(sql.SyntaxError, e.Pos, "non-integer constant in %s", clauseName)
		}
		if n < 1 || int(n) > l.visible {
			return 0, sql.Errorf(sql.InvalidColumnReference, e.Pos, "%s position %d is not in select list", clauseName, n)
		}
		found = int(n) - 1
	case *ast.ColumnRef:
		for i, c := range l.Output[:l.visible] {
			if len(e.Names) > 1 || c.Name != e.Names[0] {
				continue
			}
			if found >= 0 && !expr.Equal(l.Values[found], l.Values[i]) {
				return 0, sql.Errorf(sql.AmbiguousColumn, e.Pos, "%s %q is ambiguous", clauseName, c.Name)
			}
			found = i
		}
	}
	if found < 0 {
		return found, nil
	}
	return found, l.clause.b.settleTarget(l.Project, found)
}

func (l *selectList) orderBy(items []ast.OrderItem) ([]logical.SortKey, error) {
	var keys []logical.SortKey
	for _, item := range items {
		i, err := l.key(item.Expr, "ORDER BY", "ordering")
		if err != nil {
			return nil, err
		}
		keys = append(keys, logical.SortKey{Column: l.Output[i], Order: vec.Order{Desc: item.Desc, NullsFirst: item.NullsComeFirst()}})
	}
	return keys, nil
}

// key returns the entry for an item of ORDER BY or DISTINCT ON, which needs an operator.
func (l *selectList) key(e ast.Expr, clauseName, operator string) (int, error) {
	i, err := l.find(e, clauseName)
	if err == nil && i < 0 {
		i, err = l.findOrAdd(e)
	}
	if err != nil {
		return 0, err
	}
	if l.clause.b.records[l.Output[i].ID] != nil {
		return 0, refuseRecord(ast.Start(e))
	}
	return i, checkComparable(l.Output[i].Type, operator, ast.Start(e))
}

func (l *selectList) findOrAdd(e ast.Expr) (int, error) {
	value, err := l.clause.typed(e)
	if err != nil {
		return 0, err
	}
	if i := indexOf(l.Values, value); i >= 0 {
		return i, nil
	}
	if !l.hasExtras() {
		l.extraPos = ast.Start(e)
	}
	name, _ := l.clause.b.columnName(e)
	l.add(name, value)
	return len(l.Values) - 1, checkListLength(len(l.Values), e.Position())
}

func indexOf(list []*expr.Expr, e *expr.Expr) int {
	return slices.IndexFunc(list, func(other *expr.Expr) bool { return expr.Equal(e, other) })
}

// checkComparable refuses json, the one type without equality or order.
func checkComparable(t types.Type, operator string, pos sql.Pos) error {
	if t.ID != types.JSON {
		return nil
	}
	return sql.Errorf(sql.UndefinedFunction, pos, "could not identify an %s operator for type %s", operator, t).
		WithHint("Cast the value to jsonb.")
}

const unnamed = "?column?"

// columnName returns the name that PostgreSQL gives to a column computed by e.
// A name that is not strong yields to that of a cast or CASE around it.
func (b *Binder) columnName(e ast.Expr) (name string, strong bool) {
	switch e := e.(type) {
	case *ast.ColumnRef:
		return e.Names[len(e.Names)-1], true
	case *ast.Call:
		return e.Name, true
	case *ast.Field:
		return e.Name, true
	case *ast.Row:
		return "row", true
	case *ast.Array:
		return "array", true
	case *ast.Subquery:
		if e.Kind == ast.ExistsSubquery {
			return "exists", true
		}
		return b.subqueryNames[e], true
	case *ast.Subscript:
		return b.columnName(e.Arg)
	case *ast.Slice:
		return b.columnName(e.Arg)
	case *ast.Collate:
		return b.columnName(e.Arg)
	case *ast.Cast:
		if name, strong := b.columnName(e.Arg); strong {
			return name, true
		}
		return e.Type.Name, false
	case *ast.Case:
		if name, strong := b.columnName(e.Else); strong {
			return name, true
		}
		return "case", false
	}
	return unnamed, false
}
