package plan

import (
	"freshet/sql/expr"
	"freshet/sql/types"
)

// Ranking is a way of numbering ordered rows.
type Ranking string

// The rankings.
const (
	RowNumber Ranking = "row_number"
	Rank      Ranking = "rank"
	DenseRank Ranking = "dense_rank"
)

// TopN keeps the rows of each partition whose number is above Offset and at most
// Offset + Limit. It serves ORDER BY with LIMIT in a view, a bound on a ranking,
// deduplication and DISTINCT ON. Its input comes through an Exchange on the
// Partition columns. Where By leaves a tie, the whole row breaks it.
type TopN struct {
	Partition []int     `json:",omitzero"`
	By        []SortKey `json:",omitzero"`
	Ranking   Ranking
	Offset    int64 `json:",omitzero"`
	Limit     int64 // math.MaxInt64 for none

	// WithTies, with RowNumber, also keeps the rows that tie on By with the last one.
	WithTies bool `json:",omitzero"`
	// Numbered follows each row with its number, a bigint.
	Numbered bool `json:",omitzero"`

	Closing *Closing `json:",omitzero"`
	// InOrder says that a Hold on the first column of By feeds it, so no row is
	// ever displaced. It excludes Closing.
	InOrder bool `json:",omitzero"`
}

// The state tables of TopN and Over.
const (
	OrderedRowsTable = "rows" // the rows of each partition, in order
	CutsTable        = "cuts" // where the limit and the offset fall among them
)

// Tables returns the names of the state tables that t's operator uses.
func (t *TopN) Tables() []string { return []string{OrderedRowsTable, CutsTable} }

// Over follows each row with one column for each window function. Its input
// comes through an Exchange on the Partition columns. Rows that agree on By are
// peers, and the whole row orders them.
type Over struct {
	Partition []int     `json:",omitzero"`
	By        []SortKey `json:",omitzero"`
	Calls     []WindowCall

	Closing *Closing `json:",omitzero"`
	// InOrder says that a Hold on the first column of By feeds it, and that each row
	// is emitted once, when its results are final. It excludes Closing.
	InOrder bool `json:",omitzero"`
}

// Tables returns the names of the state tables that o's operator uses.
func (o *Over) Tables() []string { return []string{OrderedRowsTable} }

// WindowCall is one window function, or an aggregate over a frame. Besides the
// aggregates, Func may be row_number, rank, dense_rank, percent_rank, cume_dist,
// ntile, lag, lead, first_value, last_value or nth_value.
type WindowCall struct {
	AggregateCall

	// Step is the constant of ntile and nth_value, or the offset of lag and lead,
	// whose Args are the value and perhaps a default. It is an integer that is
	// free of column references.
	Step  *expr.Expr `json:",omitzero"`
	Frame Frame
}

// Frame is the rows that a window call sees.
type Frame struct {
	Unit       FrameUnit
	Start, End FrameBound
	Exclude    string `json:",omitzero"` // "current row", "group" or "ties"
}

// FrameUnit is what the offsets of a frame count.
type FrameUnit string

// The units of a frame.
const (
	Rows   FrameUnit = "rows"
	Range  FrameUnit = "range"
	Groups FrameUnit = "groups"
)

// FrameBound is one end of a Frame. The zero value is the current row.
type FrameBound struct {
	Unbounded bool `json:",omitzero"`

	// Offset is free of column references. It is a bigint, or for Range has the
	// type that RangeOffsetType gives.
	Offset    *expr.Expr `json:",omitzero"`
	Following bool       `json:",omitzero"` // or else the Offset precedes
}

// RangeOffsetType returns the type of a RANGE offset when rows are ordered by a
// column of type t, and false if there is none.
func RangeOffsetType(t types.Type) (types.Type, bool) {
	switch {
	case t.Array:
	case t.ID == types.Int2, t.ID == types.Int4, t.ID == types.Int8:
		return types.Of(types.Int8), true
	case t.Kind() == types.KindFloat:
		return types.Of(types.Float8), true
	case t.ID == types.Numeric:
		return types.Of(types.Numeric), true
	case t.ID == types.Date, t.ID == types.Time, t.ID == types.Timestamp, t.ID == types.TimestampTZ, t.ID == types.Interval:
		return types.Of(types.Interval), true
	}
	return types.Type{}, false
}
