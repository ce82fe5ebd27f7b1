package plan

import (
	"slices"

	"freshet/sql/types"
)

// Window describes TUMBLE (slide equals size) and HOP: the half-open windows
// that start at Offset plus each multiple of Slide. A slide larger than the size
// leaves gaps, whose rows are in no window.
type Window struct {
	TimeColumn   int
	SizeMicros   int64
	SlideMicros  int64
	OffsetMicros int64 `json:",omitzero"`
}

// PaneMicros returns the length of a pane: the longest stretch of time that no
// window boundary divides.
func (w *Window) PaneMicros() int64 {
	a, b := w.SizeMicros, w.SlideMicros
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// Windows repeats each row for every window that holds it, followed by
// window_start and window_end. A row with a NULL time is in no window. The
// planner uses it where panes do not apply.
type Windows struct {
	Window
}

// Combine is the first phase of an aggregation. Each worker folds its own rows
// into one partial result per group (and pane), and keeps nothing between
// epochs. Its output is the Group columns, then with a Window the start of the
// pane, then the partial result as one bytea column. Every weight is 1.
type Combine struct {
	Group  []int
	Calls  []AggregateCall
	Window *Window `json:",omitzero"`

	// Retracts says that the input may retract rows.
	Retracts bool `json:",omitzero"`
}

// KeepsValues reports whether a call needs the counted set of each group's
// values: to tell which are distinct, or to replace a retracted extreme.
func (c *Combine) KeepsValues(call AggregateCall) bool {
	if call.Func == "min" || call.Func == "max" {
		return c.Retracts
	}
	return call.Distinct
}

// Aggregate is the second phase. It reads a Combine through an Exchange on the
// group columns, and holds a copy of that Combine. Its output is the group
// columns, then with a Window window_start and window_end, then one column per
// call. Without groups or a window it always has exactly one row.
//
// A Window needs append-only input and the watermark of the pane column, which
// the Combine passes on unshifted from its time column. A window closes when
// that watermark reaches its end.
type Aggregate struct {
	Combine

	// OnClose emits each window once, when it closes. Otherwise results are
	// provisional, and revised in every epoch that changes them.
	OnClose bool `json:",omitzero"`
}

// The names of an Aggregate's state tables.
const (
	GroupsTable  = "groups"  // the accumulators of each group
	PanesTable   = "panes"   // those of each pane and group
	WindowsTable = "windows" // those of each open window and group
	ValuesTable  = "values"  // the counted values of the calls that keep them
)

// Tables returns the names of the state tables that a's operator uses. Panes
// serve only results that appear once and that can be merged from accumulators.
func (a *Aggregate) Tables() []string {
	values := slices.ContainsFunc(a.Calls, a.KeepsValues)
	switch {
	case a.Window == nil && values:
		return []string{GroupsTable, ValuesTable}
	case a.Window == nil:
		return []string{GroupsTable}
	case values:
		return []string{WindowsTable, ValuesTable}
	case a.OnClose:
		return []string{PanesTable}
	}
	return []string{WindowsTable}
}

// AggregateCall is one aggregate function over columns of the Combine's input.
type AggregateCall struct {
	Func     string       // count, sum, avg, min, max, bool_and or bool_or
	Args     []int        `json:",omitzero"` // none for count(*)
	ArgTypes []types.Type `json:",omitzero"`
	Result   types.Type
	Distinct bool `json:",omitzero"`
	Filter   *int `json:",omitzero"` // a boolean column: only rows where it is true count
}
