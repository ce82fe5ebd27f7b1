package bind

import (
	"freshet/planner/logical"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/expr"
	"freshet/sql/fn"
)

// rowClause is for expressions over one row of r. A column's ID is its ordinal,
// so the results need no lowering.
func (b *Binder) rowClause(r *catalog.Relation, name string) clause {
	columns := make([]logical.Column, len(r.Columns))
	for i, c := range r.Columns {
		columns[i] = logical.Column{ID: logical.ID(i), Name: c.Name, Type: c.Type}
	}
	return clause{b: b, scope: &scope{tables: []*table{relationTable(r, columns)}, detached: true}, name: name, stored: true}
}

// Check binds a check constraint over the columns of r.
func (b *Binder) Check(r *catalog.Relation, e ast.Expr) (*expr.Expr, error) {
	condition, err := b.rowClause(r, "check constraints").condition(e, "CHECK")
	if err != nil {
		return nil, err
	}
	if expr.Volatility(condition) > fn.Zoned {
		return nil, Unsupported(ast.Start(e), "a check constraint that depends on more than its row", "Check the value in the statement that writes it.")
	}
	return expr.Fold(condition, b.env)
}

// Default binds the default value of a column.
func (b *Binder) Default(column catalog.Column, e ast.Expr) (*expr.Expr, error) {
	value, err := clause{b: b, scope: &scope{}, name: "DEFAULT expressions", stored: true}.expr(e)
	if err != nil && sql.AsError(err).Code == sql.UndefinedColumn {
		return nil, sql.Errorf(sql.FeatureNotSupported, sql.AsError(err).Pos, "cannot use column reference in DEFAULT expression").
			WithHint("Use a generated column.")
	}
	if err == nil {
		value, err = b.assign(value, column, ast.Start(e))
	}
	if err != nil {
		return nil, err
	}
	return expr.Fold(value, b.env)
}

// Generated binds the value of a column of r over the others. If the column's
// type is unknown, the value keeps its own.
func (b *Binder) Generated(r *catalog.Relation, column catalog.Column, e ast.Expr) (*expr.Expr, error) {
	value, err := b.rowClause(r, "column generation expressions").expr(e)
	if err == nil && isUnknown(column.Type) {
		value, err = b.settle(value)
	} else if err == nil {
		value, err = b.assign(value, column, ast.Start(e))
	}
	if err != nil {
		return nil, err
	}
	if expr.Volatility(value) > fn.Zoned {
		return nil, sql.Errorf(sql.InvalidObjectDefinition, ast.Start(e), "generation expression is not immutable").
			WithHint("Use a DEFAULT for a value such as now().")
	}
	return expr.Fold(value, b.env)
}

// WatermarkDelay returns by how many microseconds e lags behind a column of r.
func (b *Binder) WatermarkDelay(r *catalog.Relation, column int, e ast.Expr) (int64, error) {
	value, err := b.rowClause(r, "WATERMARK").expr(e)
	if err == nil {
		value, err = expr.Fold(value, b.env)
	}
	if err != nil {
		return 0, err
	}
	if shifted, micros, ok := logical.Shift(value, true); ok && shifted == column && micros <= 0 {
		return -micros, nil
	}
	return 0, sql.Errorf(sql.InvalidParameterValue, ast.Start(e), "a watermark must be its column minus a fixed interval").
		WithHint("Write WATERMARK FOR %[1]s AS %[1]s - INTERVAL '5 seconds'.", ast.QuoteIdent(r.Columns[column].Name))
}

// assign converts a value for storing in a column.
func (b *Binder) assign(value *expr.Expr, column catalog.Column, pos sql.Pos) (*expr.Expr, error) {
	result, err := b.cast(value, column.Type, fn.Assignment, pos)
	if cannotCoerce(err) {
		return nil, sql.Errorf(sql.DatatypeMismatch, pos, "column %q is of type %s but expression is of type %s",
			column.Name, column.Type.Unsized(), value.Type.Unsized()).WithHint("You will need to rewrite or cast the expression.")
	}
	return result, err
}

// ColumnIndex finds a column of r.
func ColumnIndex(r *catalog.Relation, name ast.Ident) (int, error) {
	names := make([]string, len(r.Columns))
	for i, c := range r.Columns {
		if names[i] = c.Name; c.Name == name.Name {
			return i, nil
		}
	}
	missing := sql.Errorf(sql.UndefinedColumn, name.Pos, "column %q of relation %q does not exist", name.Name, r.Name)
	if near := sql.Nearest(name.Name, names); near != "" {
		missing = missing.WithHint("Did you mean %q?", near)
	}
	return 0, missing
}

// ColumnIndexes finds columns of r, none of which may be named twice.
func ColumnIndexes(r *catalog.Relation, names []ast.Ident) ([]int, error) {
	indexes, seen := make([]int, len(names)), map[string]bool{}
	for i, name := range names {
		var err error
		if indexes[i], err = ColumnIndex(r, name); err != nil {
			return nil, err
		}
		if seen[name.Name] {
			return nil, sql.Errorf(sql.DuplicateColumn, name.Pos, "column %q specified more than once", name.Name)
		}
		seen[name.Name] = true
	}
	return indexes, nil
}
