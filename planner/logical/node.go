package logical

import (
	"slices"

	"freshet/planner/plan"
	"freshet/sql/catalog"
	"freshet/sql/expr"
	"freshet/sql/vec"
)

// Scan reads a relation, or with Changes its changelog.
type Scan struct {
	Relation *catalog.Relation
	Indexes  []*catalog.Relation
	Output   []Column
	Ordinals []int // of each output column, counted as in plan.Scan
	Changes  bool
	After    *expr.Expr // only with Changes; may be nil

	// Filter and Seek are as in plan.Scan. They hold no column IDs, so they
	// are not among the node's Exprs.
	Filter *expr.Expr
	Seek   *plan.Seek
}

func (n *Scan) Columns() []Column    { return n.Output }
func (n *Scan) Inputs() []*Node      { return nil }
func (n *Scan) Exprs() []**expr.Expr { return present(&n.After) }

// Values is a list of rows, whose expressions read no input.
type Values struct {
	Output []Column
	Rows   [][]*expr.Expr
}

// OneRow returns the input of a SELECT without FROM.
func OneRow() *Values { return &Values{Rows: [][]*expr.Expr{{}}} }

func (n *Values) Columns() []Column { return n.Output }
func (n *Values) Inputs() []*Node   { return nil }

func (n *Values) Exprs() []**expr.Expr {
	places := make([]**expr.Expr, 0, len(n.Rows)*len(n.Output))
	for _, row := range n.Rows {
		places = appendPlaces(places, row)
	}
	return places
}

// Filter keeps the rows for which Condition is true.
type Filter struct {
	Input     Node
	Condition *expr.Expr
}

func (n *Filter) Columns() []Column    { return n.Input.Columns() }
func (n *Filter) Inputs() []*Node      { return []*Node{&n.Input} }
func (n *Filter) Exprs() []**expr.Expr { return present(&n.Condition) }

// Project computes Output[i] as Values[i].
type Project struct {
	Input  Node
	Output []Column
	Values []*expr.Expr
}

// Passing returns a projection of some columns of n.
func Passing(n Node, columns []Column) *Project {
	p := &Project{Input: n}
	p.Pass(columns...)
	return p
}

// Add appends an output column.
func (n *Project) Add(c Column, value *expr.Expr) {
	n.Output, n.Values = append(n.Output, c), append(n.Values, value)
}

// Pass appends columns of the input, unchanged.
func (n *Project) Pass(columns ...Column) {
	for _, c := range columns {
		n.Add(c, c.Ref())
	}
}

// Definitions returns the value of each output column.
func (n *Project) Definitions() Definitions {
	d := make(Definitions, len(n.Output))
	for i, c := range n.Output {
		d[c.ID] = n.Values[i]
	}
	return d
}

func (n *Project) Columns() []Column    { return n.Output }
func (n *Project) Inputs() []*Node      { return []*Node{&n.Input} }
func (n *Project) Exprs() []**expr.Expr { return appendPlaces(nil, n.Values) }

// Union is UNION ALL. Output[i] is the column Sources[b][i] of branch b, which
// has the same type but for its modifier.
type Union struct {
	Branches []Node
	Sources  [][]Column
	Output   []Column
}

func (n *Union) Columns() []Column    { return n.Output }
func (n *Union) Inputs() []*Node      { return appendPlaces(nil, n.Branches) }
func (n *Union) Exprs() []**expr.Expr { return nil }

// Windows repeats each row for every window of TUMBLE, HOP or CUMULATE that holds Time.
type Windows struct {
	Input      Node
	Time       Column
	Shape      plan.Window // but for its TimeColumn
	Start, End Column
}

func (n *Windows) Columns() []Column    { return append(slices.Clip(n.Input.Columns()), n.Start, n.End) }
func (n *Windows) Inputs() []*Node      { return []*Node{&n.Input} }
func (n *Windows) Exprs() []**expr.Expr { return nil }

// Sort orders rows and cuts them, as plan.Sort does.
type Sort struct {
	Input         Node
	By            []SortKey
	Limit, Offset *expr.Expr // either may be nil
	WithTies      bool
}

// SortKey is one column of an ordering.
type SortKey struct {
	Column Column
	vec.Order
}

func (n *Sort) Columns() []Column    { return n.Input.Columns() }
func (n *Sort) Inputs() []*Node      { return []*Node{&n.Input} }
func (n *Sort) Exprs() []**expr.Expr { return present(&n.Limit, &n.Offset) }

// Series repeats each row for the values of set-returning functions, as
// plan.Series does.
type Series struct {
	Input      Node
	Calls      []SeriesCall
	Ordinality *Column // may be nil
}

// SeriesCall is a set-returning function, as in plan.SeriesCall.
type SeriesCall struct {
	Func  string
	Args  []*expr.Expr
	Value Column
}

// Args returns the arguments of all calls.
func (n *Series) Args() []*expr.Expr {
	var args []*expr.Expr
	for _, call := range n.Calls {
		args = append(args, call.Args...)
	}
	return args
}

// Added returns the columns that follow those of the input.
func (n *Series) Added() []Column {
	var columns []Column
	for _, call := range n.Calls {
		columns = append(columns, call.Value)
	}
	if n.Ordinality != nil {
		columns = append(columns, *n.Ordinality)
	}
	return columns
}

func (n *Series) Columns() []Column { return slices.Concat(n.Input.Columns(), n.Added()) }
func (n *Series) Inputs() []*Node   { return []*Node{&n.Input} }

func (n *Series) Exprs() []**expr.Expr {
	var places []**expr.Expr
	for _, call := range n.Calls {
		places = appendPlaces(places, call.Args)
	}
	return places
}

func present(places ...**expr.Expr) []**expr.Expr {
	return slices.DeleteFunc(places, func(place **expr.Expr) bool { return *place == nil })
}

func appendPlaces[T any](places []*T, list []T) []*T {
	for i := range list {
		places = append(places, &list[i])
	}
	return places
}
