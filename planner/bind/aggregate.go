package bind

import (
	"slices"

	"freshet/planner/logical"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/types"
)

// aggregate is an aggregate function of one argument.
type aggregate struct {
	operator string // its name in plans

	// signature returns the type to which an argument is cast, and the result's.
	signature func(arg types.Type) (input, result types.Type, ok bool)
}

var aggregates = map[string]aggregate{
	"count": {"count", func(arg types.Type) (types.Type, types.Type, bool) { return arg, types.Of(types.Int8), true }},
	"sum": {"sum", overloads(map[types.ID]types.ID{
		types.Int2: types.Int8, types.Int4: types.Int8, types.Int8: types.Numeric, types.Numeric: types.Numeric,
		types.Float4: types.Float4, types.Float8: types.Float8, types.Interval: types.Interval,
	})},
	"avg": {"avg", overloads(map[types.ID]types.ID{
		types.Int2: types.Numeric, types.Int4: types.Numeric, types.Int8: types.Numeric, types.Numeric: types.Numeric,
		types.Float4: types.Float8, types.Float8: types.Float8, types.Interval: types.Interval,
	})},
	"min":      {"min", extremum},
	"max":      {"max", extremum},
	"bool_and": {"bool_and", logic},
	"every":    {"bool_and", logic},
	"bool_or":  {"bool_or", logic},
}

// unsupportedAggregates are known by name, so that a call is not reported as a
// misspelling.
var unsupportedAggregates = []string{
	"approx_count_distinct", "approx_percentile", "array_agg", "bit_and", "bit_or", "bit_xor", "corr", "covar_pop", "covar_samp",
	"first_value", "json_agg", "json_object_agg", "jsonb_agg", "jsonb_object_agg", "last_value", "mode", "percentile_cont",
	"percentile_disc", "stddev", "stddev_pop", "stddev_samp", "string_agg", "var_pop", "var_samp", "variance",
}

func overloads(results map[types.ID]types.ID) func(types.Type) (types.Type, types.Type, bool) {
	return func(arg types.Type) (types.Type, types.Type, bool) {
		result, ok := results[arg.ID]
		return arg, types.Of(result), ok && !arg.Array
	}
}

func extremum(arg types.Type) (input, result types.Type, ok bool) {
	if arg.Is(types.Varchar) || isUnknown(arg) {
		arg = types.Of(types.Text)
	}
	unordered := []types.ID{types.Bool, types.Bytea, types.UUID, types.JSON, types.JSONB}
	return arg, arg.Unsized(), arg.ID != types.JSON && !slices.ContainsFunc(unordered, arg.Is)
}

func logic(arg types.Type) (input, result types.Type, ok bool) {
	return boolean, boolean, arg.Is(types.Bool) || isUnknown(arg)
}

func (c clause) aggregateCall(e *ast.Call, a aggregate) (*expr.Expr, error) {
	switch {
	case c.inAggregate:
		return nil, sql.Errorf(sql.GroupingError, e.Pos, "aggregate function calls cannot be nested")
	case c.groups == nil:
		return nil, sql.Errorf(sql.GroupingError, e.Pos, "aggregate functions are not allowed in %s", c.name)
	case e.WithinGroup:
		return nil, sql.Errorf(sql.WrongObjectType, e.Pos, "%s is not an ordered-set aggregate, so it cannot have WITHIN GROUP", e.Name)
	case len(e.OrderBy) > 0:
		return nil, Unsupported(e.Pos, "ORDER BY in an aggregate call", "Leave it out: the result of "+e.Name+" does not depend on order.")
	case e.Name == "count" && len(e.Args) == 0 && !e.Star:
		return nil, sql.Errorf(sql.WrongObjectType, e.Pos, "count(*) must be used to call a parameterless aggregate function")
	}
	call := logical.AggregateCall{Func: a.operator, Distinct: e.Distinct}
	result := types.Of(types.Int8)
	if e.Name != "count" || !e.Star {
		arg, t, err := c.aggregateArgument(e, a)
		if err != nil {
			return nil, err
		}
		call.Args, result = []logical.Column{c.groups.input(c.groups.describe(arg), arg)}, t
	}
	if e.Filter != nil {
		condition, err := clause{b: c.b, scope: c.scope, name: "FILTER"}.condition(e.Filter, "FILTER")
		if err != nil {
			return nil, err
		}
		call.Filter = new(c.groups.input(c.groups.describe(condition), condition))
	}
	call.Output = c.b.newColumn(e.Name, result)
	output := c.groups.call(call)
	return output.Ref(), checkListLength(len(c.groups.calls), e.Pos)
}

func (c clause) aggregateArgument(e *ast.Call, a aggregate) (arg *expr.Expr, result types.Type, err error) {
	c.inAggregate = true
	args, err := c.exprs(e.Args)
	if err != nil {
		return nil, result, err
	}
	if len(args) != 1 {
		return nil, result, undefinedFunction(e, args)
	}
	input, result, ok := a.signature(args[0].Type)
	if !ok && isUnknown(args[0].Type) {
		return nil, result, sql.Errorf(sql.AmbiguousFunction, e.Pos, "function %s(unknown) is not unique", e.Name).
			WithHint("Could not choose a best candidate function. You might need to add explicit type casts.")
	}
	if !ok {
		return nil, result, undefinedFunction(e, args)
	}
	if arg, err = c.b.cast(args[0], input, fn.Implicit, e.Pos); err == nil {
		arg, err = c.b.settle(arg)
	}
	if err == nil && e.Distinct {
		err = checkComparable(arg.Type, "equality", ast.Start(e.Args[0]))
	}
	if err != nil || e.Filter == nil || !expr.CanFail(arg) {
		return arg, result, err
	}
	// FILTER guards the argument, which is computed for every row.
	guard, err := c.condition(e.Filter, "FILTER")
	return &expr.Expr{Op: expr.OpCase, Type: arg.Type, Args: []*expr.Expr{guard, arg, expr.Null(arg.Type)}}, result, err
}
