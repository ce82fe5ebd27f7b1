package planner

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"freshet/planner/bind"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/parse/lex"
	"freshet/sql/types"
)

const maxIndexColumns = 32 // as in PostgreSQL

// createIndex takes DESC, NULLS FIRST and INCLUDE as given: an index finds rows
// and never orders them, and it holds whole rows.
func (p *planner) createIndex(s *ast.CreateIndex) (plan.Statement, error) {
	r, err := p.binder.Relation(s.Table)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(checkOwned(r, s.Table.Pos), checkIndexClauses(r, s)); err != nil {
		return nil, err
	}
	if _, err := bind.ColumnIndexes(r, s.Include); err != nil {
		return nil, err
	}
	var columns []ast.Ident
	for _, key := range s.Keys {
		ref, ok := key.Expr.(*ast.ColumnRef)
		if !ok || len(ref.Names) > 1 {
			return nil, bind.Unsupported(ast.Start(key.Expr), "an index on an expression", "Compute it in a generated column or a materialized view, and index that.")
		}
		columns = append(columns, ast.Ident{Pos: ref.Pos, Name: ref.Names[0]})
	}
	index, err := p.newIndex(r, columns, s.Unique)
	if err != nil {
		return nil, err
	}
	if index.Name = s.Name.Name; index.Name == "" {
		index.Name = p.indexName(r, columns, "idx", nil)
	}
	index.Inputs = []catalog.ID{r.ID}
	return &plan.Create{Relation: index, IfNotExists: s.IfNotExists, Catalog: p.Catalog}, nil
}

func checkIndexClauses(r *catalog.Relation, s *ast.CreateIndex) error {
	switch method := s.Method.Name; {
	case r.Kind != catalog.Table && r.Kind != catalog.MaterializedView:
		return sql.Errorf(sql.WrongObjectType, s.Table.Pos, "cannot create index on %s %q", r.Kind, r.DisplayName()).
			WithHint("Only tables and materialized views store rows.")
	case method != "" && method != "btree" && method != "hash":
		return bind.Unsupported(s.Method.Pos, "index method "+method, "Leave USING out: an index serves equalities, lists and ranges.")
	case s.Where != nil:
		return bind.Unsupported(ast.Start(s.Where.Expr), "a partial index", "Index all rows, or a generated column that is NULL for the others.")
	case len(s.Options) > 0:
		return bind.Unsupported(s.Options[0].Pos, "an option of an index", "Leave WITH out.")
	}
	return nil
}

// newIndex describes an index of r, but for its name and its input.
func (p *planner) newIndex(r *catalog.Relation, names []ast.Ident, unique bool) (*catalog.Relation, error) {
	if len(names) > maxIndexColumns {
		return nil, sql.Errorf(sql.TooManyColumns, names[maxIndexColumns].Pos, "cannot use more than %d columns in an index", maxIndexColumns)
	}
	columns, err := keyColumns(r, names)
	if err != nil {
		return nil, err
	}
	// Only a write through SQL can be refused.
	implied := (r.PromisesKey() || r.Keyed && r.Kind == catalog.Table) && !slices.ContainsFunc(r.Key, func(c int) bool { return !slices.Contains(columns, c) })
	if unique && !implied && (r.Kind != catalog.Table || r.Connector != nil) {
		return nil, bind.Unsupported(names[0].Pos, "a unique index that the key of a "+string(r.Kind)+" does not imply", "Create a plain index.").
			WithDetail("The rows of %q come from its inputs, which no index can refuse.", r.DisplayName())
	}
	return &catalog.Relation{Schema: r.Schema, Kind: catalog.Index, Zone: r.Zone, Index: &catalog.IndexSpec{Columns: columns, Unique: unique}}, nil
}

// keyColumns finds the columns of a key or an index.
func keyColumns(r *catalog.Relation, names []ast.Ident) ([]int, error) {
	columns, err := bind.ColumnIndexes(r, names)
	for place, i := range columns {
		if r.Columns[i].Type.ID == types.JSON {
			return nil, sql.Errorf(sql.UndefinedObject, names[place].Pos, "data type json cannot be part of a key").WithHint("Use jsonb.")
		}
	}
	return columns, err
}

// indexName makes up a name that neither the catalog nor the siblings have.
func (p *planner) indexName(r *catalog.Relation, columns []ast.Ident, suffix string, siblings []*catalog.Relation) string {
	stem := r.Name
	for _, c := range columns {
		stem += "_" + c.Name
	}
	for n, ending := 1, "_"+suffix; ; n, ending = n+1, "_"+suffix+strconv.Itoa(n) {
		name := strings.ToValidUTF8(stem[:min(len(stem), lex.MaxNameBytes-len(ending))], "") + ending
		if p.Catalog.Lookup(r.Schema, name) == nil && !hasName(siblings, name) {
			return name
		}
	}
}

func hasName(relations []*catalog.Relation, name string) bool {
	return slices.ContainsFunc(relations, func(r *catalog.Relation) bool { return r.Name == name })
}

// uniqueIndexes returns an index for each UNIQUE constraint of a new table.
func (p *planner) uniqueIndexes(r *catalog.Relation, constraints []ast.Constraint) (indexes []*catalog.Relation, err error) {
	for _, c := range constraints {
		if c.Kind != ast.Unique {
			continue
		}
		if r.Kind == catalog.Source {
			return nil, bind.Unsupported(c.Pos, "a UNIQUE constraint on a source", "A source stores nothing to enforce it with. Leave it out.")
		}
		index, err := p.newIndex(r, c.Columns, true)
		if err != nil {
			return nil, err
		}
		if c.Name != "" && (c.Name == r.Name || hasName(indexes, c.Name) || hasConstraint(r, c.Name)) {
			return nil, sql.Errorf(sql.DuplicateTable, c.Pos, "relation %q already exists", c.Name)
		}
		index.Name, index.Index.Constraint = cmp.Or(c.Name, p.indexName(r, c.Columns, "key", indexes)), true
		indexes = append(indexes, index)
	}
	return indexes, nil
}
