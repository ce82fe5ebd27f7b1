package ast

import "freshet/sql"

// ObjectKind is the kind of object that a statement names.
type ObjectKind uint8

// The kinds of object.
const (
	TableObject ObjectKind = iota
	SourceObject
	LookupTableObject
	ViewObject
	MaterializedViewObject
	SinkObject
	IndexObject
	SchemaObject
)

// String returns the keywords of the kind, as command tags have them.
func (k ObjectKind) String() string {
	return [...]string{"TABLE", "SOURCE", "LOOKUP TABLE", "VIEW", "MATERIALIZED VIEW", "SINK", "INDEX", "SCHEMA"}[k]
}

// CreateTable is CREATE TABLE, CREATE SOURCE or CREATE LOOKUP TABLE with a list
// of columns. The parser takes every clause for each kind.
type CreateTable struct {
	Source
	Kind        ObjectKind // TableObject, SourceObject or LookupTableObject
	IfNotExists bool
	Name        Name
	Columns     []ColumnDef
	// Constraints has those of columns too, in the order written.
	Constraints []Constraint
	Watermark   *Watermark
	Includes    []Include
	AppendOnly  bool
	TTL         *TTL
	Options     []Option
	Format      *Format
}

// ColumnDef declares a column. It has at most one of Default and Generated.
type ColumnDef struct {
	Name      Ident
	Type      *TypeName // nil only for a generated column, as in "a AS b + 1"
	NotNull   bool
	Collation *Name
	Default   *TextExpr
	Generated *TextExpr
}

// Include is INCLUDE Kind ['Header'] [Type] AS Name.
type Include struct {
	Kind   Ident
	Header string
	Type   *TypeName // may be nil
	Name   Ident
}

// ConstraintKind says what a Constraint demands.
type ConstraintKind uint8

// The kinds of Constraint.
const (
	PrimaryKey ConstraintKind = iota
	Unique
	Check
)

// Constraint is a key or a check.
type Constraint struct {
	Pos  sql.Pos
	Kind ConstraintKind
	Name string // "" unless CONSTRAINT named it
	// Columns are those of the key. A check has the column it was written on, if any.
	Columns []Ident
	Check   *TextExpr
}

// Watermark is WATERMARK FOR Column AS Expr.
type Watermark struct {
	Pos    sql.Pos
	Column Ident
	Expr   TextExpr
}

// TTLClock is the time that a TTL follows.
type TTLClock uint8

// The clocks of a TTL.
const (
	DefaultTime TTLClock = iota
	EventTime
	ProcessingTime
)

// TTL is TTL Interval [ON EVENT TIME | ON PROCESSING TIME].
type TTL struct {
	Pos      sql.Pos
	Interval Expr
	Clock    TTLClock
}

// Format is FORMAT Format [ENCODE Encode], or ENCODE alone. Names are in lower
// case, and "" where absent. Options after either word join the statement's.
type Format struct {
	Format, Encode Ident
}

// CreateTableAs is CREATE TABLE ... AS query.
type CreateTableAs struct {
	Source
	IfNotExists bool
	Name        Name
	Columns     []Ident
	Options     []Option
	Query       *Query
	NoData      bool // WITH NO DATA
}

// CreateView is CREATE [OR REPLACE] [MATERIALIZED] VIEW. Only a materialized
// view has EmitOnWindowClose or a TTL.
type CreateView struct {
	Source
	OrReplace         bool
	Materialized      bool
	IfNotExists       bool
	Name              Name
	Columns           []Ident
	Options           []Option
	Query             *Query
	QueryText         string // without EMIT and TTL
	EmitOnWindowClose bool
	EmitPos           sql.Pos
	TTL               *TTL
}

// CreateSink is CREATE SINK, FROM a relation or AS a query. Only the latter has
// EmitOnWindowClose or a TTL.
type CreateSink struct {
	Source
	IfNotExists       bool
	Name              Name
	From              Name // unless Query is set
	Query             *Query
	QueryText         string
	EmitOnWindowClose bool
	EmitPos           sql.Pos
	TTL               *TTL
	Options           []Option
	Format            *Format
}

// CreateIndex is CREATE INDEX. Building one never blocks writers, so
// CONCURRENTLY leaves no trace.
type CreateIndex struct {
	Source
	Unique      bool
	IfNotExists bool
	Name        Ident // may be absent
	Table       Name
	Method      Ident // USING; may be absent
	Keys        []IndexKey
	Include     []Ident
	Options     []Option
	Where       *TextExpr
}

// IndexKey is a column (a *ColumnRef) or an expression of an index.
type IndexKey struct {
	OrderItem
	Text string // of the expression alone
}

// CreateSchema is CREATE SCHEMA.
type CreateSchema struct {
	Source
	IfNotExists bool
	Name        Ident
	Owner       UserRef // the current user unless AUTHORIZATION names another
}

// Drop is DROP. The names of schemas are unqualified.
type Drop struct {
	Source
	Kind     ObjectKind
	IfExists bool
	Names    []Name
	Cascade  bool
}

// Alter is ALTER Kind [IF EXISTS] Name Action.
type Alter struct {
	Source
	Kind     ObjectKind
	IfExists bool
	Name     Name
	Action   AlterAction
}

// AlterAction is a *Rename, *RenameColumn, *AddColumns, *AdvanceWatermark,
// *ResetAccuracy, *Pause, *Resume or *SkipLost.
type AlterAction interface{ alterAction() }

// Rename is RENAME TO To.
type Rename struct{ To Ident }

// RenameColumn is RENAME [COLUMN] From TO To.
type RenameColumn struct{ From, To Ident }

// AddColumns is one or more of ADD [COLUMN], between commas.
type AddColumns struct{ Columns []AddColumn }

// AddColumn is ADD [COLUMN] [IF NOT EXISTS] with the column's own constraints.
type AddColumn struct {
	IfNotExists bool
	Column      ColumnDef
	Constraints []Constraint
}

// AdvanceWatermark is ADVANCE WATERMARK TO To.
type AdvanceWatermark struct{ To Expr }

// ResetAccuracy is RESET ACCURACY.
type ResetAccuracy struct{}

// Pause is PAUSE.
type Pause struct{}

// Resume is RESUME.
type Resume struct{}

// SkipLost is SKIP LOST.
type SkipLost struct{}

func (*Rename) alterAction()           {}
func (*RenameColumn) alterAction()     {}
func (*AddColumns) alterAction()       {}
func (*AdvanceWatermark) alterAction() {}
func (*ResetAccuracy) alterAction()    {}
func (*Pause) alterAction()            {}
func (*Resume) alterAction()           {}
func (*SkipLost) alterAction()         {}

// ShowCreate is SHOW CREATE Kind Name.
type ShowCreate struct {
	Source
	Kind ObjectKind
	Name Name
}

// ShowObjects is SHOW TABLES, SOURCES, VIEWS, MATERIALIZED VIEWS, SINKS,
// INDEXES or SCHEMAS, with [FROM name] [LIKE 'pattern'].
type ShowObjects struct {
	Source
	Kind ObjectKind
	From Name     // a schema, unqualified, or the table of INDEXES; may be absent
	Like *Literal // may be nil
}

// ShowColumns is SHOW COLUMNS FROM Relation, or DESCRIBE Relation.
type ShowColumns struct {
	Source
	Relation Name
}
