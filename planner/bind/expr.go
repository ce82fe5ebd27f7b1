package bind

import (
	"strconv"

	"freshet/planner/logical"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/types"
	"freshet/sql/vec"
)

var boolean = types.Of(types.Bool)

// clause is the place where an expression stands, which decides what it may use.
type clause struct {
	b     *Binder
	scope *scope
	name  string // as in "aggregate functions are not allowed in WHERE"

	groups      *grouping  // nil where aggregates are not allowed
	windows     *windowing // nil where window functions are not allowed
	inAggregate bool
	stored      bool // the catalog keeps the expression, so it has no parameters
}

// expr binds e. A literal or parameter may come back untyped.
func (c clause) expr(e ast.Expr) (*expr.Expr, error) {
	if c.b.expressions++; c.b.expressions%1024 == 0 && c.b.env.Err() != nil {
		return nil, fn.ErrCanceled
	}
	switch e := e.(type) {
	case *ast.Literal:
		return c.b.literal(e)
	case *ast.Param:
		return c.param(e)
	case *ast.ColumnRef:
		column, err := c.scope.column(e)
		if err != nil && sql.AsError(err).Code == sql.UndefinedColumn && c.tableOID(e) != nil {
			return c.tableOID(e), nil
		}
		if c.b.records[column.ID] != nil {
			err = refuseRecord(e.Pos)
		}
		return c.b.reference(column, e.Pos), err
	case *ast.Op:
		return c.operator(e)
	case *ast.Logical:
		return c.logical(e)
	case *ast.Not:
		arg, err := c.condition(e.Arg, "NOT")
		return negate(arg, true, err)
	case *ast.Is:
		return c.is(e)
	case *ast.IsDistinct:
		result, err := c.compare("is distinct from", e.Left, e.Right, e.Pos)
		return negate(result, e.Not, err)
	case *ast.Between:
		return c.between(e)
	case *ast.InList:
		return c.inList(e)
	case *ast.Quantified:
		return c.quantified(e)
	case *ast.Case:
		return c.caseExpr(e)
	case *ast.Cast:
		return c.explicitCast(e)
	case *ast.Collate:
		return c.collate(e)
	case *ast.Call:
		return c.call(e)
	case *ast.Array:
		return c.array(e, nil)
	case *ast.Subscript:
		return c.subscript(e)
	case *ast.Slice:
		return c.slice(e)
	case *ast.Field:
		return c.field(e)
	case *ast.Default:
		return nil, sql.Errorf(sql.SyntaxError, e.Pos, "DEFAULT is not allowed in this context")
	case *ast.Subquery:
		return c.subqueryExpr(e)
	case *ast.NamedArg:
		return nil, Unsupported(e.Pos, "a named argument", "Pass the arguments by position.")
	}
	return nil, refuseRecord(e.Position())
}

func (c clause) exprs(list []ast.Expr) ([]*expr.Expr, error) {
	bound := make([]*expr.Expr, len(list))
	for i, e := range list {
		var err error
		if bound[i], err = c.expr(e); err != nil {
			return nil, err
		}
	}
	return bound, nil
}

// typed binds e, as text if nothing gives it a type.
func (c clause) typed(e ast.Expr) (*expr.Expr, error) {
	bound, err := c.expr(e)
	if err != nil {
		return nil, err
	}
	return c.b.settle(bound)
}

// argument binds e as an argument of construct, which demands a type.
func (c clause) argument(e ast.Expr, construct string, t types.Type, context fn.CastContext) (*expr.Expr, error) {
	bound, err := c.expr(e)
	if err != nil {
		return nil, err
	}
	result, err := c.b.cast(bound, t, context, sql.NoPos)
	if cannotCoerce(err) {
		return nil, sql.Errorf(sql.DatatypeMismatch, ast.Start(e), "argument of %s must be type %s, not type %s", construct, t, bound.Type.Unsized())
	}
	return result, err
}

func (c clause) condition(e ast.Expr, construct string) (*expr.Expr, error) {
	return c.argument(e, construct, boolean, fn.Assignment)
}

func (b *Binder) reference(c logical.Column, pos sql.Pos) *expr.Expr {
	b.mentioned = append(b.mentioned, c.ID)
	ref := c.Ref()
	b.positions[ref] = pos
	return ref
}

func (b *Binder) literal(e *ast.Literal) (*expr.Expr, error) {
	switch e.Kind {
	case ast.NullLiteral:
		return expr.Null(types.Of(types.Unknown)), nil
	case ast.BoolLiteral:
		return expr.Bool(e.Text == "true"), nil
	case ast.StringLiteral:
		text := expr.String(e.Text, types.Of(types.Unknown))
		b.positions[text] = e.Pos
		return text, nil
	case ast.BitLiteral:
		return nil, Unsupported(e.Pos, "a bit string", "Use an integer or bytea.")
	case ast.IntegerLiteral:
		if n, err := strconv.ParseInt(e.Text, 10, 64); err == nil && n == int64(int32(n)) {
			return expr.Int(n, types.Of(types.Int4)), nil
		} else if err == nil {
			return expr.Int(n, types.Of(types.Int8)), nil
		}
	}
	d, err := types.ParseDecimal([]byte(e.Text))
	if err != nil {
		return nil, at(err, e.Pos)
	}
	return expr.Constant(&vec.Vector{Type: types.Of(types.Numeric), Decimals: []types.Decimal{d}}, 0), nil
}

func (c clause) param(e *ast.Param) (*expr.Expr, error) {
	b := c.b
	if c.stored || b.mode != OneOff {
		return nil, Unsupported(e.Pos, "a parameter in a definition", "Write the value as a constant.")
	}
	if e.Number < 1 || e.Number > maxParams {
		return nil, sql.Errorf(sql.UndefinedParameter, e.Pos, "there is no parameter $%d", e.Number)
	}
	for len(b.params) < e.Number {
		b.params = append(b.params, types.Of(types.Unknown))
	}
	return lookedUp(&expr.Expr{Op: expr.OpParam, Type: b.params[e.Number-1], Index: e.Number - 1})
}

// Scalar binds an expression of type t that reads no column, as an argument of
// construct.
func (b *Binder) Scalar(e ast.Expr, construct string, t types.Type) (*expr.Expr, error) {
	return clause{b: b, scope: &scope{detached: true}, name: construct}.argument(e, construct, t, fn.Assignment)
}

// Constant evaluates an argument of construct, which must be a constant of type
// t other than NULL.
func (b *Binder) Constant(e ast.Expr, construct string, t types.Type) (*vec.Vector, error) {
	invalid := sql.Errorf(sql.InvalidParameterValue, ast.Start(e), "argument of %s must be a constant of type %s", construct, t)
	bound, err := b.Scalar(e, construct, t)
	if err == nil {
		bound, err = expr.Fold(bound, b.env)
	}
	switch {
	case err != nil && sql.AsError(err).Code != sql.DatatypeMismatch:
		return nil, err
	case err != nil || bound.Op != expr.OpConstant || bound.IsNull():
		return nil, invalid
	}
	return bound.Vector(), nil
}
