package frame

import (
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/types"
)

// farthest is more rows than any partition has, and safe to add to a position.
const farthest = 1 << 60

// builder makes the functions of an Evaluator, and widens its reaches to fit them.
type builder struct {
	*Evaluator
	spec    *plan.Over
	columns []types.Type
	env     *fn.Env
}

func (b builder) function(call plan.WindowCall) (function, error) {
	step := int64(1)
	if call.Step != nil {
		v, err := expr.Eval(call.Step, b.env)
		if err != nil || v.IsNull(0) {
			return allNull{}, err
		}
		step = max(-farthest, min(v.Ints[0], farthest))
	}
	if number := numberings[call.Func]; number != nil {
		b.Running = true
		return numbering{stretch: &b.stretch, number: number}, nil
	}
	switch call.Func {
	case "percent_rank", "cume_dist":
		b.Running, b.Ahead.all = true, true
		return fraction{stretch: &b.stretch, cumulative: call.Func == "cume_dist"}, nil
	case "ntile":
		if step <= 0 {
			return nil, sql.Errorf(sql.InvalidArgumentForNtile, sql.NoPos, "argument of ntile must be greater than zero")
		}
		b.Running, b.Ahead.all = true, true
		return numbering{stretch: &b.stretch, number: ntile(step)}, nil
	case "lag":
		return b.shift(call, -step), nil
	case "lead":
		return b.shift(call, step), nil
	}
	w, err := b.window(call.Frame)
	switch {
	case err != nil:
		return nil, err
	case call.Func == "last_value":
		return &lastValue{newPicker(w, call)}, nil
	case call.Func != "first_value" && call.Func != "nth_value":
		if call.Ordered() { // one result is as large as its frame
			b.ChunkRows = 1
		}
		return newAggregate(w, call.AggregateCall)
	case step <= 0:
		return nil, sql.Errorf(sql.InvalidArgumentForNthValue, sql.NoPos, "argument of nth_value must be greater than zero")
	}
	return &nthValue{picker: newPicker(w, call), n: step}, nil
}

func (b builder) shift(call plan.WindowCall, by int64) function {
	b.Back.rows, b.Ahead.rows = max(b.Back.rows, -by), max(b.Ahead.rows, by)
	return shift{stretch: &b.stretch, args: call.Args, by: int(by)}
}

func (b builder) window(f plan.Frame) (w *window, err error) {
	w = &window{stretch: &b.stretch, rows: f.Unit == plan.Rows}
	var known bool
	if w.exclude, known = exclusions[f.Exclude]; !known {
		return nil, sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "EXCLUDE %s is not supported", f.Exclude).
			WithHint("Exclude CURRENT ROW, GROUP, TIES or NO OTHERS.")
	}
	if w.start, err = b.edge(f.Unit, f.Start, "starting"); err != nil {
		return nil, err
	}
	if w.end, err = b.edge(f.Unit, f.End, "ending"); err != nil {
		return nil, err
	}
	w.end.past = 1
	b.Running = b.Running || f.Start.Unbounded
	b.Ahead.all = b.Ahead.all || f.End.Unbounded
	if !w.rows {
		b.Ahead.groups = max(b.Ahead.groups, 1)
	}
	if !w.rows || f.Start.Unbounded && w.exclude >= excludeGroup { // a carry must hold no row that is left out
		b.Back.groups = max(b.Back.groups, 1)
	}
	return w, nil
}

func (b builder) edge(unit plan.FrameUnit, bound plan.FrameBound, which string) (edge, error) {
	if bound.Unbounded || bound.Offset == nil {
		return edge{unbounded: bound.Unbounded}, nil
	}
	v, err := expr.Eval(bound.Offset, b.env)
	if err != nil {
		return edge{}, err
	}
	if v.IsNull(0) {
		return edge{}, sql.Errorf(sql.NullValueNotAllowed, sql.NoPos, "frame %s offset must not be null", which)
	}
	reach, sign := &b.Back, -1
	if bound.Following {
		reach, sign = &b.Ahead, 1
	}
	if unit == plan.Range {
		d, err := newDistance(b.spec.By, b.columns, v, b.env.Zone)
		reach.distances = append(reach.distances, d)
		return edge{distance: d, by: sign}, err
	}
	n := min(v.Ints[0], farthest)
	switch {
	case n < 0:
		return edge{}, sql.Errorf(sql.InvalidPrecedingOrFollowing, sql.NoPos, "frame %s offset must not be negative", which)
	case unit == plan.Rows:
		reach.rows = max(reach.rows, n)
	default:
		reach.groups = max(reach.groups, n+1)
	}
	return edge{by: sign * int(n)}, nil
}
