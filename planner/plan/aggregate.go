package plan

import (
	"cmp"
	"math"
	"slices"

	"freshet/sql"
	"freshet/sql/expr"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// Window describes TUMBLE (slide equals size) and HOP: the half-open windows
// that start at Offset plus each multiple of Slide. A slide larger than the size
// leaves gaps, whose rows are in no window.
type Window struct {
	TimeColumn   int
	SizeMicros   int64
	SlideMicros  int64
	OffsetMicros int64 `json:",omitzero"`

	// With any of these the slide equals the size. Session excludes the others.

	// StepMicros makes it CUMULATE: from each start, a window ends at every step
	// up to the size, which is a multiple of it.
	StepMicros int64 `json:",omitzero"`
	// Calendar sets the bounds, and the size is only a limit on their distance.
	Calendar *Calendar `json:",omitzero"`
	// Session makes it the sessions of an Aggregate's groups, and the size their
	// gap. Each partial result is preceded by the times of its first and last row.
	Session bool `json:",omitzero"`
}

// Uniform reports whether every window has the same length.
func (w *Window) Uniform() bool { return w.StepMicros == 0 && w.Calendar == nil && !w.Session }

// Overlaps reports whether a row can lie in several windows.
func (w *Window) Overlaps() bool { return w.SlideMicros < w.SizeMicros || w.StepMicros != 0 }

// PerRow returns about how many windows hold a row at most.
func (w *Window) PerRow() int64 {
	size := w.SizeMicros
	if w.Calendar != nil && w.Calendar.Days != 0 && w.StepMicros != 0 {
		size = w.Calendar.Days * types.MicrosPerDay
	}
	return size / cmp.Or(w.StepMicros, w.SlideMicros)
}

// Fits reports whether both ends of every window around t are finite times.
func (w *Window) Fits(t int64) bool {
	if w.Calendar != nil {
		return types.ValidTimestamp(t) && types.ValidTimestamp(t-w.SizeMicros) && types.ValidTimestamp(t+w.SizeMicros) && t < math.MaxInt64-4*w.SizeMicros
	}
	return t > math.MinInt64+w.SizeMicros && t < math.MaxInt64-w.SizeMicros
}

// PaneMicros returns the length of a pane: the longest stretch of time that no
// window boundary divides.
func (w *Window) PaneMicros() int64 {
	a, b := w.SizeMicros, cmp.Or(w.StepMicros, w.SlideMicros)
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
// values: to list or rank them, to tell which are distinct, or to replace a
// retracted extreme.
func (c *Combine) KeepsValues(call AggregateCall) bool {
	if call.Extreme() {
		return c.Retracts
	}
	return call.Distinct && call.Func != "approx_count_distinct" || call.Ordered()
}

// Aggregate is the second phase. It reads a Combine through an Exchange on the
// group columns, and holds a copy of that Combine. Its output is the group
// columns, then with a Window window_start and window_end, then one column per
// call. Without groups or a window it always has exactly one row.
//
// A Window needs append-only input and the watermark of the pane column, which
// the Combine passes on unshifted from its time column. A window closes when
// that watermark reaches its end, and a session when it passes its end.
type Aggregate struct {
	Combine

	// OnClose emits each window once, when it closes. Otherwise results are
	// provisional, and revised in every epoch that changes them.
	OnClose bool `json:",omitzero"`

	// Closing frees the groups of an updating input, by a group column. It excludes
	// a Window and Split, and is never Final.
	Closing *Closing `json:",omitzero"`

	// Split is set if there are several inputs, each a Combine of only some of the
	// Calls, and lists those for each. The first input has the rows of the groups.
	// The others bring the values of DISTINCT calls from a Distinct, so in Calls
	// those are not marked Distinct.
	Split [][]int `json:",omitzero"`
}

// Distinct passes on each value of each group once, for DISTINCT calls over one
// column that may differ in FILTER. It reads a Combine by group and value, with a
// count for each filter, through an Exchange on both.
//
// Its output is its input with one boolean per filter in place of the partial
// result. A row inserts the value for the filters that are true in it, which no
// row with that value had passed, or retracts it as the last such row goes.
type Distinct struct {
	Keys     int // the number of group columns, plus one for the value
	Filters  int
	Retracts bool `json:",omitzero"`

	// WindowMicros is the size of tumbling windows, whose start follows the value.
	WindowMicros int64 `json:",omitzero"`

	// Overlapping is set in its place for windows that overlap. The input has panes,
	// and an output row is a step: it inserts or retracts the value in all windows
	// that end after its time.
	Overlapping *Window `json:",omitzero"`
}

// The names of an Aggregate's state tables.
const (
	GroupsTable  = "groups"  // the accumulators of each group
	PanesTable   = "panes"   // those of each pane and group
	WindowsTable = "windows" // those of each open window and group
	ValuesTable  = "values"  // the counted values of the calls that keep them
	StepsTable   = "steps"   // the accumulators of the steps at each time
)

// Stepped reports whether the inputs after the first bring the steps of a Distinct.
func (a *Aggregate) Stepped() bool { return a.Split != nil && a.Window != nil && a.Window.Overlaps() }

// Tables returns the names of the state tables that a's operator uses.
func (a *Aggregate) Tables() []string {
	values := slices.ContainsFunc(a.Calls, a.KeepsValues)
	switch {
	case a.Window == nil && values:
		return []string{GroupsTable, ValuesTable}
	case a.Window == nil:
		return []string{GroupsTable}
	case a.Window.Session:
		return []string{SessionsTable, AlarmsTable, DueTable}
	case a.OnClose && a.Stepped() && values:
		return []string{PanesTable, StepsTable, ValuesTable, GroupsTable}
	case a.OnClose && a.Stepped():
		return []string{PanesTable, StepsTable, GroupsTable}
	case a.OnClose && a.Window.Overlaps() && values:
		return []string{PanesTable, ValuesTable, GroupsTable}
	case values:
		return []string{WindowsTable, ValuesTable}
	case a.OnClose || a.Window.Overlaps() && !a.Stepped():
		return []string{PanesTable}
	}
	return []string{WindowsTable}
}

// AggregateCall is one aggregate function over columns of the Combine's input.
type AggregateCall struct {
	Func     string       // its name in SQL, but never an alias such as every
	Args     []int        `json:",omitzero"` // none for count(*)
	ArgTypes []types.Type `json:",omitzero"`
	Result   types.Type
	Distinct bool `json:",omitzero"`
	Filter   *int `json:",omitzero"` // a boolean column: only rows where it is true count

	// OrderBy is only set if the call is Ordered. Where it leaves a tie, the
	// arguments break it. WITHIN GROUP is an OrderBy on the only argument.
	OrderBy []SortKey `json:",omitzero"`

	// Fraction is that of a percentile: a double precision or an array of them,
	// free of column references. It is not among the Args.
	Fraction *expr.Expr `json:",omitzero"`
}

// Extreme reports whether the result is the value of the first or the last row.
func (c AggregateCall) Extreme() bool {
	return c.Func == "min" || c.Func == "max" || c.Func == "first_value" || c.Func == "last_value"
}

// Ordered reports whether the result depends on OrderBy.
func (c AggregateCall) Ordered() bool {
	switch c.Func {
	case "string_agg", "array_agg", "json_agg", "jsonb_agg", "json_object_agg", "jsonb_object_agg",
		"first_value", "last_value", "mode", "percentile_cont", "percentile_disc":
		return true
	}
	return false
}

// Fractions returns the fractions in the value of a Fraction, some of which may
// be NULL. It fails if one is out of range.
func Fractions(value *vec.Vector) (*vec.Vector, error) {
	fractions := value
	if value.Type.Array {
		fractions = vec.New(value.Type.Elem())
		fractions.AppendElements(value.Bytes(0))
	}
	for i, f := range fractions.Floats {
		if inRange := f >= 0 && f <= 1; !inRange && !fractions.IsNull(i) {
			return nil, sql.Errorf(sql.NumericValueOutOfRange, sql.NoPos, "percentile value %g is not between 0 and 1", f)
		}
	}
	return fractions, nil
}
