package bind

import (
	"slices"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/expr"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// maxWindowsPerRow bounds size / slide, which is how many results one row changes.
const maxWindowsPerRow = 1_000_000

// windowLengths names the intervals that each windowing function takes before
// its optional offset. The first is the slide, and the last the size.
var windowLengths = map[ast.WindowKind][]string{
	ast.Tumble: {"size"},
	ast.Hop:    {"slide", "size"},
}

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
	bound := time.Type.Unsized()
	windows := &logical.Windows{Input: input, Time: time, Shape: shape, Start: b.newColumn("window_start", bound), End: b.newColumn("window_end", bound)}
	microsecond := expr.Constant(&vec.Vector{Type: types.Of(types.Interval), Spans: []types.Span{{Micros: 1}}}, 0)
	lastInstant, err := expr.Call("-", windows.End.Ref(), microsecond)
	if err != nil {
		return nil, nil, err
	}
	node, windowTime := logical.Passing(windows, windows.Columns()), b.newColumn("window_time", bound)
	node.Add(windowTime, lastInstant)

	// Where windows are stacked, the new window's columns hide the input's.
	added := []field{{Column: windows.Start}, {Column: windows.End}, {Column: windowTime, hidden: true}}
	kept := slices.DeleteFunc(t.fields, func(f field) bool {
		return slices.ContainsFunc(added, func(a field) bool { return a.Name == f.Name })
	})
	return node, &table{name: t.name, fields: append(kept, added...)}, nil
}

func (b *Binder) windowShape(item *ast.WindowTable) (plan.Window, error) {
	names := windowLengths[item.Kind]
	if names == nil {
		return plan.Window{}, Unsupported(item.Pos, item.Kind.String(), "Use TUMBLE or HOP.")
	}
	args, err := windowArguments(item, names)
	if err != nil {
		return plan.Window{}, err
	}
	micros := make([]int64, len(names)+1)
	for i, arg := range args {
		if micros[i], err = b.FixedInterval(arg, item.Kind.String()); err != nil {
			return plan.Window{}, err
		}
		if i < len(names) && micros[i] <= 0 {
			return plan.Window{}, sql.Errorf(sql.InvalidParameterValue, ast.Start(arg), "the %s of %s must be positive", names[i], item.Kind)
		}
	}
	slide, size, offset := micros[0], micros[len(names)-1], micros[len(names)]
	if size/slide > maxWindowsPerRow {
		return plan.Window{}, sql.Errorf(sql.InvalidParameterValue, item.Pos, "%s would put each row in more than %d windows", item.Kind, maxWindowsPerRow).
			WithHint("Use a longer slide.")
	}
	return plan.Window{SizeMicros: size, SlideMicros: slide, OffsetMicros: (offset%slide + slide) % slide}, nil
}

// windowArguments returns the lengths of a window, then its offset if it has one.
func windowArguments(item *ast.WindowTable, names []string) ([]ast.Expr, error) {
	usage := item.Kind.String() + "(relation, time_column"
	for _, name := range names {
		usage += ", " + name
	}
	usage += " [, offset])"
	args := slices.Clip(item.Args)
	for _, named := range item.Named {
		switch {
		case named.Name == "time_zone":
			return nil, Unsupported(named.Pos, "a window in a time zone", "Shift the windows with an offset, or group by date_trunc.")
		case len(args) < len(names) && named.Name == names[len(args)], len(args) == len(names) && named.Name == "offset":
			args = append(args, named.Value)
		default:
			return nil, sql.Errorf(sql.InvalidParameterValue, named.Pos, "unexpected argument %q of %s", named.Name, item.Kind).WithHint("Write %s.", usage)
		}
	}
	if len(args) < len(names) || len(args) > len(names)+1 {
		return nil, sql.Errorf(sql.InvalidParameterValue, item.Pos, "wrong number of arguments for %s", item.Kind).WithHint("Write %s.", usage)
	}
	return args, nil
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
