package postgres

import (
	"context"
	"slices"

	"freshet/sql"
	"freshet/sql/types"
)

// Table describes a relation of another database.
type Table struct {
	Name        Name
	OID         uint32
	Kind        string // as pg_class.relkind
	Logged      bool
	Inherited   bool // it has children that are no partitions
	Owned       bool // by a role whose rights the user has
	RowSecurity bool // it applies to the user
	Columns     []Column
	Indexes     []Index // the primary key first, then unique ones, and the wider first
}

// Partitioned reports whether the rows are in partitions.
func (t *Table) Partitioned() bool { return t.Kind == "p" }

// Column describes one column. Its type is the one beneath any domains.
type Column struct {
	Name     string
	Number   int
	Version  uint32 // changes with any ALTER of the column
	OID      uint32
	Modifier int32
	Array    bool
	Type     string // with its modifier
	Unsized  string // without

	NotNull, Generated bool
	Filled             bool // by a default or an identity
}

// Index describes a valid index over plain columns and all rows.
type Index struct {
	Columns []string
	Unique  bool // and never deferred
	Primary bool
}

// describe reads only the catalog, so it waits for no lock on the table.
const describe = `
SELECT c.oid::int8, relkind AS kind, relpersistence = 'p' AS logged, pg_has_role(relowner, 'USAGE') AS owned,
	relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid) AS inherited, row_security_active(c.oid) AS rowsecurity,
	(SELECT json_agg(x ORDER BY number) FROM (
		SELECT attname AS name, attnum AS number, a.xmin::text::int8 AS version, base.oid::int8, modifier, typcategory = 'A' AS array,
			format_type(base.oid, modifier) AS type, format_type(base.oid, -1) AS unsized,
			attnotnull AS notnull, attgenerated <> '' AS generated, atthasdef OR attidentity <> '' OR own.typdefault IS NOT NULL AS filled
		FROM pg_attribute a JOIN pg_type own ON own.oid = atttypid, LATERAL (
			WITH RECURSIVE chain(oid, modifier, depth) AS (
				SELECT atttypid, atttypmod, 0 UNION ALL
				SELECT typbasetype, typtypmod, depth + 1 FROM chain JOIN pg_type t USING (oid) WHERE typtype = 'd')
			SELECT * FROM chain ORDER BY depth DESC LIMIT 1) base
		WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) x) AS columns,
	(SELECT json_agg(x ORDER BY x.primary DESC, x.unique DESC, cardinality(columns) DESC, id) FROM (
		SELECT indexrelid AS id, indisunique AND indimmediate AS unique, indisprimary AS primary, ARRAY(
			SELECT attname FROM generate_series(0, indnkeyatts - 1) n JOIN pg_attribute ON attrelid = c.oid AND attnum = indkey[n] ORDER BY n) AS columns
		FROM pg_index WHERE indrelid = c.oid AND indisvalid AND indpred IS NULL AND indexprs IS NULL) x) AS indexes
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND relname = $2`

// Describe fails with UndefinedTable if there is no such relation.
func (c Conn) Describe(ctx context.Context, name Name) (*Table, error) {
	t, err := Row[Table](ctx, c, describe, name.Schema, name.Table)
	if err != nil {
		return nil, err
	}
	if t == nil {
		return nil, sql.Errorf(sql.UndefinedTable, sql.NoPos, "table %s does not exist in PostgreSQL", name)
	}
	t.Name = name
	return t, nil
}

// Column returns the column of that name, or an error that suggests another.
func (t *Table) Column(name string) (Column, error) {
	var names []string
	for _, c := range t.Columns {
		if c.Name == name {
			return c, nil
		}
		names = append(names, c.Name)
	}
	err := sql.Errorf(sql.UndefinedColumn, sql.NoPos, "table %s in PostgreSQL has no column %q", t.Name, name)
	if near := sql.Nearest(name, names); near != "" {
		err = err.WithHint("Did you mean %q?", near)
	}
	return Column{}, err
}

// Local returns the column's type as Freshet has it, and whether it has it at all.
func (c Column) Local() (t types.Type, ok bool) {
	const header = 4
	if t, ok = types.ByOID(c.OID); !ok || c.Modifier < 0 {
		return t, ok
	}
	switch t.Sized, t.Precision = true, c.Modifier; t.ID {
	case types.Numeric:
		t.Precision, t.Scale = (c.Modifier-header)>>16, int16(c.Modifier-header)<<5>>5
	case types.Varchar, types.Char:
		t.Precision -= header
	case types.Interval:
		t.Precision = min(c.Modifier&0xffff, 6)
	}
	return t, true
}

// Exact reports whether a value keeps its meaning when its text is read as
// another type. One that is too large for that type fails, and is not changed.
func Exact(from, to types.Type) bool {
	switch {
	case from.Array != to.Array:
		return false
	case to.ID == types.Numeric && IsInteger(from):
		return to.Scale >= 0
	case from.ID != to.ID:
		return IsInteger(from) && IsInteger(to) || IsText(from) && IsText(to) || from.ID == types.JSONB && to.ID == types.JSON
	case !to.Sized || IsText(to) || to.ID == types.Char:
		return true
	case to.ID == types.Numeric:
		return from.Sized && from.Scale <= to.Scale
	}
	return to.Precision >= 6 || from.Sized && from.Precision <= to.Precision
}

// IsInteger reports whether t, or its elements, are integers.
func IsInteger(t types.Type) bool {
	return t.ID == types.Int2 || t.ID == types.Int4 || t.ID == types.Int8
}

// IsText reports whether t, or its elements, hold any string as it is.
func IsText(t types.Type) bool { return t.ID == types.Text || t.ID == types.Varchar }

// Covers reports whether all of some names are among others.
func Covers(all, some []string) bool {
	return !slices.ContainsFunc(some, func(name string) bool { return !slices.Contains(all, name) })
}
