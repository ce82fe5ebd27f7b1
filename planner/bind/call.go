package bind

import (
	"slices"
	"strings"

	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/types"
)

const builtinSchema = "pg_catalog"

func (c clause) call(e *ast.Call) (*expr.Expr, error) {
	if err := checkCallName(e); err != nil {
		return nil, err
	}
	if e = c.withJSONRows(e); e.Over != nil {
		return c.windowCall(e)
	}
	if a, ok := aggregates[e.Name]; ok {
		return c.aggregatingLevel(e).aggregateCall(e, a)
	}
	if f := findSetFunction(e.Name); f != nil {
		return c.setCall(e, f)
	}
	switch _, needsWindow := windowFunctions[e.Name]; {
	case needsWindow && e.WithinGroup:
		return nil, Unsupported(e.Pos, "the hypothetical-set aggregate "+e.Name, "Count the rows that sort before the value, with FILTER.")
	case needsWindow:
		return nil, sql.Errorf(sql.WrongObjectType, e.Pos, "window function %s requires an OVER clause", e.Name)
	case e.Name == "grouping":
		return c.aggregatingLevel(e).groupingCall(e)
	case e.Name == "proctime":
		return nil, Unsupported(e.Pos, e.Name+"()", "It can only order a deduplication: row_number() OVER (PARTITION BY ... ORDER BY proctime()) = 1.")
	}
	if err := checkPlainCall(e); err != nil {
		return nil, err
	}
	if e.Name == "row_to_json" {
		return c.rowToJSON(e)
	}
	ordered, err := byPosition(e)
	if err != nil {
		return nil, err
	}
	args, err := c.exprs(ordered)
	if err != nil {
		return nil, err
	}
	switch {
	case e.Name == "pg_typeof" && len(args) == 1:
		return typeOf(args[0].Type), nil
	case e.Name == "coalesce" && len(args) > 0:
		t, err := c.b.unify("COALESCE", args, e.Pos)
		return &expr.Expr{Op: expr.OpCoalesce, Type: t, Args: args}, err
	}
	if t, isType := types.ByInternalName(e.Name); isType && len(args) == 1 && fn.CanCast(args[0].Type, t, fn.Explicit) {
		return c.b.cast(args[0], t, fn.Explicit, e.Pos) // as in date(ts)
	}
	return c.b.apply(e.Name, e.Pos, args...)
}

// byPosition puts named arguments in their places, for a function that has names.
func byPosition(e *ast.Call) ([]ast.Expr, error) {
	names := fn.ParameterNames(e.Name)
	if names == nil {
		return e.Args, nil
	}
	var args []ast.Expr
	positional := 0 // the parser has seen to it that these come first
	for _, arg := range e.Args {
		named, ok := arg.(*ast.NamedArg)
		if !ok {
			args, positional = append(args, arg), positional+1
			continue
		}
		place := slices.Index(names, named.Name)
		if place < positional {
			return nil, sql.Errorf(sql.UndefinedFunction, named.Pos, "function %s has no further argument named %q", e.Name, named.Name).
				WithHint("Its arguments are %s.", strings.Join(names, ", "))
		}
		for len(args) <= place {
			args = append(args, &ast.Literal{Pos: e.Pos, Kind: ast.IntegerLiteral, Text: "0"})
		}
		args[place] = named.Value
	}
	return args, nil
}

// checkCallName refuses what no function accepts.
func checkCallName(e *ast.Call) error {
	switch {
	case e.Schema == "information_schema" && strings.HasPrefix(e.Name, "_pg_"):
	case e.Schema != "" && e.Schema != builtinSchema:
		return sql.Errorf(sql.UndefinedFunction, e.Pos, "function %s.%s does not exist", e.Schema, e.Name).
			WithHint("All functions are in schema %s.", builtinSchema)
	case e.Variadic:
		return Unsupported(e.Pos, "VARIADIC", "Pass the arguments one by one.")
	}
	return nil
}

// checkPlainCall refuses what only an aggregate accepts.
func checkPlainCall(e *ast.Call) error {
	var what string
	switch {
	case e.Star:
		what = e.Name + "(*)"
	case e.Distinct:
		what = "DISTINCT"
	case e.WithinGroup:
		what = "WITHIN GROUP"
	case len(e.OrderBy) > 0:
		what = "ORDER BY"
	case e.Filter != nil:
		what = "FILTER"
	default:
		return nil
	}
	return sql.Errorf(sql.WrongObjectType, e.Pos, "%s specified, but %s is not an aggregate function", what, e.Name)
}

func undefinedFunction(e *ast.Call, args []*expr.Expr) error {
	names := make([]string, len(args))
	for i, arg := range args {
		names[i] = arg.Type.Unsized().String()
	}
	return sql.Errorf(sql.UndefinedFunction, e.Pos, "function %s(%s) does not exist", e.Name, strings.Join(names, ", ")).
		WithHint("No function matches the given name and argument types. You might need to add explicit type casts.")
}
