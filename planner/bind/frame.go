package bind

import (
	"slices"
	"strings"

	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/types"
)

// nameWindows binds the WINDOW clause, so that an unused window reports its errors too.
func (c clause) nameWindows(list []ast.NamedWindow) error {
	for _, named := range list {
		if c.windows.find(named.Name.Name) != nil {
			return sql.Errorf(sql.WindowingError, named.Name.Pos, "window %q is already defined", named.Name.Name)
		}
		window, err := c.windows.resolve(named.Window)
		if err == nil {
			_, _, err = c.window(window, func(value *expr.Expr) logical.Column { return logical.Column{Type: value.Type} })
		}
		if err != nil {
			return err
		}
		c.windows.named = append(c.windows.named, ast.NamedWindow{Name: named.Name, Window: window})
	}
	return nil
}

func (w *windowing) find(name string) *ast.Window {
	if i := slices.IndexFunc(w.named, func(n ast.NamedWindow) bool { return n.Name.Name == name }); i >= 0 {
		return w.named[i].Window
	}
	return nil
}

// resolve merges a window with the one that it starts from.
func (w *windowing) resolve(window *ast.Window) (*ast.Window, error) {
	if window.Base == "" {
		return window, nil
	}
	base := w.find(window.Base)
	switch {
	case base == nil:
		return nil, sql.Errorf(sql.UndefinedObject, window.Pos, "window %q does not exist", window.Base)
	case window.Bare:
		return base, nil
	case len(window.PartitionBy) > 0:
		return nil, sql.Errorf(sql.WindowingError, window.Pos, "cannot override PARTITION BY clause of window %q", window.Base)
	case len(window.OrderBy) > 0 && len(base.OrderBy) > 0:
		return nil, sql.Errorf(sql.WindowingError, window.Pos, "cannot override ORDER BY clause of window %q", window.Base)
	case base.Frame != nil:
		return nil, sql.Errorf(sql.WindowingError, window.Pos, "cannot copy window %q because it has a frame clause", window.Base).
			WithHint("Omit the parentheses in this OVER clause.")
	}
	return &ast.Window{Pos: window.Pos, PartitionBy: base.PartitionBy, OrderBy: slices.Concat(base.OrderBy, window.OrderBy), Frame: window.Frame}, nil
}

var (
	frameUnits      = map[ast.FrameUnit]plan.FrameUnit{ast.FrameRange: plan.Range, ast.FrameRows: plan.Rows, ast.FrameGroups: plan.Groups}
	frameExclusions = map[ast.FrameExclusion]string{ast.ExcludeCurrentRow: "current row", ast.ExcludeGroup: "group", ast.ExcludeTies: "ties"}
)

// window binds a resolved window. Operand gives the column that holds a key.
func (c clause) window(w *ast.Window, operand func(*expr.Expr) logical.Column) (logical.Ordering, plan.Frame, error) {
	c.name, c.windows = "window definitions", nil
	ordering, err := c.ordering(w, operand)
	if err != nil || w.Frame == nil {
		return ordering, plan.Frame{Unit: plan.Range, Start: plan.FrameBound{Unbounded: true}}, err
	}
	frame := plan.Frame{Unit: frameUnits[w.Frame.Unit], Exclude: frameExclusions[w.Frame.Exclude]}
	if frame.Unit == plan.Groups && len(ordering.By) == 0 {
		return ordering, frame, sql.Errorf(sql.WindowingError, w.Pos, "GROUPS mode requires an ORDER BY clause")
	}
	if frame.Start, err = c.frameBound(w.Frame.Start, frame.Unit, ordering.By); err == nil {
		frame.End, err = c.frameBound(w.Frame.End, frame.Unit, ordering.By)
	}
	return ordering, frame, err
}

func (c clause) frameBound(bound ast.FrameBound, unit plan.FrameUnit, by []logical.SortKey) (plan.FrameBound, error) {
	if bound.Offset == nil {
		return plan.FrameBound{Unbounded: bound.Kind != ast.CurrentRow}, nil
	}
	construct, pos := strings.ToUpper(string(unit)), ast.Start(bound.Offset)
	c.name, c.groups = "window "+construct, nil
	var offset *expr.Expr
	var err error
	if unit == plan.Range {
		offset, err = c.rangeOffset(bound.Offset, by)
	} else {
		offset, err = c.argument(bound.Offset, construct, types.Of(types.Int8), fn.Assignment)
	}
	switch {
	case err != nil:
	case c.scope.reads(offset):
		err = sql.Errorf(sql.InvalidColumnReference, pos, "argument of %s must not contain variables", construct)
	case varies(offset):
		err = Unsupported(pos, "a frame offset that varies", "Pass a constant or a parameter.")
	}
	return plan.FrameBound{Offset: offset, Following: bound.Kind == ast.Following}, err
}

func (c clause) rangeOffset(e ast.Expr, by []logical.SortKey) (*expr.Expr, error) {
	pos := ast.Start(e)
	if len(by) != 1 {
		return nil, sql.Errorf(sql.WindowingError, pos, "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column")
	}
	key := by[0].Column.Type.Unsized()
	t, ok := plan.RangeOffsetType(key)
	if !ok {
		return nil, Unsupported(pos, "RANGE with an offset for column type "+key.String(), "Use ROWS or GROUPS.")
	}
	value, err := c.expr(e)
	if err != nil {
		return nil, err
	}
	offset, err := c.b.cast(value, t, fn.Implicit, sql.NoPos)
	if cannotCoerce(err) {
		return nil, Unsupported(pos, "RANGE for column type "+key.String()+" and offset type "+value.Type.String(), "Cast the offset to "+t.String()+".")
	}
	return offset, err
}
