package pgcatalog

import (
	"strings"

	"freshet/planner/restate"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/parse"
)

// written is the SQL within a definition as its author wrote it, with today's names.
type written struct {
	query  string
	values []string // the default or generation expression of each column
	checks []string
}

func asWritten(c *catalog.Catalog, r *catalog.Relation) *written {
	w, names := &written{}, r.ColumnNames()
	for i, name := range names {
		names[i] = ast.QuoteIdent(name)
	}
	// What follows stands unless the statement has better.
	for _, column := range r.Columns {
		w.values = append(w.values, computedValue(r, column, names))
	}
	for _, check := range r.Checks {
		w.checks = append(w.checks, expr.Format(check.Condition, names))
	}
	if r.Kind == catalog.System {
		return w
	}
	statements, err := parse.Statements(restate.Definition(c, r))
	if err != nil || len(statements) != 1 {
		return w
	}
	switch s := statements[0].(type) {
	case *ast.CreateView:
		w.query = withColumnNames(s.QueryText, s.Columns, names)
	case *ast.CreateSink:
		if w.query = s.QueryText; s.Query == nil {
			w.query = "SELECT " + strings.Join(names, ", ") + " FROM " + spell(s.From.Schema, s.From.Name)
		}
	case *ast.CreateTable:
		w.readTable(r, s)
	}
	return w
}

// withColumnNames makes a view's query yield the names that a list gave its columns.
func withColumnNames(query string, listed []ast.Ident, names []string) string {
	if len(listed) == 0 {
		return query
	}
	return "SELECT * FROM (" + query + ") AS query (" + strings.Join(names, ", ") + ")"
}

func computedValue(r *catalog.Relation, c catalog.Column, names []string) string {
	switch {
	case c.Serial: // tools know a serial column by this form
		return "nextval(" + quoteLiteral(spell(unlessPublic(r.Schema), r.Name+"_"+c.Name+"_seq")) + "::regclass)"
	case c.Generated != nil:
		return expr.Format(c.Generated, names)
	case hasValue(c):
		return expr.Format(c.Default, names)
	}
	return ""
}

func hasValue(c catalog.Column) bool {
	return c.Generated != nil || c.Default != nil && !c.Default.IsNull()
}

func (w *written) readTable(r *catalog.Relation, s *ast.CreateTable) {
	for i, def := range s.Columns {
		if def.Generated != nil {
			w.values[i] = enclosed(def.Generated)
		} else if def.Default != nil && hasValue(r.Columns[i]) {
			w.values[i] = defaultText(def.Default, r.Columns[i])
		}
	}
	var checks []string
	for _, c := range s.Constraints {
		if c.Kind == ast.Check {
			checks = append(checks, c.Check.Text)
		}
	}
	if len(checks) == len(w.checks) {
		w.checks = checks
	}
}

// defaultText spells a literal as PostgreSQL does, because ORMs read its value.
func defaultText(e *ast.TextExpr, c catalog.Column) string {
	literal, ok := e.Expr.(*ast.Literal)
	switch category := fn.CategoryOf(c.Type); {
	case !ok:
	case category == fn.Booleans && c.Default.Op == expr.OpConstant:
		return c.Default.String()
	case literal.Kind == ast.StringLiteral:
		return quoteLiteral(literal.Text) + "::" + formatType(c.Type.OID(), -1, true)
	}
	return enclosed(e)
}

// enclosed puts an operation in parentheses, so that tools can paste it anywhere.
func enclosed(e *ast.TextExpr) string {
	switch e.Expr.(type) {
	case *ast.Literal, *ast.Call, *ast.Cast, *ast.ColumnRef, *ast.Array:
		return e.Text
	}
	return "(" + e.Text + ")"
}

func quoteLiteral(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// spell quotes a name, and qualifies it unless schema is empty.
func spell(schema, name string) string {
	if schema == "" {
		return ast.QuoteIdent(name)
	}
	return ast.QuoteIdent(schema) + "." + ast.QuoteIdent(name)
}

func unlessPublic(schema string) string {
	if schema == catalog.PublicSchema {
		return ""
	}
	return schema
}

func (c *class) viewDefinition() string {
	if c.Kind == catalog.Index || c.written().query == "" {
		return ""
	}
	return " " + c.written().query + ";"
}

func (c *class) columnList(places []int) string {
	names := make([]string, len(places))
	for i, place := range places {
		names[i] = ast.QuoteIdent(c.Columns[place].Name)
	}
	return "(" + strings.Join(names, ", ") + ")"
}

func (r *Reader) indexDefinition(index *class, pretty bool) string {
	statement, table := "CREATE INDEX ", spell(index.Schema, index.table.Name)
	if index.Index.Unique {
		statement = "CREATE UNIQUE INDEX "
	}
	if pretty {
		table = r.className(index.table)
	}
	return statement + ast.QuoteIdent(index.Name) + " ON " + table + " USING btree " + index.table.columnList(index.Index.Columns)
}

func (c *constraint) condition() string { return "(" + c.table.written().checks[c.check] + ")" }

func (c *constraint) definition(pretty bool) string {
	switch {
	case c.kind != 'c':
		return c.typeName() + " " + c.table.columnList(c.columns)
	case pretty:
		return "CHECK " + c.condition()
	}
	return "CHECK (" + c.condition() + ")"
}

func (c *constraint) typeName() string {
	return map[byte]string{'p': "PRIMARY KEY", 'u': "UNIQUE", 'c': "CHECK"}[c.kind]
}
