package bind

import (
	"slices"

	"freshet/planner/logical"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/expr"
)

// grouping collects the aggregate calls and group keys of one SELECT. The select
// list is first bound over FROM, with a column in place of each call; lift then
// restates it over the groups.
type grouping struct {
	b      *Binder
	scope  *scope
	inputs logical.Project // what the keys and calls read
	keys   []logical.Column
	values []*expr.Expr // of the keys, over FROM
	calls  []logical.AggregateCall

	written int // how many of the keys GROUP BY names
	groupingSets
	groupingCalls []groupingCall
}

// apply binds GROUP BY and HAVING, and returns the input of the select list.
func (g *grouping) apply(input logical.Node, sel *ast.Select, list *selectList) (logical.Node, error) {
	var having *expr.Expr
	var err error
	if sel.Having != nil {
		if having, err = list.clause.condition(sel.Having, "HAVING"); err != nil {
			return nil, err
		}
	}
	if having == nil && len(sel.GroupBy) == 0 && len(g.calls) == 0 && len(g.groupingCalls) == 0 {
		return input, nil
	}
	if err := g.groupBy(sel, list); err != nil {
		return nil, err
	}
	g.written = len(g.keys)
	for i, value := range list.Values {
		if list.Values[i], err = g.lift(value); err != nil {
			return nil, err
		}
	}
	if having != nil {
		if having, err = g.lift(having); err != nil {
			return nil, err
		}
	}
	g.inputs.Input = input
	node := &logical.Aggregate{Input: &g.inputs, Group: g.keys, Calls: g.calls}
	if len(g.sets) > 1 {
		g.expandSets(node)
	}
	if having == nil {
		return node, nil
	}
	return &logical.Filter{Input: node, Condition: having}, nil
}

// groupByExpr returns the position of e among the keys.
func (g *grouping) groupByExpr(e ast.Expr, list *selectList) (int, error) {
	value, err := g.keyValue(e, list)
	if err != nil {
		return 0, err
	}
	name := g.describe(value)
	if i := indexOf(list.Values, value); i >= 0 && list.Output[i].Name != unnamed {
		name = list.Output[i].Name
	}
	g.key(name, value)
	if err := checkListLength(len(g.keys), e.Position()); err != nil {
		return 0, err
	}
	return indexOf(g.values, value), checkComparable(value.Type, "equality", ast.Start(e))
}

// keyValue binds an item of GROUP BY. Unlike in ORDER BY, a column of FROM wins
// over an alias of the same name.
func (g *grouping) keyValue(e ast.Expr, list *selectList) (*expr.Expr, error) {
	if ref, ok := e.(*ast.ColumnRef); !ok || len(g.scope.named(ref.Names[0])) == 0 {
		i, err := list.find(e, "GROUP BY")
		if err != nil {
			return nil, err
		}
		if i >= 0 && g.results().Touches(list.Values[i]) {
			return nil, sql.Errorf(sql.GroupingError, e.Position(), "aggregate functions are not allowed in GROUP BY")
		}
		if i >= 0 {
			return list.Values[i], nil
		}
	}
	return clause{b: g.b, scope: g.scope, name: "GROUP BY"}.typed(e)
}

func (g *grouping) results() logical.Set {
	results := logical.Set{}
	for _, call := range g.calls {
		results.Add(call.Output)
	}
	for _, call := range g.groupingCalls {
		results.Add(call.output)
	}
	return results
}

// describe names a value over FROM for EXPLAIN.
func (g *grouping) describe(value *expr.Expr) string {
	var names []string
	dense := expr.Remap(value, func(id int) int {
		_, f := g.scope.owner(logical.ID(id))
		names = append(names, f.Name)
		return len(names) - 1
	})
	if folded, err := expr.Fold(dense, g.b.env); err == nil {
		dense = folded
	}
	return expr.Format(dense, names)
}

// input returns a column that holds value for the aggregate to read.
func (g *grouping) input(name string, value *expr.Expr) logical.Column {
	if i := indexOf(g.inputs.Values, value); i >= 0 {
		return g.inputs.Output[i]
	}
	c := g.b.newColumn(name, value.Type)
	g.inputs.Add(c, value)
	return c
}

// key returns the group key with a value, which it adds if it is new.
func (g *grouping) key(name string, value *expr.Expr) logical.Column {
	if i := indexOf(g.values, value); i >= 0 {
		return g.keys[i]
	}
	c := g.input(name, value)
	g.keys, g.values = append(g.keys, c), append(g.values, value)
	return c
}

// call returns the column that holds the result of call, which it adds if it is new.
func (g *grouping) call(call logical.AggregateCall) logical.Column {
	for _, c := range g.calls {
		if c.SameAs(call) {
			return c.Output
		}
	}
	g.calls = append(g.calls, call)
	return call.Output
}

// lift restates e over the group keys.
func (g *grouping) lift(e *expr.Expr) (*expr.Expr, error) {
	// Of equal constants, only the entry that GROUP BY names is a key.
	if len(e.Args) == 0 && e.Op != expr.OpColumn && !slices.Contains(g.values, e) {
		return e, nil
	}
	if i := indexOf(g.values, e); i >= 0 {
		return g.keys[i].Ref(), nil
	}
	if e.Op == expr.OpColumn {
		return g.liftColumn(e)
	}
	args := make([]*expr.Expr, len(e.Args))
	for i, arg := range e.Args {
		var err error
		if args[i], err = g.lift(arg); err != nil {
			return nil, err
		}
	}
	return e.WithArgs(args), nil
}

func (g *grouping) liftColumn(e *expr.Expr) (*expr.Expr, error) {
	for _, call := range g.groupingCalls {
		if call.output.ID == logical.ID(e.Index) {
			return g.liftGrouping(call)
		}
	}
	t, f := g.scope.owner(logical.ID(e.Index))
	if t == nil {
		return e, nil // the result of a call, or a column of an outer query
	}
	if g.groupsByPrimaryKey(t) {
		return g.key(f.Name, e).Ref(), nil // the key determines it, so no group splits
	}
	return nil, sql.Errorf(sql.GroupingError, g.b.positions[e],
		"column %q must appear in the GROUP BY clause or be used in an aggregate function", t.qualify(f))
}

func (g *grouping) groupsByPrimaryKey(t *table) bool {
	r := t.relation
	if r == nil || r.Kind != catalog.Table || !r.PromisesKey() {
		return false
	}
	return !slices.ContainsFunc(r.Key, func(i int) bool {
		key := indexOf(g.values, t.fields[i].Ref())
		return key < 0 || g.bits[key] != 0
	})
}
