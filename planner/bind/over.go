package bind

import (
	"reflect"
	"slices"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// opWindow stands for windowing.calls[Index] in a select list, until grouping
// has restated its Args: the partition keys, the sort keys, then the operands.
const opWindow expr.Op = "window"

// windowing collects the window functions of one SELECT.
type windowing struct {
	named []ast.NamedWindow // each with its base merged in
	calls []windowCall
}

// windowCall is a call whose columns have as IDs their places in the Args of an opWindow.
type windowCall struct {
	logical.Ordering
	logical.WindowCall
	name string
}

// windowFunctions gives the fewest and the most arguments of those that are not aggregates.
var windowFunctions = map[string][2]int{
	"row_number": {0, 0}, "rank": {0, 0}, "dense_rank": {0, 0}, "percent_rank": {0, 0}, "cume_dist": {0, 0},
	"ntile": {1, 1}, "lag": {1, 3}, "lead": {1, 3}, "first_value": {1, 1}, "last_value": {1, 1}, "nth_value": {2, 2},
}

func (c clause) windowCall(e *ast.Call) (*expr.Expr, error) {
	switch {
	case c.inAggregate:
		return nil, sql.Errorf(sql.GroupingError, e.Pos, "aggregate function calls cannot contain window function calls")
	case c.name == inWindowCall:
		return nil, sql.Errorf(sql.WindowingError, e.Pos, "window function calls cannot be nested")
	case c.windows == nil || c.groups == nil:
		return nil, sql.Errorf(sql.WindowingError, e.Pos, "window functions are not allowed in %s", c.name)
	case e.Distinct:
		return nil, Unsupported(e.Pos, "DISTINCT in a window function", "Aggregate with GROUP BY, and join the result to the rows.")
	case len(e.OrderBy) > 0 && !e.WithinGroup:
		return nil, Unsupported(e.Pos, "ORDER BY among the arguments of a window function", "Order the window.")
	}
	w := c.windows
	window, err := w.resolve(e.Over)
	if err != nil {
		return nil, err
	}
	placeholder := &expr.Expr{Op: opWindow}
	operand := func(value *expr.Expr) logical.Column {
		placeholder.Args = append(placeholder.Args, value)
		return logical.Column{ID: logical.ID(len(placeholder.Args) - 1), Type: value.Type}
	}
	call := windowCall{name: e.Name}
	if call.Ordering, call.Frame, err = c.window(window, operand); err != nil {
		return nil, err
	}
	c.name, c.windows = inWindowCall, nil
	if err := c.windowOperands(e, &call.WindowCall, operand); err != nil {
		return nil, err
	}
	placeholder.Type = call.Output.Type
	if placeholder.Index = slices.IndexFunc(w.calls, func(other windowCall) bool { return reflect.DeepEqual(other, call) }); placeholder.Index < 0 {
		placeholder.Index, w.calls = len(w.calls), append(w.calls, call)
	}
	c.b.positions[placeholder] = e.Pos
	return placeholder, checkListLength(len(w.calls), e.Pos)
}

const inWindowCall = "arguments of a window function"

// windowOperands binds all of a call but its window.
func (c clause) windowOperands(e *ast.Call, call *logical.WindowCall, operand func(*expr.Expr) logical.Column) error {
	arity, plain := windowFunctions[e.Name]
	if a, ok := aggregates[e.Name]; ok && !plain {
		bound, err := c.bindAggregate(e, a)
		if err == nil {
			call.AggregateCall = bound.over(operand)
			call.Output.Type = bound.result
		}
		return err
	}
	args, err := c.exprs(e.Args)
	switch {
	case err != nil:
		return err
	case !plain && len(fn.Overloads(e.Name)) > 0:
		return sql.Errorf(sql.WrongObjectType, e.Pos, "OVER specified, but %s is not a window function nor an aggregate function", e.Name)
	case !plain || len(args) < arity[0] || len(args) > arity[1]:
		return undefinedFunction(e, args)
	case e.WithinGroup:
		return sql.Errorf(sql.WrongObjectType, e.Pos, "window function %s cannot have WITHIN GROUP", e.Name)
	case e.Filter != nil:
		return Unsupported(e.Pos, "FILTER on a window function that is no aggregate", "Filter the rows in a subquery.")
	}
	call.Func = e.Name
	values, err := c.b.takeStep(e, args, call)
	if err != nil {
		return err
	}
	switch e.Name {
	case "row_number", "rank", "dense_rank":
		call.Output.Type = types.Of(types.Int8)
	case "percent_rank", "cume_dist":
		call.Output.Type = types.Of(types.Float8)
	case "ntile":
		call.Output.Type = types.Of(types.Int4)
	default:
		if call.Output.Type, err = c.b.unify(e.Name, values, e.Pos); err != nil && len(values) > 1 {
			return undefinedFunction(e, args)
		}
	}
	if !slices.Contains([]string{"first_value", "last_value", "nth_value"}, e.Name) {
		call.Frame = plan.Frame{} // the others do not look at it
	}
	for _, value := range values {
		call.Args = append(call.Args, operand(value))
	}
	return err
}

// takeStep sets the Step of a call, if it has one, and returns the other arguments.
func (b *Binder) takeStep(e *ast.Call, args []*expr.Expr, call *logical.WindowCall) ([]*expr.Expr, error) {
	integer, i := types.Of(types.Int4), 1
	switch {
	case e.Name == "ntile":
		i = 0
	case len(args) == 1 && (e.Name == "lag" || e.Name == "lead"):
		call.Step = expr.Int(1, integer)
	}
	if i >= len(args) {
		return args, nil
	}
	step, err := b.cast(args[i], integer, fn.Implicit, sql.NoPos)
	switch {
	case cannotCoerce(err):
		return nil, undefinedFunction(e, args)
	case err == nil && varies(step):
		err = Unsupported(ast.Start(e.Args[i]), "an argument of "+e.Name+" that varies here", "Pass a constant or a parameter.")
	}
	call.Step = step
	return slices.Delete(slices.Clone(args), i, i+1), err
}

// varies reports whether e may differ from row to row, or needs a join.
func varies(e *expr.Expr) bool {
	return expr.Volatility(e) == fn.Volatile ||
		expr.Contains(e, func(e *expr.Expr) bool { return e.Op == expr.OpColumn || e.Op == logical.OpSubquery })
}

// ordering binds PARTITION BY and ORDER BY of a window.
func (c clause) ordering(w *ast.Window, operand func(*expr.Expr) logical.Column) (o logical.Ordering, err error) {
	key := func(e ast.Expr, operator string) (column logical.Column) {
		var value *expr.Expr
		if err != nil {
			return column
		}
		if value, err = c.typed(e); err != nil {
			return column
		}
		err = checkComparable(value.Type, operator, ast.Start(e))
		return operand(value)
	}
	for _, e := range w.PartitionBy {
		o.Partition = append(o.Partition, key(e, "equality"))
	}
	if o.Arrival = byArrival(w.OrderBy); o.Arrival {
		return o, err
	}
	for _, item := range w.OrderBy {
		o.By = append(o.By, logical.SortKey{Column: key(item.Expr, "ordering"), Order: vec.Order{Desc: item.Desc, NullsFirst: item.NullsComeFirst()}})
	}
	return o, err
}

// byArrival recognises ORDER BY proctime().
func byArrival(by []ast.OrderItem) bool {
	if len(by) != 1 || by[0].Desc {
		return false
	}
	call, ok := by[0].Expr.(*ast.Call)
	return ok && call.Name == "proctime" && len(call.Args) == 0 && call.Over == nil && checkCallName(call) == nil && checkPlainCall(call) == nil
}

// overs builds the nodes that compute the window functions of a projection.
type overs struct {
	b     *Binder
	input *logical.Project
	nodes []*logical.Over
}

// apply puts the window functions that p calls below it.
func (w *windowing) apply(c clause, p *logical.Project) (windows int) {
	if len(w.calls) == 0 {
		return 0
	}
	o := &overs{b: c.b, input: logical.Passing(p.Input, p.Input.Columns())}
	describe := c.groups.describe
	for i, value := range p.Values {
		p.Values[i] = expr.Rewrite(value, func(e *expr.Expr) *expr.Expr {
			if e.Op != opWindow {
				return e
			}
			return o.add(w.calls[e.Index], e.Args, describe).Ref()
		})
	}
	// Rankings go last, where a filter on them can make a TopN.
	ranks := func(n *logical.Over) bool { return n.Calls[0].Ranks() }
	p.Input = o.input
	for _, last := range []bool{false, true} {
		for _, n := range o.nodes {
			if ranks(n) == last {
				n.Input, p.Input = p.Input, n
			}
		}
	}
	return len(o.nodes)
}

// add returns the result of a call over the given operands.
func (o *overs) add(spec windowCall, operands []*expr.Expr, describe func(*expr.Expr) string) logical.Column {
	column := func(c logical.Column) logical.Column {
		value := operands[c.ID]
		i := indexOf(o.input.Values, value)
		if i < 0 {
			i = len(o.input.Values)
			o.input.Add(o.b.newColumn(describe(value), value.Type), value)
		}
		return o.input.Output[i]
	}
	ordering := logical.Ordering{Arrival: spec.Arrival}
	for _, c := range spec.Partition {
		if c = column(c); !slices.Contains(ordering.Partition, c) {
			ordering.Partition = append(ordering.Partition, c)
		}
	}
	for _, key := range spec.By {
		ordering.By = append(ordering.By, logical.SortKey{Column: column(key.Column), Order: key.Order})
	}
	call := spec.WindowCall
	call.Args = nil
	for _, arg := range spec.Args {
		call.Args = append(call.Args, column(arg))
	}
	if call.Filter != nil {
		call.Filter = new(column(*call.Filter))
	}
	node := o.node(ordering)
	for _, other := range node.Calls {
		if call.Output = other.Output; reflect.DeepEqual(call, other) {
			return other.Output
		}
	}
	call.Output = o.b.newColumn(spec.name, spec.Output.Type)
	node.Calls = append(node.Calls, call)
	return call.Output
}

func (o *overs) node(ordering logical.Ordering) *logical.Over {
	for _, n := range o.nodes {
		if slices.Equal(n.Partition, ordering.Partition) && slices.Equal(n.By, ordering.By) && n.Arrival == ordering.Arrival {
			return n
		}
	}
	o.nodes = append(o.nodes, &logical.Over{Ordering: ordering})
	return o.nodes[len(o.nodes)-1]
}
