package bind

import (
	"cmp"
	"slices"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
)

// names is what the binder knows and has learnt of the names of relations.
type names struct {
	searchPath []string
	database   string
	expanding  *catalog.Relation // the plain view whose query is being bound, if any

	inputs     []catalog.ID
	references []catalog.Reference
	origins    map[logical.ID]plan.Origin
}

// Inputs returns the relations that were named so far, also within plain views,
// by ascending ID.
func (b *Binder) Inputs() []catalog.ID {
	return slices.Compact(slices.Sorted(slices.Values(b.inputs)))
}

// References returns what the names in the statement itself have meant so far.
// Their positions count from start.
func (b *Binder) References(start sql.Pos) []catalog.Reference {
	references := slices.SortedFunc(slices.Values(b.references), func(a, b catalog.Reference) int { return cmp.Compare(a.Pos, b.Pos) })
	references = slices.CompactFunc(references, func(a, b catalog.Reference) bool { return a.Pos == b.Pos })
	for i := range references {
		references[i].Pos -= start - 1
	}
	return references
}

// Relation finds the relation with columns that name names.
func (b *Binder) Relation(name ast.Name) (*catalog.Relation, error) {
	if b.expanding != nil {
		return b.recall(name)
	}
	r, err := b.Object(name)
	if err != nil {
		return nil, err
	}
	if r.Kind == catalog.Index {
		return nil, sql.Errorf(sql.WrongObjectType, name.Pos, "%q is an index", r.DisplayName()).
			WithHint("Name %q: a query uses its indexes by itself.", b.catalog.Relation(r.Indexed()).DisplayName())
	}
	if b.inputs = append(b.inputs, r.ID); b.mode != OneOff {
		b.references = append(b.references, catalog.Reference{
			Pos: name.Pos, Qualified: name.Schema != "", Relation: r.ID, Schema: r.Schema, Name: r.Name, Columns: r.ColumnNames(),
		})
	}
	return r, nil
}

// recall returns an input of the view being expanded, with the names and the
// columns that it had when the view was created.
func (b *Binder) recall(name ast.Name) (*catalog.Relation, error) {
	for _, ref := range b.expanding.References {
		if ref.Name != name.Name || ref.Qualified != (name.Schema != "") || ref.Qualified && ref.Schema != name.Schema {
			continue
		}
		b.inputs = append(b.inputs, ref.Relation)
		r := b.catalog.Relation(ref.Relation).Clone()
		r.Schema, r.Name, r.Columns = ref.Schema, ref.Name, r.Columns[:len(ref.Columns)]
		for i, column := range ref.Columns {
			r.Columns[i].Name = column
		}
		return r, nil
	}
	return nil, sql.Errorf(sql.UndefinedTable, name.Pos, "relation %q does not exist", name)
}

// Object finds the relation or index that name names.
func (b *Binder) Object(name ast.Name) (*catalog.Relation, error) {
	schemas, err := b.schemas(name)
	if err != nil {
		return nil, err
	}
	found := b.catalog.Lookup(name.Schema, name.Name)
	if name.Schema == "" {
		found = b.catalog.Find(schemas, name.Name)
	}
	if found != nil {
		return found, b.checkUsage(found.Schema, name.Pos)
	}
	missing := sql.Errorf(sql.UndefinedTable, name.Pos, "relation %q does not exist", name)
	var visible []string
	for _, r := range b.catalog.Relations() {
		if slices.Contains(schemas, r.Schema) {
			visible = append(visible, r.Name)
		} else if r.Name == name.Name && r.Schema != catalog.InformationSchema {
			return nil, missing.WithHint("Did you mean %s.%s?", ast.QuoteIdent(r.Schema), ast.QuoteIdent(r.Name))
		}
	}
	if near := sql.Nearest(name.Name, visible); near != "" {
		return nil, missing.WithHint("Did you mean %q?", near)
	}
	return nil, missing
}

// schemas returns where name is looked up.
func (b *Binder) schemas(name ast.Name) ([]string, error) {
	switch {
	case name.Database != "" && name.Database != b.database:
		return nil, Unsupported(name.Pos, "a name qualified by another database", "Write schema.name: a server has one database.")
	case name.Schema != "":
		return []string{name.Schema}, nil
	}
	return b.searchPath, nil
}

// Schema returns the schema in which name is created.
func (b *Binder) Schema(name ast.Name) (string, error) {
	schemas, err := b.schemas(name)
	switch i := slices.IndexFunc(schemas, b.catalog.HasSchema); {
	case err != nil:
		return "", err
	case i >= 0:
		return schemas[i], nil
	case name.Schema != "":
		return "", sql.Errorf(sql.InvalidSchemaName, name.Pos, "schema %q does not exist", name.Schema)
	}
	return "", sql.Errorf(sql.InvalidSchemaName, name.Pos, "no schema has been selected to create in").
		WithHint("Qualify the name, or SET search_path to a schema that exists.")
}
