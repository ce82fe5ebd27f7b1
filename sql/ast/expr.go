package ast

import "freshet/sql"

// Expr is a value expression. Parentheses leave no node.
type Expr interface {
	// Position is the place to blame: the operator of an operation, or else
	// the first token. Start gives the leftmost place.
	Position() sql.Pos
	expr()
}

// LiteralKind says how a constant was written.
type LiteralKind uint8

// The kinds of Literal, with what Text holds.
const (
	NullLiteral    LiteralKind = iota // nothing
	BoolLiteral                       // "true" or "false"
	IntegerLiteral                    // digits, of any length
	DecimalLiteral                    // a number with a point or an exponent
	StringLiteral                     // the value, with escapes resolved
	BitLiteral                        // 'b' or 'x', then the digits
)

// Literal is a constant. A minus sign before a number is folded into Text.
type Literal struct {
	Pos  sql.Pos
	Kind LiteralKind
	Text string
}

// Param is $Number, counted from 1.
type Param struct {
	Pos    sql.Pos
	Number int
}

// ColumnRef is a dotted name: a column, perhaps qualified, or a whole row.
type ColumnRef struct {
	Pos   sql.Pos
	Names []string
}

// Star is * or relation.*. The * of count(*) is Call.Star instead.
type Star struct {
	Pos       sql.Pos
	Qualifier []string
}

// Default is the word DEFAULT. The parser takes it wherever an expression can
// stand; it means something only as a whole value in INSERT and UPDATE.
type Default struct{ Pos sql.Pos }

// Op applies an operator; Left is nil for a prefix operator.
//
// != arrives as <>, and OPERATOR(pg_catalog.+) as +. [NOT] LIKE and ILIKE are
// ~~, !~~, ~~* and !~~*, with ESCAPE as like_escape(pattern, escape) on the
// right. [NOT] SIMILAR TO is ~ or !~ against similar_to_escape(pattern[, escape]).
type Op struct {
	Pos         sql.Pos
	Name        string
	Left, Right Expr
}

// Logical is AND or OR over two or more operands.
type Logical struct {
	Pos  sql.Pos
	Or   bool
	Args []Expr
}

// Not is logical negation.
type Not struct {
	Pos sql.Pos
	Arg Expr
}

// Test is what an Is asks about.
type Test uint8

// The tests that follow IS [NOT].
const (
	IsNull Test = iota
	IsTrue
	IsFalse
	IsUnknown
)

// Is is Arg IS [NOT] NULL, TRUE, FALSE or UNKNOWN; also ISNULL and NOTNULL.
type Is struct {
	Pos  sql.Pos
	Arg  Expr
	Not  bool
	Test Test
}

// IsDistinct is Left IS [NOT] DISTINCT FROM Right.
type IsDistinct struct {
	Pos         sql.Pos
	Not         bool
	Left, Right Expr
}

// Between is Arg [NOT] BETWEEN [SYMMETRIC] Low AND High.
type Between struct {
	Pos            sql.Pos
	Not, Symmetric bool
	Arg, Low, High Expr
}

// InList is Arg [NOT] IN (List).
type InList struct {
	Pos  sql.Pos
	Not  bool
	Arg  Expr
	List []Expr
}

// Quantified is Left Op ANY or ALL over an array or a query; exactly one of
// Array and Query is set. x IN (query) arrives as x = ANY (query), and NOT IN
// as a Not around that.
type Quantified struct {
	Pos   sql.Pos
	Op    string
	All   bool
	Left  Expr
	Array Expr
	Query *Query
}

// SubqueryKind says how a query becomes one value.
type SubqueryKind uint8

// The kinds of Subquery.
const (
	ScalarSubquery SubqueryKind = iota // (query)
	ExistsSubquery                     // EXISTS (query)
	ArraySubquery                      // ARRAY(query)
)

// Subquery is a query used as a value.
type Subquery struct {
	Pos   sql.Pos
	Kind  SubqueryKind
	Query *Query
}

// Case is CASE [Operand] WHEN ... [ELSE Else] END.
type Case struct {
	Pos     sql.Pos
	Operand Expr // nil for a searched CASE
	Whens   []When
	Else    Expr // may be nil
}

// When is one arm of a Case.
type When struct {
	Pos          sql.Pos
	Cond, Result Expr
}

// Cast is CAST(Arg AS Type), Arg::Type, or the typed literal Type 'text'.
type Cast struct {
	Pos  sql.Pos
	Arg  Expr
	Type TypeName
}

// Collate is Arg COLLATE Collation.
type Collate struct {
	Pos       sql.Pos
	Arg       Expr
	Collation Name
}

// Call calls a function, an aggregate or a window function.
//
// Special syntax arrives as a call, with the name that PostgreSQL gives its column:
//
//	EXTRACT(f FROM x)                    extract('f', x)
//	SUBSTRING(s FROM a FOR n)            substring(s, a, n)
//	SUBSTRING(s SIMILAR p ESCAPE e)      substring(s, p, e)
//	TRIM(BOTH|LEADING|TRAILING c FROM s) btrim, ltrim or rtrim(s, c)
//	POSITION(a IN s)                     position(s, a)
//	OVERLAY(s PLACING r FROM a FOR n)    overlay(s, r, a, n)
//	x AT TIME ZONE z                     timezone(z, x)
//	(a, b) OVERLAPS (c, d)               overlaps(a, b, c, d)
//	COALESCE, NULLIF, GREATEST, LEAST    coalesce, nullif, greatest, least
//	GROUPING(a, b)                       grouping(a, b)
//
// So do the keywords current_date, current_time, current_timestamp, localtime,
// localtimestamp, current_user, current_role, session_user, user,
// current_catalog and current_schema, each under its own name and without
// arguments. CURRENT_TIMESTAMP(3) is a Cast of the call to timestamptz(3).
type Call struct {
	Pos         sql.Pos
	Schema      string // "" if unqualified
	Name        string
	Args        []Expr // NamedArgs come last
	Star        bool   // f(*)
	Distinct    bool
	Variadic    bool        // the last argument is marked VARIADIC
	OrderBy     []OrderItem // inside the parentheses, or of WITHIN GROUP
	WithinGroup bool
	Filter      Expr    // may be nil
	Over        *Window // nil unless this is a window call
}

// NamedArg is Name => Value. It occurs only among the arguments of a Call.
type NamedArg struct {
	Pos   sql.Pos
	Name  string
	Value Expr
}

// Array is ARRAY[Elems]. An inner [...] is an Array too.
type Array struct {
	Pos   sql.Pos
	Elems []Expr
}

// Row is ROW(Fields), or two or more expressions in parentheses.
type Row struct {
	Pos    sql.Pos
	Fields []Expr
}

// Subscript is Arg[Index].
type Subscript struct {
	Pos        sql.Pos
	Arg, Index Expr
}

// Slice is Arg[Low:High]; either bound may be nil.
type Slice struct {
	Pos            sql.Pos
	Arg, Low, High Expr
}

// Field is (Arg).Name, or (Arg).* if Name is "".
type Field struct {
	Pos  sql.Pos
	Arg  Expr
	Name string
}
