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

// setFunctions give the signature of a call of each set-returning function: the
// types to cast the arguments to, and that of the values. No types, no match.
var setFunctions = map[string]func(args []types.Type) (params []types.Type, result types.Type){
	"generate_series": seriesSignature,
	"unnest": func(args []types.Type) ([]types.Type, types.Type) {
		if len(args) != 1 || !args[0].Array {
			return nil, types.Type{}
		}
		return args, args[0].Elem().Unsized()
	},
}

func seriesSignature(args []types.Type) (params []types.Type, result types.Type) {
	if len(args) != 2 && len(args) != 3 {
		return nil, result
	}
	bounds, err := fn.CommonType("generate_series", args[:2])
	if bounds = bounds.Unsized(); bounds.Is(types.Date) {
		bounds = types.Of(types.TimestampTZ)
	}
	if err == nil && len(args) == 3 && logical.IsTimestamp(bounds) && (args[2].Is(types.Interval) || isUnknown(args[2])) {
		return []types.Type{bounds, bounds, types.Of(types.Interval)}, bounds
	}
	result, err = fn.CommonType("generate_series", args)
	if result = result.Unsized(); result.Is(types.Int2) {
		result = types.Of(types.Int4)
	}
	if err != nil || !slices.ContainsFunc([]types.ID{types.Int4, types.Int8, types.Numeric}, result.Is) {
		return nil, result
	}
	return []types.Type{result, result, result}, result
}

// tableFunc binds a function in FROM. One that returns no set yields one row.
func (b *Binder) tableFunc(outer *scope, item *ast.TableFunc) (logical.Node, *table, error) {
	call := item.Call
	if item.Ordinality {
		return nil, nil, Unsupported(call.Pos, "WITH ORDINALITY", "Generate the subscripts with generate_series, and index the array.")
	}
	name := call.Name
	if item.Alias.Name != "" {
		name = item.Alias.Name
	}
	c := clause{b: b, scope: &scope{parent: outer}, name: "functions in FROM"}
	if setFunctions[call.Name] != nil {
		series, err := c.series(logical.OneRow(), call, name)
		if err != nil {
			return nil, nil, err
		}
		return series, newTable(name, series.Columns()), nil
	}
	value, err := c.typed(call)
	if err != nil {
		return nil, nil, err
	}
	row := &logical.Values{Output: []logical.Column{b.newColumn(name, value.Type)}, Rows: [][]*expr.Expr{{value}}}
	return row, newTable(name, row.Output), nil
}

// series applies a set-returning function to each row of input.
func (c clause) series(input logical.Node, call *ast.Call, name string) (*logical.Series, error) {
	if err := checkCallName(call); err != nil {
		return nil, err
	}
	if err := checkPlainCall(call); err != nil {
		return nil, err
	}
	args, err := c.exprs(call.Args)
	if err != nil {
		return nil, err
	}
	params, result := setFunctions[call.Name](typesOf(args))
	if params == nil {
		return nil, undefinedFunction(call, args)
	}
	if len(args) < len(params) {
		args = append(args, expr.Int(1, types.Of(types.Int4))) // the default step
	}
	for i, arg := range args {
		if args[i], err = c.b.cast(arg, params[i], fn.Implicit, sql.NoPos); err != nil {
			return nil, at(err, call.Pos)
		}
	}
	return &logical.Series{Input: input, Func: call.Name, Args: args, Value: c.b.newColumn(name, result)}, nil
}
