// Package restate says how to create a relation as it is now. It starts from the
// statement that the user wrote, layout and comments included, and changes only
// the names that have changed since or that depend on a search path.
package restate

import (
	"cmp"
	"slices"
	"strings"

	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/parse"
	"freshet/sql/parse/lex"
)

// Definition returns the CREATE statement of r.
func Definition(c *catalog.Catalog, r *catalog.Relation) string {
	if r.Kind == catalog.Index {
		return index(r, c.Relation(r.Indexed()))
	}
	statements, err := parse.Statements(r.Definition)
	if err != nil || len(statements) != 1 {
		return r.Definition // in the syntax of another version
	}
	t := newText(r.Definition)
	switch s := statements[0].(type) {
	case *ast.CreateTable:
		t.rename(s.Name, r)
		t.renameColumns(s, r)
	case *ast.CreateView:
		t.rename(s.Name, r)
		if r.ColumnsRenamed {
			t.listColumns(s, r)
		}
	case *ast.CreateSink:
		t.rename(s.Name, r)
		t.wholeRelation = s.From.Pos
	}
	for _, ref := range r.References {
		t.follow(ref, c.Relation(ref.Relation))
	}
	return t.String()
}

// Table returns the CREATE statement of a table that has nothing but columns and options.
func Table(r *catalog.Relation, options []ast.Option) string {
	var columns, settings []string
	for _, c := range r.Columns {
		columns = append(columns, ast.QuoteIdent(c.Name)+" "+c.Type.String())
	}
	for _, o := range options {
		settings = append(settings, o.Name+" = '"+strings.ReplaceAll(o.Value, "'", "''")+"'")
	}
	statement := "CREATE TABLE " + spell(r) + " (" + strings.Join(columns, ", ") + ")"
	if len(settings) > 0 {
		statement += " WITH (" + strings.Join(settings, ", ") + ")"
	}
	return statement
}

// WithColumn returns the CREATE statement of a table with one more column, as
// an ALTER statement declares it.
func WithColumn(definition string, alter *ast.Alter, column ast.ColumnDef) string {
	from := newText(alter.Text)
	first := from.at(column.Name.Pos - alter.Pos + 1)
	added := alter.Text[from.tokens[first].Start:from.tokens[from.endOfItem(first)-1].End]

	t := newText(definition)
	open := slices.IndexFunc(t.tokens, func(token lex.Token) bool { return token.Is("(") })
	last := t.endOfList(open) - 1
	if last > open {
		added = ", " + added
	}
	end := t.tokens[last].End
	return definition[:end] + added + definition[end:]
}

func index(r, table *catalog.Relation) string {
	statement := "CREATE INDEX "
	if r.Index.Unique {
		statement = "CREATE UNIQUE INDEX "
	}
	var columns []string
	for _, c := range r.Index.Columns {
		columns = append(columns, table.Columns[c].Name)
	}
	return statement + ast.QuoteIdent(r.Name) + " ON " + spell(table) + " " + nameList(columns)
}

// spell returns the name of r under the default search path.
func spell(r *catalog.Relation) string {
	if r.Schema == catalog.PublicSchema {
		return ast.QuoteIdent(r.Name)
	}
	return ast.QuoteIdent(r.Schema) + "." + ast.QuoteIdent(r.Name)
}

func nameList(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = ast.QuoteIdent(name)
	}
	return "(" + strings.Join(quoted, ", ") + ")"
}

// rename makes a name mean r.
func (t *text) rename(name ast.Name, r *catalog.Relation) {
	if name.Name != r.Name || cmp.Or(name.Schema, catalog.PublicSchema) != r.Schema {
		t.replaceName(name.Pos, spell(r))
	}
}

func (t *text) renameColumns(s *ast.CreateTable, r *catalog.Relation) {
	now := map[string]string{}
	var idents []ast.Ident
	var exprs []*ast.TextExpr
	for i, c := range s.Columns {
		now[c.Name.Name], idents, exprs = r.Columns[i].Name, append(idents, c.Name), append(exprs, c.Generated)
	}
	for i, include := range s.Includes {
		now[include.Name.Name], idents = r.Columns[len(s.Columns)+i].Name, append(idents, include.Name)
	}
	for _, c := range s.Constraints {
		idents, exprs = append(idents, c.Columns...), append(exprs, c.Check)
	}
	if w := s.Watermark; w != nil {
		idents, exprs = append(idents, w.Column), append(exprs, &w.Expr)
	}
	for _, ident := range idents {
		if now[ident.Name] != ident.Name {
			t.replaceName(ident.Pos, ast.QuoteIdent(now[ident.Name]))
		}
	}
	for _, e := range slices.DeleteFunc(exprs, func(e *ast.TextExpr) bool { return e == nil }) {
		ast.Inspect(e.Expr, func(e ast.Expr) bool {
			if ref, ok := e.(*ast.ColumnRef); ok {
				if name := ref.Names[len(ref.Names)-1]; now[name] != name || len(ref.Names) > 1 {
					t.replaceName(ref.Pos, ast.QuoteIdent(now[name]))
				}
			}
			return true
		})
	}
}

// listColumns names all columns of a view after its name.
func (t *text) listColumns(s *ast.CreateView, r *catalog.Relation) {
	first := t.at(s.Name.Pos)
	last := t.endOfName(first) - 1
	if len(s.Columns) > 0 {
		last = t.endOfList(last + 1)
	}
	t.edits[first] = edit{last, spell(r) + " " + nameList(r.ColumnNames())}
}
