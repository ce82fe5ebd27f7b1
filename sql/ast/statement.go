package ast

import "freshet/sql"

// Statement is one statement of a message. Each embeds a Source.
type Statement interface {
	Position() sql.Pos
	// SQL returns the statement as it was written, from its first token to its
	// last, without the semicolon.
	SQL() string
	source() *Source
}

// Source is where a statement stands in its message. Text shares the
// message's memory.
type Source struct {
	Pos  sql.Pos
	Text string
}

// Position returns the place of the first token.
func (s *Source) Position() sql.Pos { return s.Pos }

// SQL returns the text.
func (s *Source) SQL() string { return s.Text }

func (s *Source) source() *Source { return s }

// SetSource records where stmt came from.
func SetSource(stmt Statement, src Source) { *stmt.source() = src }

// QueryStmt is SELECT, VALUES or TABLE as a statement.
type QueryStmt struct {
	Source
	Query *Query
}

// Insert is INSERT INTO. A plain VALUES list is a Query with only a *Values
// body, whose rows may hold *Default.
type Insert struct {
	Source
	With       With
	Table      Name
	Alias      Ident
	Columns    []Ident
	Query      *Query // nil for DEFAULT VALUES
	OnConflict *OnConflict
	Returning  []Target
}

// With is the WITH clause before INSERT, UPDATE or DELETE.
type With struct {
	Recursive bool
	CTEs      []CTE
}

// OnConflict is ON CONFLICT. It names Columns, a Constraint or, for DO
// NOTHING only, neither.
type OnConflict struct {
	Pos        sql.Pos
	Columns    []Ident
	Constraint Ident
	Set        []Assignment // empty for DO NOTHING
	Where      Expr         // of DO UPDATE; may be nil
}

// Assignment is Column = Value, where Value may be *Default.
// (a, b) = (1, 2) arrives as two assignments.
type Assignment struct {
	Column Ident
	Value  Expr
}

// Update is UPDATE.
type Update struct {
	Source
	With      With
	Table     Name
	Alias     Ident
	Set       []Assignment
	From      []TableExpr
	Where     Expr // may be nil
	Returning []Target
}

// Delete is DELETE FROM.
type Delete struct {
	Source
	With      With
	Table     Name
	Alias     Ident
	Using     []TableExpr
	Where     Expr // may be nil
	Returning []Target
}

// Truncate is TRUNCATE. There are no foreign keys for CASCADE to reach, so it
// means the same as its absence.
type Truncate struct {
	Source
	Tables          []Name
	RestartIdentity bool
}

// Copy is COPY FROM STDIN or COPY TO STDOUT; files and programs are refused.
type Copy struct {
	Source
	From    bool
	Table   Name // unless Query is set
	Columns []Ident
	Query   Statement // nil, *QueryStmt, *Subscribe, *Insert, *Update or *Delete
	// Options has the old spellings under their modern names: CSV and BINARY
	// are "format", FORCE NOT NULL is "force_not_null", and so on. Names and
	// repeats are left to the caller to check.
	Options []Option
	Where   Expr // of COPY FROM; may be nil
}

// Subscribe is SUBSCRIBE [TO] Relation [WITH (Options)] [AFTER epoch].
type Subscribe struct {
	Source
	Relation Name
	Options  []Option
	After    Expr // may be nil
}

// Explain is EXPLAIN. The words ANALYZE and VERBOSE arrive as options.
type Explain struct {
	Source
	Options   []Option
	Statement Statement
}

// Flush is FLUSH.
type Flush struct{ Source }

// Refresh is REFRESH MATERIALIZED VIEW [CONCURRENTLY]; it never blocks readers.
type Refresh struct {
	Source
	View Name
}

// Checkpoint is CHECKPOINT ['name'], or DROP CHECKPOINT [IF EXISTS] 'name'.
type Checkpoint struct {
	Source
	Name string // "" if none

	Drop, IfExists bool
}

// Drain is ALTER SYSTEM DRAIN NODE 'name', or ALTER SYSTEM RESUME NODE 'name'.
type Drain struct {
	Source
	Node   string
	Resume bool
}
