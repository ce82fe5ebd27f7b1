// Package plan defines physical plans: what the planner hands to the engine.
//
// A view's plan is stored with it as JSON and runs unchanged for the view's
// whole life, so a smarter planner never orphans state. Fields may be added;
// changing the meaning of one needs a new Version.
package plan

import (
	"reflect"

	"freshet/sql/catalog"
	"freshet/sql/expr"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// Version is the version of the plans that this program writes.
const Version = 1

// Plan is a graph of operators. Each node follows its inputs, and the last one
// is the root. A node may feed several others.
//
// The plan of a view or sink runs once per worker. Rows start on any worker and
// move only through an Exchange. If the root is not append-only, rows that agree
// on its key (or, without one, on all columns) reach it on the same worker.
//
// The plan of a one-off query runs on one worker for one epoch, in which its
// inputs are append-only and end. An Exchange does nothing there.
type Plan struct {
	Version int
	Nodes   []*Node
}

// Root returns the node whose output is the plan's.
func (p *Plan) Root() *Node { return p.Nodes[len(p.Nodes)-1] }

// Node is one operator, with the properties of its output.
type Node struct {
	Inputs  []int `json:",omitzero"` // indexes into Plan.Nodes
	Columns []Column

	AppendOnly bool    `json:",omitzero"`
	Keyed      bool    `json:",omitzero"` // as in catalog.Relation
	Key        []int   `json:",omitzero"`
	Marks      []Mark  `json:",omitzero"`
	State      []State `json:",omitzero"`
	Expiry     Expiry  `json:",omitzero"`
	Home       Home    `json:",omitzero"`

	// Exactly one of these is set.
	Scan      *Scan      `json:",omitzero"`
	Values    *Values    `json:",omitzero"`
	Filter    *Filter    `json:",omitzero"`
	Project   *Project   `json:",omitzero"`
	Union     *Union     `json:",omitzero"`
	Exchange  *Exchange  `json:",omitzero"`
	Windows   *Windows   `json:",omitzero"`
	Combine   *Combine   `json:",omitzero"`
	Aggregate *Aggregate `json:",omitzero"`
	Distinct  *Distinct  `json:",omitzero"`
	Sort      *Sort      `json:",omitzero"`
	Series    *Series    `json:",omitzero"`
	Join      *Join      `json:",omitzero"`
	TopN      *TopN      `json:",omitzero"`
	Over      *Over      `json:",omitzero"`
	Sessions  *Sessions  `json:",omitzero"`
	Hold      *Hold      `json:",omitzero"`
	Arrival   *Arrival   `json:",omitzero"`
	First     *First     `json:",omitzero"`
	Expire    *Expire    `json:",omitzero"`
	Recursive *Recursive `json:",omitzero"`

	IntervalJoin   *IntervalJoin   `json:",omitzero"`
	TemporalJoin   *TemporalJoin   `json:",omitzero"`
	LookupJoin     *LookupJoin     `json:",omitzero"`
	TemporalFilter *TemporalFilter `json:",omitzero"`
}

// Operator returns the name of the field that is set.
func (n *Node) Operator() string {
	for field, value := range reflect.ValueOf(*n).Fields() {
		if value.Kind() == reflect.Pointer && !value.IsNil() {
			return field.Name
		}
	}
	return ""
}

// Column is one output column of a node.
type Column struct {
	Name string
	Type types.Type

	Origin Origin `json:"-"` // of a statement's result
}

// Types returns the types of the node's columns.
func (n *Node) Types() []types.Type {
	columns := make([]types.Type, len(n.Columns))
	for i, c := range n.Columns {
		columns[i] = c.Type
	}
	return columns
}

// Mark says that an output column carries a watermark, and how it follows from
// those of the inputs: it is the least of its terms. A Scan's marks have no
// terms, since they are the relation's.
type Mark struct {
	Column int
	Terms  []MarkTerm `json:",omitzero"`
}

// MarkTerm is the watermark of one column of one input, shifted.
type MarkTerm struct {
	Input, Column int
	ShiftMicros   int64 `json:",omitzero"`

	// StartOf then moves it back to the start of the calendar window that holds it.
	StartOf *Window `json:",omitzero"`
}

// State describes one state table of an operator.
type State struct {
	Name      string
	Retention Retention
	Signature string // of the subplan that fills it

	// Audit says that it holds fingerprints of keys, and is not shown to users.
	Audit bool `json:",omitzero"`
}

// Retention names what frees a piece of state.
type Retention string

// The retentions.
const (
	ByWatermark Retention = "watermark"
	ByInput     Retention = "input" // a delete upstream
	ByLimit     Retention = "limit" // it cannot exceed a fixed size
	Unbounded   Retention = "unbounded"
)

// Scan reads some columns of a relation.
type Scan struct {
	Relation catalog.ID
	Columns  []int

	// Filter is only set on a source. It is over the relation's columns, not the
	// scan's, and runs before rows are journaled.
	Filter *expr.Expr `json:",omitzero"`

	// Versions is only set in a view, below the right side of a temporal join.
	Versions *Versions `json:",omitzero"`

	// Precedence is above zero below the right side of a temporal or lookup join.
	// A new view reads a scan only when all of higher precedence have caught up.
	Precedence int `json:",omitzero"`

	// Seek is only set in a one-off query. A Filter still follows.
	Seek *Seek `json:",omitzero"`

	// Changes is only set in a one-off query. It reads the changelog, and Columns
	// then counts over epoch, diff (both bigint) and the relation's columns.
	Changes *Changes `json:",omitzero"`
}

// Seek lets a scan skip rows, by the relation's key or by an index. Its values
// are free of column references, and have keys like those of their columns.
type Seek struct {
	Index catalog.ID `json:",omitzero"` // zero for the relation's key
	Key   []int      `json:",omitzero"` // that key, which a view's replacement may change

	// Equal has, for each leading column, the values that it may have.
	Equal []Choice `json:",omitzero"`
	// Low and High bound the next column, inclusively. Either may be nil.
	Low, High *expr.Expr `json:",omitzero"`
}

// Choice is a set of values: those of Values, and the elements of Arrays.
type Choice struct {
	Values, Arrays []*expr.Expr `json:",omitzero"`
}

// Changes is the table function changes(relation [, after]).
type Changes struct {
	After *expr.Expr `json:",omitzero"` // a bigint, free of column references
}

// Values emits fixed rows, once.
type Values struct {
	Rows [][]*expr.Expr
}

// Filter keeps the rows for which Condition is true.
type Filter struct {
	Condition *expr.Expr
}

// Project computes each output column from the input row.
type Project struct {
	Exprs []*expr.Expr
}

// Union passes on the rows of all of its inputs.
type Union struct{}

// Exchange moves each row to the worker that owns the shard of its Key columns.
type Exchange struct {
	Key []int
}

// Sort orders the result of a one-off query and cuts it. Where By leaves a tie,
// the whole row breaks it. Without By, rows keep their order of arrival.
type Sort struct {
	By []SortKey `json:",omitzero"`

	// Limit and Offset are bigints, free of column references. Nil or NULL means
	// none.
	Limit    *expr.Expr `json:",omitzero"`
	Offset   *expr.Expr `json:",omitzero"`
	WithTies bool       `json:",omitzero"`
}

// SortKey is one column of an ordering.
type SortKey struct {
	Column int
	vec.Order
}

// Series follows each input row with one column for each call, and repeats the
// row for as long as a call has a value. Those that have run out are NULL.
type Series struct {
	Calls []SeriesCall

	// Ordinality adds a bigint that counts the copies of each row from 1.
	Ordinality bool `json:",omitzero"`
}

// SeriesCall is a set-returning function.
type SeriesCall struct {
	// Func is generate_series over (start, stop, step), where start and stop have
	// the new column's type and step has that type or is an interval, or unnest
	// over (array), whose elements have the kind of the new column.
	Func string
	Args []*expr.Expr
}
