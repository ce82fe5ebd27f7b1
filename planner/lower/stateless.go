package lower

import (
	"maps"
	"slices"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql/expr"
)

func (l *lowering) filter(in stream, condition *expr.Expr) stream {
	return stream{l.add(&plan.Node{Columns: in.Columns, Filter: &plan.Filter{Condition: in.expr(condition)}}, in.operator), in.at}
}

// project computes columns. If all of them exist already, it only renames.
func (l *lowering) project(in stream, columns []logical.Column, values []*expr.Expr) stream {
	if slices.ContainsFunc(values, func(e *expr.Expr) bool { return e.Op != expr.OpColumn }) {
		return streamOf(l.add(&plan.Node{Columns: planColumns(columns), Project: &plan.Project{Exprs: in.exprs(values)}}, in.operator), columns)
	}
	out := stream{in.operator, make(map[logical.ID]int, len(columns))}
	for i, c := range columns {
		out.at[c.ID] = in.index(logical.ID(values[i].Index))
	}
	return out
}

// exactly returns an operator whose output is the given columns, in order.
func (l *lowering) exactly(in stream, columns []logical.Column) *operator {
	same := len(columns) == len(in.Columns)
	values := make([]*expr.Expr, len(columns))
	for i, c := range columns {
		values[i] = expr.Column(in.index(c.ID), c.Type)
		same = same && values[i].Index == i && in.Columns[i].Type == c.Type
	}
	if same {
		return in.operator
	}
	return l.add(&plan.Node{Columns: planColumns(columns), Project: &plan.Project{Exprs: values}}, in.operator)
}

// extend adds a node whose output is its input's followed by more columns.
func (l *lowering) extend(in stream, node *plan.Node, more ...logical.Column) stream {
	node.Columns = slices.Concat(in.Columns, planColumns(more))
	out := stream{l.add(node, in.operator), maps.Clone(in.at)}
	for i, c := range more {
		out.at[c.ID] = len(in.Columns) + i
	}
	return out
}

func (l *lowering) windows(n *logical.Windows) stream {
	in := l.lower(n.Input)
	window := n.Shape
	window.TimeColumn = in.index(n.Time.ID)
	return l.extend(in, &plan.Node{Windows: &plan.Windows{Window: window}}, n.Start, n.End)
}

func (l *lowering) series(in stream, n *logical.Series) stream {
	series := &plan.Series{Ordinality: n.Ordinality != nil}
	for _, call := range n.Calls {
		series.Calls = append(series.Calls, plan.SeriesCall{Func: call.Func, Args: in.exprs(call.Args)})
	}
	return l.extend(in, &plan.Node{Series: series}, n.Added()...)
}

func (l *lowering) union(n *logical.Union) stream {
	inputs := make([]*operator, len(n.Branches))
	for b, branch := range n.Branches {
		inputs[b] = l.exactly(l.lower(branch), n.Sources[b])
	}
	return streamOf(l.add(&plan.Node{Columns: planColumns(n.Output), Union: &plan.Union{}}, inputs...), n.Output)
}

func (l *lowering) exchange(in *operator, key []int) *operator {
	return l.add(&plan.Node{Columns: in.Columns, Exchange: &plan.Exchange{Key: key}}, in)
}

// partition brings each row to the worker that owns its key, unless it is there.
func (l *lowering) partition(in *operator, key []int) *operator {
	if !l.Streaming || in.placed && !in.shifted && slices.Equal(in.placement, key) {
		return in
	}
	return l.exchange(in, key)
}

func (l *lowering) shared(n *logical.Shared) stream {
	in := l.lower(n.Common.Root)
	out := stream{in.operator, make(map[logical.ID]int, len(n.Output))}
	for i, c := range n.Output {
		out.at[c.ID] = in.index(n.Sources[i].ID)
	}
	return out
}
