package plan

import (
	"freshet/sql/catalog"
	"freshet/sql/expr"
	"freshet/sql/types"
)

// Statement is a planned statement that the engine runs.
type Statement interface{ statement() }

// Query is a one-off SELECT. The root's columns are the result's.
type Query struct {
	Plan *Plan
}

// WriteKind is the command of a Write, as in its command tag.
type WriteKind string

// The kinds of write.
const (
	Insert WriteKind = "INSERT"
	Update WriteKind = "UPDATE"
	Delete WriteKind = "DELETE"
)

// Write changes a table. Rows is a one-off plan that yields whole rows of the
// table: the new row of an Insert, the old row of a Delete, and the old row
// followed by the new one for an Update. Defaults, generated columns and
// assignment casts are part of the plan; the engine checks the constraints.
type Write struct {
	Kind  WriteKind
	Table *catalog.Relation
	Rows  *Plan

	// Returning is over the new row, or the old row of a Delete.
	Returning        []*expr.Expr
	ReturningColumns []Column
}

// CopyIn loads rows that a client sends.
type CopyIn struct {
	Table   *catalog.Relation
	Columns []Column     // what the client sends
	Row     []*expr.Expr // the whole row of the table, over Columns
}

// Create adds a relation. The engine assigns its ID.
type Create struct {
	Relation    *catalog.Relation
	Plan        *Plan // of a materialized view or a sink
	IfNotExists bool
}

// Drop removes relations. The engine finds what depends on them.
type Drop struct {
	Relations []catalog.ID
	Cascade   bool
}

// AdvanceWatermark moves a table's watermark by hand.
type AdvanceWatermark struct {
	Table catalog.ID
	To    types.EventTime
}

// Subscribe follows the changelog of a table or materialized view. Its rows are
// epoch and diff (both bigint), with Progress a watermark (timestamptz), and
// then the relation's columns.
type Subscribe struct {
	Relation *catalog.Relation
	Columns  []Column
	Snapshot bool
	Progress bool
	After    *expr.Expr // a bigint, free of column references; nil if not given
}

func (*Query) statement()            {}
func (*Write) statement()            {}
func (*CopyIn) statement()           {}
func (*Create) statement()           {}
func (*Drop) statement()             {}
func (*AdvanceWatermark) statement() {}
func (*Subscribe) statement()        {}
