package bind

import (
	"slices"
	"strings"

	"freshet/planner/logical"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/expr"
)

// scope holds the names that one level of a query defines. A name that it lacks
// is looked up in its parent. The nil scope is empty.
type scope struct {
	parent *scope
	tables []*table
	ctes   []*cte

	// unreachable are items of FROM that only a lateral item could name.
	unreachable []*table

	// caller is the place of the subquery whose outermost scope this is.
	caller *clause

	// detached says that expressions here belong to no tree, so they can have no subquery.
	detached bool
}

// table is an item of FROM, as names see it.
type table struct {
	name   string
	fields []field

	// relation is set if the fields are exactly its columns. An alias hides its
	// schema and name.
	relation *catalog.Relation
	aliased  bool

	// qualifiedOnly says that a join with USING stands in for the table, unless it is named.
	qualifiedOnly bool

	padded bool // an outer join may put NULLs in the place of its row
}

type field struct {
	logical.Column
	hidden bool // left out by *
}

func newTable(name string, columns []logical.Column) *table {
	t := &table{name: name, fields: make([]field, len(columns))}
	for i, c := range columns {
		t.fields[i].Column = c
	}
	return t
}

// rename applies an alias and its column names.
func (t *table) rename(alias ast.Alias) error {
	if alias.Name == "" {
		return nil
	}
	t.name, t.aliased = alias.Name, true
	if len(alias.Columns) > len(t.fields) {
		return sql.Errorf(sql.InvalidColumnReference, alias.Pos, "table %q has %d columns available but %d columns specified",
			alias.Name, len(t.fields), len(alias.Columns))
	}
	for i, name := range alias.Columns {
		t.fields[i].Name = name.Name
	}
	return nil
}

// answersTo reports whether a qualifier, table or schema.table, names t.
func (t *table) answersTo(qualifier []string) bool {
	if len(qualifier) == 2 {
		return t.relation != nil && !t.aliased && t.relation.Schema == qualifier[0] && t.name == qualifier[1]
	}
	return len(qualifier) == 1 && t.name == qualifier[0]
}

// alone returns a scope with the columns of t only.
func (t *table) alone() *scope { return &scope{tables: []*table{{name: t.name, fields: t.fields}}} }

// table finds the item of FROM that a qualifier names.
func (s *scope) table(qualifier []string, pos sql.Pos) (*table, error) {
	name := qualifier[len(qualifier)-1]
	missing := sql.Errorf(sql.UndefinedTable, pos, "missing FROM-clause entry for table %q", name)
	for ; s != nil; s = s.parent {
		for _, t := range s.tables {
			if t.answersTo(qualifier) {
				return t, nil
			}
			if t.aliased && t.relation != nil && t.relation.Name == name {
				missing = sql.Errorf(sql.UndefinedTable, pos, "invalid reference to FROM-clause entry for table %q", name).
					WithHint("Perhaps you meant to reference the table alias %q.", t.name)
			}
		}
		if slices.ContainsFunc(s.unreachable, func(t *table) bool { return t.answersTo(qualifier) }) {
			missing = sql.Errorf(sql.UndefinedTable, pos, "invalid reference to FROM-clause entry for table %q", name).
				WithHint("There is an entry for table %q, but it cannot be referenced from this part of the query.", name)
		}
	}
	return nil, missing
}

// column resolves a reference to a column.
func (s *scope) column(ref *ast.ColumnRef) (logical.Column, error) {
	last := len(ref.Names) - 1
	if last > 0 {
		t, err := s.table(ref.Names[:last], ref.Pos)
		if err != nil {
			return logical.Column{}, err
		}
		s = t.alone()
	}
	for level := s; level != nil; level = level.parent {
		switch found := level.named(ref.Names[last]); len(found) {
		case 0:
		case 1:
			return found[0], nil
		default:
			return logical.Column{}, sql.Errorf(sql.AmbiguousColumn, ref.Pos, "column reference %q is ambiguous", ref.Names[last])
		}
	}
	return logical.Column{}, s.undefinedColumn(ref)
}

// named returns the columns of this level that have a name.
func (s *scope) named(name string) []logical.Column {
	var found []logical.Column
	for _, t := range s.tables {
		for _, f := range t.fields {
			if f.Name == name && !t.qualifiedOnly {
				found = append(found, f.Column)
			}
		}
	}
	return found
}

func (s *scope) undefinedColumn(ref *ast.ColumnRef) error {
	name := ref.Names[len(ref.Names)-1]
	missing := sql.Errorf(sql.UndefinedColumn, ref.Pos, "column %q does not exist", name)
	if len(ref.Names) > 1 {
		missing = sql.Errorf(sql.UndefinedColumn, ref.Pos, "column %s does not exist", strings.Join(ref.Names, "."))
	} else if _, err := s.table(ref.Names, ref.Pos); err == nil {
		return refuseRecord(ref.Pos)
	}
	var names, qualified []string
	for ; s != nil; s = s.parent {
		for _, t := range s.tables {
			for _, f := range t.fields {
				names, qualified = append(names, f.Name), append(qualified, t.qualify(f))
			}
		}
	}
	if near := sql.Nearest(name, names); near != "" {
		return missing.WithHint("Perhaps you meant to reference the column %q.", qualified[slices.Index(names, near)])
	}
	return missing
}

func (t *table) qualify(f field) string {
	if t.name == "" {
		return f.Name
	}
	return t.name + "." + f.Name
}

// star returns the columns that * or table.* stands for.
func (s *scope) star(star *ast.Star) ([]logical.Column, error) {
	if len(star.Qualifier) > 0 {
		t, err := s.table(star.Qualifier, star.Pos)
		if err != nil {
			return nil, err
		}
		s = t.alone()
	}
	if len(s.tables) == 0 {
		return nil, sql.Errorf(sql.SyntaxError, star.Pos, "SELECT * with no tables specified is not valid")
	}
	return s.visible(), nil
}

// visible returns the columns of this level that * stands for.
func (s *scope) visible() []logical.Column {
	var columns []logical.Column
	for _, t := range s.tables {
		for _, f := range t.fields {
			if !f.hidden && !t.qualifiedOnly {
				columns = append(columns, f.Column)
			}
		}
	}
	return columns
}

// owner returns the table of this level that has a column, or nil.
func (s *scope) owner(id logical.ID) (*table, field) {
	for _, t := range s.tables {
		for _, f := range t.fields {
			if f.ID == id {
				return t, f
			}
		}
	}
	return nil, field{}
}

// hasAny reports whether one of some columns is of this level.
func (s *scope) hasAny(columns logical.Set) bool {
	return slices.ContainsFunc(s.tables, func(t *table) bool {
		return slices.ContainsFunc(t.fields, func(f field) bool { return columns[f.ID] })
	})
}

// reads reports whether e reads a column of this level.
func (s *scope) reads(e *expr.Expr) bool {
	read := logical.Set{}
	read.AddUsed(e)
	return s.hasAny(read)
}

// seesOuterColumns reports whether a level around this one has tables.
func (s *scope) seesOuterColumns() bool {
	return s.parent != nil && (len(s.parent.tables) > 0 || s.parent.seesOuterColumns())
}
