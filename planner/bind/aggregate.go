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
	"freshet/sql/vec"
)

// boundAggregate is an aggregate call whose operands are still expressions.
type boundAggregate struct {
	operator string
	args     []*expr.Expr
	orderBy  []orderedValue
	filter   *expr.Expr // may be nil
	fraction *expr.Expr // may be nil
	distinct bool
	result   types.Type
}

type orderedValue struct {
	value *expr.Expr
	vec.Order
}

func (c clause) aggregateCall(e *ast.Call, a aggregate) (*expr.Expr, error) {
	if err := c.checkAggregatesAllowed(e, "aggregate functions"); err != nil {
		return nil, err
	}
	c.inAggregate = true
	bound, err := c.bindAggregate(e, a)
	if err != nil {
		return nil, err
	}
	g := c.groups
	call := bound.over(func(value *expr.Expr) logical.Column { return g.input(g.describe(value), value) })
	call.Output = c.b.newColumn(e.Name, bound.result)
	output := g.call(call)
	return output.Ref(), checkListLength(len(g.calls), e.Pos)
}

func (c clause) checkAggregatesAllowed(e *ast.Call, what string) error {
	switch {
	case c.inAggregate:
		return sql.Errorf(sql.GroupingError, e.Pos, "aggregate function calls cannot be nested")
	case c.groups == nil:
		return sql.Errorf(sql.GroupingError, e.Pos, "%s are not allowed in %s", what, c.name)
	}
	return nil
}

// over returns the call, but for its Output, with each operand in the column
// that input gives it.
func (a *boundAggregate) over(input func(*expr.Expr) logical.Column) logical.AggregateCall {
	call := logical.AggregateCall{Func: a.operator, Distinct: a.distinct, Fraction: a.fraction}
	for _, arg := range a.args {
		call.Args = append(call.Args, input(a.guarded(arg)))
	}
	for _, key := range a.orderBy {
		call.OrderBy = append(call.OrderBy, logical.SortKey{Column: input(a.guarded(key.value)), Order: key.Order})
	}
	if a.filter != nil {
		call.Filter = new(input(a.filter))
	}
	return call
}

// guarded keeps an operand, which is computed for every row, from failing on
// those that FILTER leaves out.
func (a *boundAggregate) guarded(e *expr.Expr) *expr.Expr {
	if a.filter == nil || !expr.CanFail(e) {
		return e
	}
	return &expr.Expr{Op: expr.OpCase, Type: e.Type, Args: []*expr.Expr{a.filter, e, expr.Null(e.Type)}}
}

// bindAggregate binds all of a call but its OVER clause.
func (c clause) bindAggregate(e *ast.Call, a aggregate) (*boundAggregate, error) {
	bound := &boundAggregate{operator: a.operator, distinct: e.Distinct}
	if err := c.aggregateArguments(e, a, bound); err != nil {
		return nil, err
	}
	if err := c.aggregateOrder(e, bound); err != nil {
		return nil, err
	}
	if e.Filter != nil {
		filter := c
		filter.name, filter.groups, filter.inAggregate = "FILTER", nil, false
		var err error
		if bound.filter, err = filter.condition(e.Filter, "FILTER"); err != nil {
			return nil, err
		}
	}
	if strings.HasPrefix(a.operator, "json") {
		return bound, c.b.zoneJSONArguments(bound, e.Pos)
	}
	return bound, nil
}

func (a aggregate) checkForm(e *ast.Call, args []*expr.Expr) error {
	switch {
	case e.WithinGroup && !a.withinGroup:
		return sql.Errorf(sql.WrongObjectType, e.Pos, "%s is not an ordered-set aggregate, so it cannot have WITHIN GROUP", e.Name)
	case !e.WithinGroup && a.withinGroup:
		return sql.Errorf(sql.WrongObjectType, e.Pos, "WITHIN GROUP is required for ordered-set aggregate %s", e.Name)
	case e.WithinGroup && len(e.OrderBy) != 1:
		return undefinedFunction(e, args)
	case e.Over != nil && a.withinGroup:
		return sql.Errorf(sql.FeatureNotSupported, e.Pos, "OVER is not supported for ordered-set aggregate %s", e.Name).
			WithHint("Compute it with GROUP BY, and join the result to the rows.")
	case e.Name == "count" && len(e.Args) == 0 && !e.Star:
		return sql.Errorf(sql.WrongObjectType, e.Pos, "count(*) must be used to call a parameterless aggregate function")
	}
	return nil
}

// aggregateArguments chooses the overload, and sets args, fraction and result.
func (c clause) aggregateArguments(e *ast.Call, a aggregate, bound *boundAggregate) error {
	written := slices.Clone(e.Args)
	for _, item := range e.OrderBy {
		if e.WithinGroup {
			written = append(written, item.Expr)
		}
	}
	args, err := c.exprs(written)
	if err != nil {
		return err
	}
	chosen, err := fn.ResolveAmong(e.Name, a.overloads, typesOf(args))
	if err != nil {
		return at(err, e.Pos)
	}
	if err := a.checkForm(e, args); err != nil {
		return err
	}
	if bound.result, err = aggregateResult(e, chosen, args); err != nil {
		return err
	}
	for i, arg := range args {
		if arg.Type.Unsized() != chosen.ArgTypes[i] {
			if args[i], err = c.b.cast(arg, chosen.ArgTypes[i], fn.Implicit, e.Pos); err != nil {
				return err
			}
		}
		switch {
		case e.WithinGroup:
			err = checkComparable(args[i].Type, "ordering", ast.Start(written[i]))
		case e.Distinct || e.Name == "approx_count_distinct":
			err = checkComparable(args[i].Type, "equality", ast.Start(written[i]))
		}
		if err != nil {
			return err
		}
	}
	if bound.args = args; strings.Contains(e.Name, "percentile") {
		i := len(e.Args) - 1
		bound.fraction, err = c.b.fraction(args[i], ast.Start(e.Args[i]))
		bound.args = slices.Delete(args, i, i+1)
	}
	return err
}

// aggregateResult applies the rules of typing that a signature cannot state.
func aggregateResult(e *ast.Call, chosen fn.Resolved, args []*expr.Expr) (types.Type, error) {
	result := chosen.ResultType
	switch e.Name {
	case "min", "max":
		if result.ID == types.JSON {
			return result, undefinedFunction(e, args)
		}
		if result.Is(types.Varchar) {
			return types.Of(types.Text), nil
		}
	case "array_agg":
		if chosen.ArgTypes[0].Array {
			return result, Unsupported(e.Pos, "array_agg of arrays", "Arrays have one dimension. Use jsonb_agg.")
		}
		result = types.ArrayOf(chosen.ArgTypes[0])
	case "json_object_agg", "jsonb_object_agg":
		if key := args[0].Type; key.Array || key.ID == types.JSON || key.ID == types.JSONB {
			return result, sql.Errorf(sql.InvalidParameterValue, e.Pos, "key value must be scalar, not array, composite, or json")
		}
	}
	if result.ID == types.Char { // its padding is in its type
		value := args[len(args)-1].Type
		value.Array = result.Array
		return value, nil
	}
	return result, nil
}

// fraction checks the fraction of a percentile, or an array of them, as far as
// it is known before the statement runs.
func (b *Binder) fraction(e *expr.Expr, pos sql.Pos) (*expr.Expr, error) {
	if len(expr.Columns(e)) > 0 || expr.Volatility(e) == fn.Volatile {
		return nil, Unsupported(pos, "a percentile's fraction that varies", "Pass a constant or a parameter, or an array of them.")
	}
	e, err := expr.Fold(e, b.env)
	if err == nil && e.Op == expr.OpConstant {
		_, err = plan.Fractions(e.Vector())
	}
	return e, at(err, pos)
}

// aggregateOrder binds ORDER BY. It keeps only an order that the result depends on.
func (c clause) aggregateOrder(e *ast.Call, bound *boundAggregate) error {
	for _, item := range e.OrderBy {
		key := orderedValue{bound.args[len(bound.args)-1], vec.Order{Desc: item.Desc, NullsFirst: item.NullsComeFirst()}}
		if !e.WithinGroup {
			var err error
			if key.value, err = c.aggregateSortKey(item.Expr, bound); err != nil {
				return err
			}
		}
		bound.orderBy = append(bound.orderBy, key)
	}
	byValue := len(bound.orderBy) == 1 && bound.orderBy[0] == orderedValue{value: bound.args[0]}
	if byValue || !(plan.AggregateCall{Func: bound.operator}).Ordered() {
		bound.orderBy = nil
	}
	return checkListLength(len(bound.orderBy), e.Pos)
}

func (c clause) aggregateSortKey(e ast.Expr, bound *boundAggregate) (*expr.Expr, error) {
	value, err := c.typed(e)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(bound.args, func(arg *expr.Expr) bool {
		return expr.Equal(arg, value) || arg.Name() == fn.CastName && arg.Function().Relabels && expr.Equal(arg.Args[0], value)
	})
	if i >= 0 {
		value = bound.args[i]
	} else if bound.distinct {
		return nil, sql.Errorf(sql.InvalidColumnReference, ast.Start(e), "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list")
	}
	return value, checkComparable(value.Type, "ordering", ast.Start(e))
}

// zoneJSONArguments converts the arguments whose JSON depends on the time zone,
// which accumulators do not know. Their order stays that of the values.
func (b *Binder) zoneJSONArguments(bound *boundAggregate, pos sql.Pos) (err error) {
	zoned := func(e *expr.Expr) bool { return e.Type.ID == types.TimestampTZ }
	if !slices.ContainsFunc(bound.args, zoned) {
		return nil
	}
	for i, arg := range bound.args {
		bound.orderBy = append(bound.orderBy, orderedValue{value: arg})
		if zoned(arg) {
			if bound.args[i], err = b.apply("to_json", pos, arg); err != nil {
				return err
			}
		}
	}
	return nil
}
