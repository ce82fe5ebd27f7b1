package bind

import (
	"math"
	"slices"

	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/types"
)

// array binds ARRAY[...]. A cast around it gives the element type; else it is nil.
func (c clause) array(e *ast.Array, elem *types.Type) (*expr.Expr, error) {
	elems, err := c.exprs(e.Elems)
	switch {
	case err != nil:
		return nil, err
	case elem != nil:
		return c.b.arrayOf(elems, *elem, fn.Explicit, e.Pos)
	case len(elems) == 0:
		return nil, sql.Errorf(sql.IndeterminateDatatype, e.Pos, "cannot determine type of empty array").
			WithHint("Explicitly cast to the desired type, for example ARRAY[]::integer[].")
	}
	t, err := c.b.unify("ARRAY", elems, e.Pos)
	if err != nil {
		return nil, err
	}
	return c.b.arrayOf(elems, t, fn.Implicit, e.Pos)
}

func (b *Binder) arrayOf(elems []*expr.Expr, t types.Type, context fn.CastContext, pos sql.Pos) (*expr.Expr, error) {
	if len(elems) == 0 {
		return b.cast(expr.String("{}", types.Of(types.Unknown)), types.ArrayOf(t), context, pos)
	}
	for i, e := range elems {
		if e.Type.Array {
			return nil, Unsupported(pos, "an array of more than one dimension", "Use jsonb for nested lists.")
		}
		var err error
		if elems[i], err = b.cast(e, t, context, pos); err != nil {
			return nil, err
		}
	}
	return b.apply("array", pos, elems...)
}

func (c clause) subscript(e *ast.Subscript) (*expr.Expr, error) {
	arg, err := c.expr(e.Arg)
	if err != nil {
		return nil, err
	}
	if arg.Type.Is(types.JSONB) {
		return c.jsonbSubscript(arg, e)
	}
	return c.index("subscript", arg, e.Pos, e.Index)
}

// jsonbSubscript follows a path of one step. Unlike ->, that takes a number as a
// key and text as an index, whichever the value calls for.
func (c clause) jsonbSubscript(value *expr.Expr, e *ast.Subscript) (*expr.Expr, error) {
	step, err := c.typed(e.Index)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc([]types.ID{types.Int2, types.Int4, types.Text, types.Varchar, types.Char}, step.Type.Is) {
		return nil, sql.Errorf(sql.DatatypeMismatch, ast.Start(e.Index), "subscript type %s is not supported", step.Type).
			WithHint("jsonb subscript must be coercible to either integer or text.")
	}
	return c.b.apply("subscript", e.Pos, value, step)
}

func (c clause) slice(e *ast.Slice) (*expr.Expr, error) {
	arg, err := c.expr(e.Arg)
	if err != nil {
		return nil, err
	}
	return c.index("slice", arg, e.Pos, e.Low, e.High)
}

// index calls a function of an array and subscripts. A missing first subscript
// is the array's start, and a missing second one its end.
func (c clause) index(name string, array *expr.Expr, pos sql.Pos, subscripts ...ast.Expr) (*expr.Expr, error) {
	if !array.Type.Array {
		return nil, sql.Errorf(sql.DatatypeMismatch, pos, "cannot subscript type %s because it does not support subscripting", array.Type.Unsized())
	}
	integer, args := types.Of(types.Int4), []*expr.Expr{array}
	for i, e := range subscripts {
		subscript := expr.Int([]int64{array.Type.FirstIndex(), math.MaxInt32}[i], integer)
		if e != nil {
			var err error
			if subscript, err = c.argument(e, "an array subscript", integer, fn.Assignment); err != nil {
				return nil, err
			}
		}
		args = append(args, subscript)
	}
	return c.b.apply(name, pos, args...)
}
