package bind

import (
	"slices"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/expr"
)

// source is a part of FROM: its rows, and the tables by which names find its columns.
type source struct {
	node   logical.Node
	tables []*table
}

// from binds a FROM clause, and returns the scope of the query that it is in.
func (b *Binder) from(outer *scope, items []ast.TableExpr) (logical.Node, *scope, error) {
	if len(items) == 0 {
		return logical.OneRow(), &scope{parent: outer}, nil
	}
	all, err := b.source(outer, nil, items[0])
	for _, item := range items[1:] {
		if err == nil {
			all, err = b.joinTo(outer, nil, all, &ast.Join{Pos: item.Position(), Kind: ast.CrossJoin, Right: item})
		}
	}
	return all.node, &scope{parent: outer, tables: all.tables}, err
}

// source binds an item of FROM. Those that are lateral see the tables before it.
func (b *Binder) source(outer *scope, before []*table, item ast.TableExpr) (source, error) {
	lateral := false
	switch item := item.(type) {
	case *ast.Join:
		left, err := b.source(outer, before, item.Left)
		if err != nil {
			return source{}, err
		}
		return b.joinTo(outer, before, left, item)
	case *ast.DerivedTable:
		lateral = item.Lateral
	case *ast.TableFunc:
		lateral = true
	}
	if lateral {
		outer = &scope{parent: outer, tables: before}
	} else if len(before) > 0 {
		outer = &scope{parent: outer, unreachable: before}
	}
	node, t, err := b.fromItem(outer, item)
	return source{node, []*table{t}}, err
}

// countJoin accounts for one more join or subquery.
func (b *Binder) countJoin(pos sql.Pos) error {
	if b.joins++; b.joins > logical.MaxJoins {
		return sql.Errorf(sql.StatementTooComplex, pos, "a statement can have at most %d joins and subqueries", logical.MaxJoins).
			WithHint("Make a materialized view of a part of it.")
	}
	return nil
}

var joinKinds = map[ast.JoinKind]plan.JoinKind{
	ast.InnerJoin: plan.InnerJoin, ast.CrossJoin: plan.InnerJoin, ast.LeftJoin: plan.LeftJoin, ast.RightJoin: plan.LeftJoin, ast.FullJoin: plan.FullJoin,
}

// joinTo binds all of a join but its left side.
func (b *Binder) joinTo(outer *scope, before []*table, left source, item *ast.Join) (source, error) {
	if ref, ok := item.Right.(*ast.TableRef); ok && ref.AsOf != nil {
		return b.joinSystemTime(outer, before, left, *item, *ref)
	}
	if err := b.countJoin(item.Pos); err != nil {
		return source{}, err
	}
	right, err := b.source(outer, slices.Concat(before, left.tables), item.Right)
	if err == nil {
		err = checkTableNames(left.tables, right.tables, item.Right.Position())
	}
	if err != nil {
		return source{}, err
	}
	j := &logical.Join{Kind: joinKinds[item.Kind], Left: left.node, Right: right.node}
	j.Lateral = logical.SetOf(left.node.Columns()...).ReadBy(right.node)
	switch {
	case j.Lateral && (item.Kind == ast.RightJoin || item.Kind == ast.FullJoin):
		return source{}, sql.Errorf(sql.InvalidColumnReference, item.Right.Position(), "invalid reference to the left side of a %s join", item.Kind).
			WithDetail("The combining JOIN type must be INNER or LEFT for a LATERAL reference.")
	case j.Lateral && item.AsOf:
		return source{}, Unsupported(item.Pos, "a lateral ASOF join", "Use ORDER BY and LIMIT 1 in the lateral subquery.")
	case item.Kind == ast.RightJoin:
		j.Left, j.Right = j.Right, j.Left
	}
	for _, t := range left.tables {
		t.padded = t.padded || item.Kind == ast.RightJoin || item.Kind == ast.FullJoin
	}
	for _, t := range right.tables {
		t.padded = t.padded || item.Kind == ast.LeftJoin || item.Kind == ast.FullJoin
	}
	joined := source{j, slices.Concat(left.tables, right.tables)}
	if item.On != nil {
		s := &scope{parent: outer, tables: joined.tables, unreachable: before}
		j.Condition, err = clause{b: b, scope: s, name: "JOIN conditions"}.condition(item.On, "JOIN/ON")
	} else if item.Kind != ast.CrossJoin {
		joined, err = b.joinUsing(j, left.tables, right.tables, item)
	}
	if err == nil && item.AsOf {
		err = findNearest(j, item.Pos)
	}
	if err != nil || item.Alias.Name == "" {
		return joined, err
	}
	whole := newTable("", (&scope{tables: joined.tables}).visible())
	return source{joined.node, []*table{whole}}, whole.rename(item.Alias)
}

func checkTableNames(left, right []*table, pos sql.Pos) error {
	for _, r := range right {
		for _, l := range left {
			distinctRelations := l.relation != nil && r.relation != nil && l.relation != r.relation && !l.aliased && !r.aliased
			if l.name == r.name && l.name != "" && !distinctRelations {
				return sql.Errorf(sql.DuplicateAlias, pos, "table name %q specified more than once", l.name).WithHint("Give one of them an alias.")
			}
		}
	}
	return nil
}

// findNearest takes the inequality of an ASOF join out of its condition.
func findNearest(j *logical.Join, pos sql.Pos) error {
	sides, inequalities := j.Sides(), 0
	var rest []*expr.Expr
	for _, term := range expr.Conjuncts(j.Condition) {
		switch c, ok := sides.Comparison(term); {
		case ok && c.Orders():
			j.Nearest = term
			inequalities++
		case ok && c.Equates(), !sides.Left.Touches(term), !sides.Right.Touches(term):
			rest = append(rest, term)
		default:
			inequalities = 2
		}
	}
	if j.Condition = expr.And(rest...); inequalities != 1 {
		return sql.Errorf(sql.FeatureNotSupported, pos, "an ASOF join must compare its sides by equalities and exactly one inequality").
			WithHint("Write ON a.k = b.k AND a.ts >= b.ts, and put other conditions in WHERE.")
	}
	return nil
}

// joinUsing binds USING or NATURAL. Each pair of columns becomes one, which leads
// the join's columns; the two themselves are then only found through their tables.
func (b *Binder) joinUsing(j *logical.Join, left, right []*table, item *ast.Join) (source, error) {
	sides := [2]*scope{{tables: left}, {tables: right}}
	names := item.Using
	if item.Natural {
		names = commonNames(sides[0], sides[1], item.Pos)
	}
	merged, used := logical.Passing(j, j.Columns()), logical.Set{}
	var common []logical.Column
	for i, name := range names {
		if slices.ContainsFunc(names[:i], func(other ast.Ident) bool { return other.Name == name.Name }) {
			return source{}, sql.Errorf(sql.DuplicateColumn, name.Pos, "column name %q appears more than once in USING clause", name.Name)
		}
		pair, err := usingPair(sides, name)
		if err != nil {
			return source{}, err
		}
		used.Add(pair[:]...)
		value, equal, err := b.merge(pair, item.Kind, name.Pos)
		if err != nil {
			return source{}, err
		}
		j.Condition = expr.And(j.Condition, equal)
		column := logical.Column{ID: logical.ID(value.Index), Name: name.Name, Type: value.Type}
		if value.Op != expr.OpColumn {
			column = b.newColumn(name.Name, value.Type)
			merged.Add(column, value)
		}
		common = append(common, column)
	}
	result, whole := source{node: j}, newTable("", common)
	if len(merged.Output) > len(j.Columns()) {
		result.node = merged
	}
	for _, t := range slices.Concat(left, right) {
		if !t.qualifiedOnly {
			whole.fields = append(whole.fields, slices.DeleteFunc(slices.Clone(t.fields), func(f field) bool { return used[f.ID] })...)
		}
		covered := *t
		covered.qualifiedOnly = true
		result.tables = append(result.tables, &covered)
	}
	alias := newTable(item.UsingAlias.Name, common)
	alias.qualifiedOnly = true
	err := checkTableNames(result.tables, []*table{alias}, item.UsingAlias.Pos)
	result.tables = append(result.tables, whole, alias)
	return result, err
}

func commonNames(left, right *scope, pos sql.Pos) []ast.Ident {
	var names []ast.Ident
	others := right.visible()
	for _, c := range left.visible() {
		if slices.ContainsFunc(others, func(other logical.Column) bool { return other.Name == c.Name }) {
			names = append(names, ast.Ident{Pos: pos, Name: c.Name})
		}
	}
	return names
}

func usingPair(sides [2]*scope, name ast.Ident) (pair [2]logical.Column, err error) {
	for i, side := range []string{"left", "right"} {
		switch found := sides[i].named(name.Name); len(found) {
		case 0:
			return pair, sql.Errorf(sql.UndefinedColumn, name.Pos, "column %q specified in USING clause does not exist in %s table", name.Name, side)
		case 1:
			pair[i] = found[0]
		default:
			return pair, sql.Errorf(sql.AmbiguousColumn, name.Pos, "common column name %q appears more than once in %s table", name.Name, side)
		}
	}
	return pair, nil
}

// merge returns the value of a column of USING, and the condition that it stands for.
func (b *Binder) merge(pair [2]logical.Column, kind ast.JoinKind, pos sql.Pos) (value, equal *expr.Expr, err error) {
	values := []*expr.Expr{pair[0].Ref(), pair[1].Ref()}
	if _, err = b.unify("JOIN/USING", values, pos); err != nil {
		return nil, nil, err
	}
	equal, err = b.apply("=", pos, pair[0].Ref(), pair[1].Ref())
	switch {
	case kind == ast.FullJoin:
		return logical.Coalesce(values[0], values[1]), equal, err
	case kind == ast.RightJoin, kind == ast.InnerJoin && values[0].Op != expr.OpColumn && values[1].Op == expr.OpColumn:
		return values[1], equal, err
	}
	return values[0], equal, err
}
