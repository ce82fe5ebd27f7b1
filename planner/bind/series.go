package bind

import (
	"cmp"
	"slices"
	"strings"

	"freshet/planner/logical"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/types"
)

// opSet stands for a column of a set-returning function until a Series takes its
// place. Its Func and Args are those of a plan.SeriesCall.
const opSet expr.Op = "set"

// setFunction returns an opSet for each column of a call, or none if the
// arguments do not fit.
type setFunction func(b *Binder, call *ast.Call, args []*expr.Expr) ([]*expr.Expr, error)

func findSetFunction(name string) setFunction {
	switch name {
	case "generate_series":
		return (*Binder).generateSeries
	case "generate_subscripts":
		return (*Binder).generateSubscripts
	case expandArray:
		return (*Binder).expandArray
	case "unnest":
		return (*Binder).unnest
	case "regexp_split_to_table", "string_to_table":
		return (*Binder).splitToTable
	}
	if fn.Lists[name] != nil {
		return (*Binder).list
	}
	return nil
}

func elementsOf(array *expr.Expr) *expr.Expr {
	elem := array.Type.Elem()
	if !elem.Is(types.Char) { // its padding is in its type
		elem = elem.Unsized()
	}
	return &expr.Expr{Op: opSet, Type: elem, Func: "unnest", Args: []*expr.Expr{array}}
}

func (b *Binder) unnest(_ *ast.Call, args []*expr.Expr) ([]*expr.Expr, error) {
	var columns []*expr.Expr
	for _, arg := range args {
		if !arg.Type.Array {
			return nil, nil
		}
		columns = append(columns, elementsOf(arg))
	}
	return columns, nil
}

func (b *Binder) splitToTable(call *ast.Call, args []*expr.Expr) ([]*expr.Expr, error) {
	array, err := b.apply(strings.Replace(call.Name, "table", "array", 1), call.Pos, args...)
	if err != nil {
		return nil, undefinedFunction(call, args)
	}
	return []*expr.Expr{elementsOf(array)}, nil
}

func (b *Binder) list(call *ast.Call, args []*expr.Expr) ([]*expr.Expr, error) {
	matches := call.Name == "regexp_matches"
	if matches && len(args) == 2 {
		args = append(args, expr.String("", types.Of(types.Text))) // no flags
	}
	var columns []*expr.Expr
	for _, f := range fn.Lists[call.Name] {
		typed, err := b.castAll(args, f.Args)
		if typed == nil {
			return nil, err
		}
		columns = append(columns, elementsOf(&expr.Expr{Op: expr.OpCall, Type: f.Result, Func: f.ID(), Args: typed}))
	}
	if matches {
		columns[0].Type = types.ArrayOf(types.Of(types.Text))
	}
	return columns, nil
}

// castAll returns the arguments as the given types, or nil if they do not fit.
func (b *Binder) castAll(args []*expr.Expr, params []types.Type) ([]*expr.Expr, error) {
	if len(args) != len(params) {
		return nil, nil
	}
	typed := make([]*expr.Expr, len(args))
	for i, arg := range args {
		var err error
		if typed[i], err = b.cast(arg, params[i], fn.Implicit, sql.NoPos); cannotCoerce(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
	}
	return typed, nil
}

func (b *Binder) generateSeries(_ *ast.Call, args []*expr.Expr) ([]*expr.Expr, error) {
	params, result := seriesSignature(typesOf(args))
	if params == nil {
		return nil, nil
	}
	if len(args) < len(params) {
		args = append(args, expr.Int(1, types.Of(types.Int4))) // the default step
	}
	typed, err := b.castAll(args, params)
	if typed == nil {
		return nil, err
	}
	return []*expr.Expr{{Op: opSet, Type: result, Func: "generate_series", Args: typed}}, nil
}

func (b *Binder) generateSubscripts(_ *ast.Call, args []*expr.Expr) ([]*expr.Expr, error) {
	if len(args) == 0 || !args[0].Type.Array {
		return nil, nil
	}
	if len(args) == 2 {
		args = append(args, expr.Bool(false)) // not reversed
	}
	integer := types.Of(types.Int4)
	args, err := b.castAll(args, []types.Type{args[0].Type, integer, boolean})
	if args == nil {
		return nil, err
	}
	one, first, last, reversed := expr.Int(1, integer), logical.Call("array_lower", args[0], args[1]), logical.Call("array_upper", args[0], args[1]), args[2]
	step := logical.Call("-", one, logical.Call("*", expr.Int(2, integer), logical.Cast(reversed, integer)))
	bounds := []*expr.Expr{logical.If(reversed, last, first), logical.If(reversed, first, last), step}
	return []*expr.Expr{{Op: opSet, Type: integer, Func: "generate_series", Args: bounds}}, nil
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

// setColumns binds a call of a set-returning function.
func (c clause) setColumns(call *ast.Call, f setFunction) ([]*expr.Expr, error) {
	if err := checkPlainCall(call); err != nil {
		return nil, err
	}
	args, err := c.exprs(call.Args)
	if err != nil {
		return nil, err
	}
	columns, err := f(c.b, call, args)
	if err == nil && columns == nil {
		err = undefinedFunction(call, args)
	}
	return columns, at(err, call.Pos)
}

// setCall binds a set-returning function in an expression.
func (c clause) setCall(call *ast.Call, f setFunction) (*expr.Expr, error) {
	columns, err := c.setValues(call, f)
	if err != nil {
		return nil, err
	}
	if len(columns) > 1 {
		return nil, refuseRecord(call.Pos)
	}
	return columns[0], nil
}

// setValues is setCall for any number of columns.
func (c clause) setValues(call *ast.Call, f setFunction) ([]*expr.Expr, error) {
	place := c.name
	if c.inAggregate {
		place = "arguments of an aggregate"
	}
	if place != "SELECT" && place != "GROUP BY" {
		return nil, Unsupported(call.Pos, "a set-returning function in "+place, "Call it in FROM.")
	}
	c.b.setCalls++
	return c.setColumns(call, f)
}

func isSet(e *expr.Expr) bool { return e.Op == opSet }

// expandSets puts the set-returning functions that p calls below it. Those that
// are nested equally deep run side by side.
func (b *Binder) expandSets(p *logical.Project, pos sql.Pos) error {
	all := &expr.Expr{Args: p.Values}
	if b.setCalls == 0 || !expr.Contains(all, isSet) {
		return nil
	}
	if expr.Contains(all, func(e *expr.Expr) bool {
		return (e.Op == expr.OpCase || e.Op == expr.OpCoalesce) && expr.Contains(e, isSet)
	}) {
		return Unsupported(pos, "a set-returning function in CASE or COALESCE", "Call it in FROM.")
	}
	var innermost []*expr.Expr
	expr.Walk(all, func(e *expr.Expr) bool {
		if isSet(e) && !expr.Contains(&expr.Expr{Args: e.Args}, isSet) && indexOf(innermost, e) < 0 {
			innermost = append(innermost, e)
		}
		return true
	})
	series := b.series(p.Input, innermost, func(i int) string { return innermost[i].Func })
	p.Input, p.Values = series, expr.Rewrite(all, func(e *expr.Expr) *expr.Expr {
		if i := indexOf(innermost, e); i >= 0 {
			return series.Calls[i].Value.Ref()
		}
		return e
	}).Args
	return b.expandSets(p, pos)
}

func (b *Binder) series(input logical.Node, sets []*expr.Expr, name func(int) string) *logical.Series {
	series := &logical.Series{Input: input}
	for i, set := range sets {
		series.Calls = append(series.Calls, logical.SeriesCall{Func: set.Func, Args: slices.Clone(set.Args), Value: b.newColumn(name(i), set.Type)})
	}
	return series
}

// tableFunc binds a function in FROM. One that returns no set yields one row.
func (b *Binder) tableFunc(outer *scope, item *ast.TableFunc) (logical.Node, *table, error) {
	call, name := item.Call, cmp.Or(item.Alias.Name, item.Call.Name)
	c := clause{b: b, scope: &scope{parent: outer}, name: "functions in FROM"}
	var ordinality *logical.Column
	if item.Ordinality {
		ordinality = new(b.newColumn("ordinality", types.Of(types.Int8)))
	}
	f := findSetFunction(call.Name)
	if f == nil || call.Over != nil || checkCallName(call) != nil {
		value, err := c.typed(call)
		if err != nil {
			return nil, nil, err
		}
		row := &logical.Project{Input: logical.OneRow()}
		if row.Add(b.newColumn(name, value.Type), value); ordinality != nil {
			row.Add(*ordinality, logical.Bigint(1))
		}
		return row, newTable(name, row.Output), nil
	}
	sets, err := c.setColumns(call, f)
	if err != nil {
		return nil, nil, err
	}
	series := b.series(logical.OneRow(), sets, func(i int) string { return setColumnName(call.Name, name, i, len(sets)) })
	series.Ordinality = ordinality
	t := newTable(name, series.Columns())
	if only := series.Calls[0].Value; len(sets) == 1 && only.Name != name && len(item.Alias.Columns) == 0 {
		only.Name = name // the table's name stands for its one value
		t.fields = append(t.fields, field{Column: only, hidden: true})
	}
	return series, t, nil
}

func setColumnName(function, table string, i, columns int) string {
	switch {
	case fn.ListColumns[function] != nil:
		return fn.ListColumns[function][i]
	case function == expandArray:
		return []string{"x", "n"}[i]
	case strings.Contains(function, "_each"):
		return []string{"key", "value"}[i]
	case strings.Contains(function, "_array_elements"):
		return "value"
	case columns > 1:
		return function
	}
	return table
}
