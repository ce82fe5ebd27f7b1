package bind

import (
	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/expr"
)

// Write is a bound INSERT, UPDATE or DELETE. It is complete but for its plan,
// which is Input once lowered.
type Write struct {
	plan.Write
	Input logical.Node
}

// writable finds a table that SQL can change in the given way.
func (b *Binder) writable(name ast.Name, kind plan.WriteKind) (*catalog.Relation, error) {
	r, err := b.Relation(name)
	if err != nil {
		return nil, err
	}
	refusal := sql.Errorf(sql.WrongObjectType, name.Pos, "cannot change %s %q", r.Kind, r.DisplayName())
	switch {
	case r.Kind == catalog.System:
		refusal.Code = sql.InsufficientPrivilege
		return nil, refusal.WithHint("It describes the server, and can only be read.")
	case r.Kind == catalog.Source || r.Kind == catalog.Table && r.Connector != nil:
		return nil, refusal.WithHint("Its rows come from its connector. Write to what the connector reads.")
	case r.Kind != catalog.Table:
		return nil, refusal.WithHint("Change the tables that it reads.")
	case r.AppendOnly && kind != plan.Insert:
		return nil, sql.Errorf(sql.FeatureNotSupported, name.Pos, "cannot update or delete rows of append-only table %q", r.DisplayName()).
			WithHint("Create the table without APPEND ONLY if its rows change.")
	}
	return r, nil
}

// finish binds RETURNING.
func (b *Binder) finish(kind plan.WriteKind, r *catalog.Relation, input logical.Node, alias ast.Ident, returning []ast.Target) (*Write, error) {
	c := b.rowClause(r, "RETURNING")
	c.stored = false
	if err := c.scope.tables[0].rename(ast.Alias{Name: alias.Name}); err != nil {
		return nil, err
	}
	list, err := c.selectList(returning)
	if err != nil {
		return nil, err
	}
	w := &Write{Write: plan.Write{Kind: kind, Table: r}, Input: input}
	for i := range list.Values {
		if err := b.settleTarget(list.Project, i); err != nil {
			return nil, err
		}
		w.Returning = append(w.Returning, list.Values[i])
		w.ReturningColumns = append(w.ReturningColumns, plan.Column{Name: list.Output[i].Name, Type: list.Output[i].Type})
	}
	return w, nil
}

// matching returns the rows of r that an UPDATE or DELETE applies to.
func (b *Binder) matching(r *catalog.Relation, with ast.With, alias ast.Ident, where ast.Expr) (logical.Node, *scope, error) {
	outer, err := b.with(nil, with)
	if err != nil {
		return nil, nil, err
	}
	scan := b.scan(r, nil)
	s := &scope{parent: outer, tables: []*table{relationTable(r, scan.Output)}}
	if err := s.tables[0].rename(ast.Alias{Name: alias.Name}); err != nil {
		return nil, nil, err
	}
	node, err := b.where(s, scan, where)
	return node, s, err
}

// Delete binds DELETE.
func (b *Binder) Delete(s *ast.Delete) (*Write, error) {
	if len(s.Using) > 0 {
		return nil, Unsupported(s.Using[0].Position(), "DELETE with USING", "Select the keys first, and delete with WHERE key IN (...).")
	}
	r, err := b.writable(s.Table, plan.Delete)
	if err != nil {
		return nil, err
	}
	node, _, err := b.matching(r, s.With, s.Alias, s.Where)
	if err != nil {
		return nil, err
	}
	return b.finish(plan.Delete, r, node, s.Alias, s.Returning)
}

// Update binds UPDATE.
func (b *Binder) Update(s *ast.Update) (*Write, error) {
	if len(s.From) > 0 {
		return nil, Unsupported(s.From[0].Position(), "UPDATE with FROM", "Select the new values first, and update with them.")
	}
	r, err := b.writable(s.Table, plan.Update)
	if err != nil {
		return nil, err
	}
	node, scope, err := b.matching(r, s.With, s.Alias, s.Where)
	if err != nil {
		return nil, err
	}
	old := node.Columns()
	values, err := clause{b: b, scope: scope, name: "UPDATE"}.assignments(r, s.Set)
	if err != nil {
		return nil, err
	}
	for i, value := range values {
		if value == nil {
			values[i] = old[i].Ref()
		}
	}
	return b.finish(plan.Update, r, b.wholeRow(r, node, old, values), s.Alias, s.Returning)
}

// assignments returns the new value of each column of r, or nil if it has none.
func (c clause) assignments(r *catalog.Relation, set []ast.Assignment) ([]*expr.Expr, error) {
	values := make([]*expr.Expr, len(r.Columns))
	for _, a := range set {
		i, err := ColumnIndex(r, a.Column)
		if err != nil {
			return nil, err
		}
		if values[i] != nil {
			return nil, sql.Errorf(sql.SyntaxError, a.Column.Pos, "multiple assignments to same column %q", a.Column.Name)
		}
		if values[i], err = c.columnValue(a.Value, r.Columns[i]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// columnValue binds what INSERT or UPDATE stores in a column, which may be DEFAULT.
func (c clause) columnValue(e ast.Expr, column catalog.Column) (*expr.Expr, error) {
	if _, ok := e.(*ast.Default); ok {
		return defaultOf(column), nil
	}
	if err := checkNotGenerated(column, e.Position()); err != nil {
		return nil, err
	}
	if literal, ok := e.(*ast.Literal); ok {
		if value := c.b.storedLiteral(literal, column.Type); value != nil {
			return value, nil
		}
	}
	value, err := c.expr(e)
	if err != nil {
		return nil, err
	}
	return c.b.assign(value, column, ast.Start(e))
}

func checkNotGenerated(column catalog.Column, pos sql.Pos) error {
	if column.Generated == nil {
		return nil
	}
	return sql.Errorf(sql.GeneratedAlways, pos, "cannot store a non-DEFAULT value in column %q", column.Name).
		WithDetail("Column %q is a generated column.", column.Name)
}

func defaultOf(column catalog.Column) *expr.Expr {
	if column.Default != nil {
		return column.Default
	}
	return expr.Null(column.Type)
}

// wholeRow yields the kept columns of input and then a row of r. Its values are
// over input, and nil stands for the default. Generated columns are computed in
// a second step, so that they see the very value of a volatile default.
func (b *Binder) wholeRow(r *catalog.Relation, input logical.Node, kept []logical.Column, values []*expr.Expr) logical.Node {
	stored, byOrdinal := passing(input, kept), logical.Definitions{}
	for i, c := range r.Columns {
		if c.Generated != nil {
			continue
		}
		value, column := values[i], b.newColumn(c.Name, c.Type)
		if value == nil {
			value = defaultOf(c)
		}
		stored.Add(column, value)
		byOrdinal[logical.ID(i)] = column.Ref()
	}
	whole := passing(stored, kept)
	for i, c := range r.Columns {
		value := byOrdinal[logical.ID(i)]
		if c.Generated != nil {
			value = byOrdinal.Inline(c.Generated)
		}
		whole.Add(b.newColumn(c.Name, c.Type), value)
	}
	return whole
}
