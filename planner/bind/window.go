package bind

import (
	"slices"

	"freshet/planner/logical"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/expr"
	"freshet/sql/types"
	"freshet/sql/vec"
)

func (b *Binder) windowTable(outer *scope, item *ast.WindowTable) (logical.Node, *table, error) {
	shape, err := b.windowShape(item)
	if err != nil {
		return nil, nil, err
	}
	input, t, err := b.fromItem(outer, item.Input)
	if err != nil {
		return nil, nil, err
	}
	time, err := (&scope{tables: []*table{t}}).column(item.Time)
	if err != nil {
		return nil, nil, err
	}
	if !logical.IsTimestamp(time.Type) {
		return nil, nil, sql.Errorf(sql.InvalidParameterValue, item.Time.Pos, "the time column of %s must be a timestamp or timestamptz, not %s", item.Kind, time.Type).
			WithHint("Convert it in a generated column or a subquery, for example with to_timestamp.")
	}
	if c := shape.Calendar; c != nil && time.Type.Is(types.Timestamp) && c.Zone.String() != "UTC" {
		return nil, nil, sql.Errorf(sql.InvalidParameterValue, item.Time.Pos, "a window in a time zone needs a timestamptz, not %s", time.Type).
			WithHint("Convert it with AT TIME ZONE, or leave out time_zone if it is local time already.")
	}
	bound := time.Type.Unsized()
	windows := &logical.Windows{Input: input, Time: time, Shape: shape, Start: b.newColumn("window_start", bound), End: b.newColumn("window_end", bound)}
	microsecond := expr.Constant(&vec.Vector{Type: types.Of(types.Interval), Spans: []types.Span{{Micros: 1}}}, 0)
	lastInstant, err := expr.Call("-", windows.End.Ref(), microsecond)
	if err != nil {
		return nil, nil, err
	}
	node, windowTime := logical.Passing(windows, windows.Columns()), b.newColumn("window_time", bound)
	node.Add(windowTime, lastInstant)
	if shape.Session {
		if node.Input, err = sessions(windows, t, item.PartitionBy); err != nil {
			return nil, nil, err
		}
	}

	// Where windows are stacked, the new window's columns hide the input's.
	added := []field{{Column: windows.Start}, {Column: windows.End}, {Column: windowTime, hidden: true}}
	kept := slices.DeleteFunc(t.fields, func(f field) bool {
		return slices.ContainsFunc(added, func(a field) bool { return a.Name == f.Name })
	})
	return node, &table{name: t.name, fields: append(kept, added...)}, nil
}

// sessions makes windows the sessions of a partition of t.
func sessions(windows *logical.Windows, t *table, partition []ast.Expr) (logical.Node, error) {
	n := &logical.Sessions{Windows: *windows}
	for _, e := range partition {
		ref, ok := e.(*ast.ColumnRef)
		if !ok {
			return nil, Unsupported(ast.Start(e), "an expression in PARTITION BY of SESSION", "Compute it in a subquery, and name its column.")
		}
		c, err := (&scope{tables: []*table{t}}).column(ref)
		if err == nil {
			err = checkComparable(c.Type, "equality", ref.Pos)
		}
		if err != nil {
			return nil, err
		}
		if !slices.Contains(n.Partition, c) {
			n.Partition = append(n.Partition, c)
		}
	}
	return n, nil
}

// FixedInterval evaluates a constant interval that is an argument of construct,
// and returns its length in microseconds.
func (b *Binder) FixedInterval(e ast.Expr, construct string) (int64, error) {
	v, err := b.Constant(e, construct, types.Of(types.Interval))
	if err != nil {
		return 0, err
	}
	if v.Spans[0].Months != 0 {
		return 0, Unsupported(ast.Start(e), "an interval of months or years in "+construct, "Months have no fixed length. Give the interval in days.")
	}
	micros, ok := logical.FixedMicros(v.Spans[0])
	if !ok {
		return 0, sql.Errorf(sql.InvalidParameterValue, ast.Start(e), "an interval in %s cannot exceed 292 years", construct)
	}
	return micros, nil
}
