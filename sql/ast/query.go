package ast

import "freshet/sql"

// Query is a body with the clauses that apply to all of it. Parentheses leave
// no node: as in PostgreSQL, (SELECT ... ORDER BY a) LIMIT 1 is one Query.
type Query struct {
	Pos       sql.Pos
	With      []CTE
	Recursive bool // WITH RECURSIVE
	Body      QueryBody
	OrderBy   []OrderItem
	Limit     Expr // nil if absent; LIMIT ALL is the NULL literal
	Offset    Expr // may be nil
	WithTies  bool
}

// CTE is one entry of WITH. [NOT] MATERIALIZED changes no result and is dropped.
type CTE struct {
	Name    Ident
	Columns []Ident
	Query   *Query
}

// QueryBody is a *Select, a *SetOp or a *Values.
type QueryBody interface {
	Position() sql.Pos
	queryBody()
}

// Select is one SELECT. TABLE t arrives as SELECT * FROM t.
type Select struct {
	Pos        sql.Pos
	Distinct   bool // also set with DistinctOn
	DistinctOn []Expr
	Targets    []Target    // may be empty
	From       []TableExpr // the items between commas
	Where      Expr        // may be nil
	GroupBy    []GroupItem
	// GroupDistinct is GROUP BY DISTINCT, which drops repeated grouping sets.
	GroupDistinct bool
	Having        Expr // may be nil
	Windows       []NamedWindow
}

// Target is one entry of a select list or of RETURNING.
type Target struct {
	Pos   sql.Pos
	Expr  Expr
	Alias string // "" if none
}

// GroupKind says what a GroupItem is.
type GroupKind uint8

// The kinds of GroupItem.
const (
	GroupExpr   GroupKind = iota // Expr
	GroupList                    // (a, b) or (): Items are grouped together
	GroupRollup                  // ROLLUP(Items)
	GroupCube                    // CUBE(Items)
	GroupSets                    // GROUPING SETS(Items)
)

// GroupItem is one entry of GROUP BY. The Items of a list are expressions, and
// those of ROLLUP and CUBE are expressions or lists. GROUP BY (a, b) at the top
// arrives as GROUP BY a, b.
type GroupItem struct {
	Pos   sql.Pos
	Kind  GroupKind
	Expr  Expr
	Items []GroupItem
}

// SetOpKind is UNION, INTERSECT or EXCEPT.
type SetOpKind uint8

// The set operations.
const (
	Union SetOpKind = iota
	Intersect
	Except
)

func (k SetOpKind) String() string { return [...]string{"UNION", "INTERSECT", "EXCEPT"}[k] }

// SetOp combines two queries. Pos is that of the operator.
type SetOp struct {
	Pos         sql.Pos
	Kind        SetOpKind
	All         bool
	Left, Right *Query
}

// Values is a VALUES list. Its rows are not empty and have the same length.
type Values struct {
	Pos  sql.Pos
	Rows [][]Expr
}

// Nulls says where an ordering puts NULLs.
type Nulls uint8

// By default NULLs sort as if larger than any value.
const (
	NullsDefault Nulls = iota
	NullsFirst
	NullsLast
)

// OrderItem is one sort key.
type OrderItem struct {
	Expr  Expr
	Desc  bool
	Nulls Nulls
}

// NullsComeFirst resolves the default placement of NULLs.
func (o OrderItem) NullsComeFirst() bool {
	return o.Nulls == NullsFirst || o.Nulls == NullsDefault && o.Desc
}

// NamedWindow is one entry of a WINDOW clause.
type NamedWindow struct {
	Name   Ident
	Window *Window
}

// Window is what follows OVER.
type Window struct {
	Pos sql.Pos
	// Base names a window of the WINDOW clause to start from, or is "".
	Base string
	// Bare is OVER w, which unlike OVER (w) takes the frame of w too.
	Bare        bool
	PartitionBy []Expr
	OrderBy     []OrderItem
	Frame       *Frame // nil for the default frame
}

// FrameUnit is what a frame's offsets count.
type FrameUnit uint8

// The units of a frame.
const (
	FrameRange FrameUnit = iota
	FrameRows
	FrameGroups
)

// BoundKind is one end of a frame. The kinds are in row order.
type BoundKind uint8

// The kinds of FrameBound.
const (
	UnboundedPreceding BoundKind = iota
	Preceding
	CurrentRow
	Following
	UnboundedFollowing
)

// FrameExclusion is a frame's EXCLUDE clause.
type FrameExclusion uint8

// The rows that a frame can leave out.
const (
	ExcludeNoOthers FrameExclusion = iota
	ExcludeCurrentRow
	ExcludeGroup
	ExcludeTies
)

// Frame is a window frame whose Start does not come after its End in kind.
// Without BETWEEN, End is CurrentRow.
type Frame struct {
	Pos        sql.Pos
	Unit       FrameUnit
	Start, End FrameBound
	Exclude    FrameExclusion
}

// FrameBound is one end of a Frame.
type FrameBound struct {
	Kind   BoundKind
	Offset Expr // for Preceding and Following
}
