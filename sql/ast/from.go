package ast

import "freshet/sql"

// TableExpr is an item of FROM: a *TableRef, *DerivedTable, *TableFunc,
// *WindowTable, *Changes or *Join.
type TableExpr interface {
	Position() sql.Pos
	tableExpr()
}

// Alias renames an item of FROM and its first columns. Name is "" if there is none.
type Alias struct {
	Pos     sql.Pos
	Name    string
	Columns []Ident
}

// TableRef names a relation or a CTE.
type TableRef struct {
	Name Name
	// AsOf is the time of FOR SYSTEM_TIME AS OF, or nil. In a lookup join it is
	// a Call of proctime.
	AsOf  Expr
	Alias Alias
}

// DerivedTable is a query in parentheses. The alias is optional.
type DerivedTable struct {
	Pos     sql.Pos
	Lateral bool
	Query   *Query
	Alias   Alias
}

// TableFunc is a function in FROM. It may always refer to the items on its
// left, so the word LATERAL leaves no trace.
type TableFunc struct {
	Call       *Call
	Ordinality bool
	Alias      Alias
}

// WindowKind is the function of a WindowTable.
type WindowKind uint8

// The windowing table functions.
const (
	Tumble WindowKind = iota
	Hop
	Cumulate
	Session
)

func (k WindowKind) String() string { return [...]string{"TUMBLE", "HOP", "CUMULATE", "SESSION"}[k] }

// WindowTable is TUMBLE, HOP, CUMULATE or SESSION, in RisingWave's spelling or
// Flink's. The parser leaves the number and the names of the arguments unchecked.
type WindowTable struct {
	Pos         sql.Pos
	Kind        WindowKind
	Input       TableExpr // a *TableRef or a *DerivedTable, without an alias
	PartitionBy []Expr    // only for Session
	Time        *ColumnRef
	Args        []Expr      // the positional arguments after Time
	Named       []*NamedArg // such as time_zone => 'Europe/Berlin'
	Alias       Alias
}

// Changes is changes(Relation [, After]).
type Changes struct {
	Pos      sql.Pos
	Relation Name
	After    Expr // may be nil
	Alias    Alias
}

// JoinKind says which unmatched rows a join keeps.
type JoinKind uint8

// The kinds of Join.
const (
	InnerJoin JoinKind = iota
	LeftJoin
	RightJoin
	FullJoin
	CrossJoin
)

func (k JoinKind) String() string { return [...]string{"INNER", "LEFT", "RIGHT", "FULL", "CROSS"}[k] }

// Join joins two items. Unless it is a CrossJoin, exactly one of Natural, On
// and Using is set. Pos is that of its first keyword.
type Join struct {
	Pos         sql.Pos
	Kind        JoinKind
	AsOf        bool // ASOF JOIN; the kind is inner or left
	Natural     bool
	Left, Right TableExpr
	On          Expr
	Using       []Ident
	UsingAlias  Ident // USING (...) AS name
	Alias       Alias // (a JOIN b ...) AS name
}
