package plan

import "freshet/sql/expr"

// JoinKind says what a Join emits.
type JoinKind string

// The kinds of join. A right join is a left join with its inputs swapped.
const (
	InnerJoin JoinKind = "inner"
	LeftJoin  JoinKind = "left"
	FullJoin  JoinKind = "full"
	SemiJoin  JoinKind = "semi" // the left rows that have a match
	AntiJoin  JoinKind = "anti" // the left rows that have none
	MarkJoin  JoinKind = "mark" // every left row, and whether it has a match
)

// Join matches the rows of two inputs, each of which comes through an Exchange
// on its key columns. In a one-off plan the right input's nodes come first, so
// that the left input can stream.
type Join struct {
	Kind JoinKind

	// Matching rows agree on these columns, pair by pair, whose keys compare.
	// NULL matches NULL only in the pairs that NullSafe lists.
	LeftKey, RightKey []int `json:",omitzero"`
	NullSafe          []int `json:",omitzero"`

	// Band is a further condition, by which each side is kept in order, so that a
	// change meets only the rows that it matches or ceases to match.
	Band *Band `json:",omitzero"`

	// Nearest makes an inner or left join an ASOF join: of the right rows that
	// satisfy the Band, a left row takes only the nearest, and of several the least
	// by the whole row. The Condition is then tested on that one pair.
	Nearest bool `json:",omitzero"`

	// Condition is the rest, over the left columns followed by the right ones.
	Condition *expr.Expr `json:",omitzero"`

	// Output picks from the left columns followed by the right ones. For a mark
	// join one boolean, never NULL, stands in place of the right columns.
	Output []int
}

// Band says: left column Op right column. Their keys compare.
type Band struct {
	Left, Right int
	Op          string // <, <=, > or >=
}

// Tables returns the names of the state tables that j's operator uses. What
// they hold depends on all of j, and on which of its inputs are append-only.
func (j *Join) Tables() []string { return []string{"left", "right"} }
