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

// connect joins conditions by AND or OR. It does not flatten them, so that a
// group key still equals the part of a larger condition that repeats it.
func connect(or bool, conditions ...*expr.Expr) *expr.Expr {
	switch {
	case len(conditions) == 1:
		return conditions[0]
	case or:
		return &expr.Expr{Op: expr.OpOr, Type: boolean, Args: conditions}
	}
	return &expr.Expr{Op: expr.OpAnd, Type: boolean, Args: conditions}
}

// negate applies NOT to the outcome of a binding step, if not is set.
func negate(e *expr.Expr, not bool, err error) (*expr.Expr, error) {
	if err != nil || !not {
		return e, err
	}
	return expr.Call("not", e)
}

func (c clause) logical(e *ast.Logical) (*expr.Expr, error) {
	construct := "AND"
	if e.Or {
		construct = "OR"
	}
	args := make([]*expr.Expr, len(e.Args))
	for i, arg := range e.Args {
		var err error
		if args[i], err = c.condition(arg, construct); err != nil {
			return nil, err
		}
	}
	return connect(e.Or, args...), nil
}

func (c clause) operator(e *ast.Op) (*expr.Expr, error) {
	if e.Left != nil {
		return c.compare(e.Name, e.Left, e.Right, e.Pos)
	}
	arg, err := c.expr(e.Right)
	if err != nil {
		return nil, err
	}
	return c.b.apply(e.Name, e.Pos, arg)
}

// operand is one value, or the fields of a row constructor.
type operand struct {
	fields []*expr.Expr
	isRow  bool
}

func (c clause) operand(e ast.Expr) (operand, error) {
	row, isRow := e.(*ast.Row)
	if !isRow {
		row = &ast.Row{Fields: []ast.Expr{e}}
	} else if len(row.Fields) == 0 {
		return operand{}, Unsupported(row.Pos, "a row without fields", "Give it a field.")
	}
	fields, err := c.exprs(row.Fields)
	return operand{fields, isRow}, err
}

// repeated binds an operand that will be used several times.
func (c clause) repeated(e ast.Expr, uses int) (operand, error) {
	volatileBefore := c.b.volatileCalls
	o, err := c.operand(e)
	if err == nil && uses > 1 && c.b.volatileCalls > volatileBefore {
		err = Unsupported(ast.Start(e), "a volatile operand of BETWEEN, IN or CASE", "Compute it in a subquery in FROM.")
	}
	for i := 0; err == nil && i < len(o.fields); i++ {
		err = c.b.repeat(o.fields[i], uses-1, e.Position())
	}
	return o, err
}

// compare applies an infix operator to two values or two rows.
func (c clause) compare(name string, left, right ast.Expr, pos sql.Pos) (*expr.Expr, error) {
	l, err := c.operand(left)
	if err != nil {
		return nil, err
	}
	return c.compareTo(name, l, right, pos)
}

func (c clause) compareTo(name string, l operand, right ast.Expr, pos sql.Pos) (*expr.Expr, error) {
	var r operand
	var err error
	if subquery, ok := right.(*ast.Subquery); ok && l.isRow && subquery.Kind == ast.ScalarSubquery {
		r, err = c.rowSubquery(subquery, l)
	} else {
		r, err = c.operand(right)
	}
	if err != nil {
		return nil, err
	}
	return c.b.compareOperands(name, l, r, pos)
}

func (b *Binder) compareOperands(name string, l, r operand, pos sql.Pos) (_ *expr.Expr, err error) {
	switch {
	case !l.isRow && !r.isRow:
		return b.apply(name, pos, l.fields[0], r.fields[0])
	case l.isRow != r.isRow:
		return nil, Unsupported(pos, "comparing a row with a single value", "Compare it with another row, or compare its fields.")
	case len(l.fields) != len(r.fields):
		return nil, sql.Errorf(sql.SyntaxError, pos, "unequal number of entries in row expressions")
	}
	switch name {
	case "=", "<>", "is distinct from":
		terms := make([]*expr.Expr, len(l.fields))
		for i := range terms {
			if terms[i], err = b.apply(name, pos, l.fields[i], r.fields[i]); err != nil {
				return nil, err
			}
		}
		return connect(name != "=", terms...), nil
	case "<", "<=", ">", ">=":
		return b.orderRows(name, l.fields, r.fields, pos)
	}
	return nil, sql.Errorf(sql.UndefinedFunction, pos, "operator does not exist: record %s record", name)
}

// orderRows compares two rows by their first unequal field.
func (b *Binder) orderRows(name string, l, r []*expr.Expr, pos sql.Pos) (*expr.Expr, error) {
	if len(l) > ast.MaxDepth/4 {
		return nil, sql.Errorf(sql.StatementTooComplex, pos, "cannot order rows of more than %d fields", ast.MaxDepth/4)
	}
	if len(l) == 1 {
		return b.apply(name, pos, l[0], r[0])
	}
	for _, e := range []*expr.Expr{l[0], r[0]} {
		if err := b.repeat(e, 1, pos); err != nil {
			return nil, err
		}
	}
	decided, err := b.apply(strings.TrimSuffix(name, "="), pos, l[0], r[0])
	if err != nil {
		return nil, err
	}
	tied, err := b.apply("=", pos, l[0], r[0])
	if err != nil {
		return nil, err
	}
	rest, err := b.orderRows(name, l[1:], r[1:], pos)
	return connect(true, decided, connect(false, tied, rest)), err
}

func (c clause) is(e *ast.Is) (*expr.Expr, error) {
	nullTest := "is null"
	if e.Not {
		nullTest = "is not null"
	}
	if e.Test == ast.IsNull {
		o, err := c.operand(e.Arg)
		for i := 0; err == nil && i < len(o.fields); i++ {
			o.fields[i], err = expr.Call(nullTest, o.fields[i])
		}
		return connect(false, o.fields...), err
	}
	name := map[ast.Test]string{ast.IsTrue: "is true", ast.IsFalse: "is false", ast.IsUnknown: "is unknown"}[e.Test]
	arg, err := c.condition(e.Arg, strings.ToUpper(name))
	if err != nil {
		return nil, err
	}
	if e.Test == ast.IsUnknown {
		return expr.Call(nullTest, arg)
	}
	result, err := expr.Call(name, arg)
	return negate(result, e.Not, err)
}

func (c clause) between(e *ast.Between) (*expr.Expr, error) {
	ranges := [][2]ast.Expr{{e.Low, e.High}}
	if e.Symmetric {
		ranges = append(ranges, [2]ast.Expr{e.High, e.Low})
	}
	arg, err := c.repeated(e.Arg, 2*len(ranges))
	if err != nil {
		return nil, err
	}
	var alternatives []*expr.Expr
	for i, bounds := range ranges {
		above, err := c.compareTo(">=", arg, bounds[0], e.Pos)
		if err != nil {
			return nil, err
		}
		below, err := c.compareTo("<=", arg, bounds[1], e.Pos)
		if err != nil {
			return nil, err
		}
		within := connect(false, above, below)
		if err := c.b.repeat(within, i, e.Pos); err != nil {
			return nil, err
		}
		alternatives = append(alternatives, within)
	}
	return negate(connect(true, alternatives...), e.Not, nil)
}

func (c clause) inList(e *ast.InList) (*expr.Expr, error) {
	if len(e.List) > 1 && !isRow(e.Arg) && !slices.ContainsFunc(e.List, func(e ast.Expr) bool { return !isValue(e) }) {
		result, err := c.inValues(e)
		return negate(result, e.Not, err)
	}
	arg, err := c.repeated(e.Arg, len(e.List))
	terms := make([]*expr.Expr, len(e.List))
	for i := 0; err == nil && i < len(terms); i++ {
		terms[i], err = c.compareTo("=", arg, e.List[i], e.Pos)
	}
	return negate(connect(true, terms...), e.Not, err)
}

func isRow(e ast.Expr) bool {
	_, ok := e.(*ast.Row)
	return ok
}

// isValue reports whether e is a literal or a parameter, perhaps with a cast.
func isValue(e ast.Expr) bool {
	switch e := e.(type) {
	case *ast.Literal, *ast.Param:
		return true
	case *ast.Cast:
		return isValue(e.Arg)
	}
	return false
}

// inValues binds IN over values as = ANY over an array, if they have a common
// type that can be an element's.
func (c clause) inValues(e *ast.InList) (*expr.Expr, error) {
	all, err := c.exprs(append([]ast.Expr{e.Arg}, e.List...))
	if err != nil {
		return nil, err
	}
	arg, list := all[0], all[1:]
	t, err := fn.CommonType("IN", typesOf(all))
	if err != nil || t.Array {
		err = c.b.repeat(arg, len(list)-1, e.Pos)
		for i := 0; err == nil && i < len(list); i++ {
			list[i], err = c.b.apply("=", e.Pos, arg, list[i])
		}
		return connect(true, list...), err
	}
	array, err := c.b.arrayOf(list, t.Unsized(), fn.Implicit, e.Pos)
	if err != nil {
		return nil, err
	}
	return c.b.quantify(expr.OpAny, "=", arg, array, e.Pos)
}

func (c clause) quantified(e *ast.Quantified) (*expr.Expr, error) {
	if e.Query != nil {
		return c.subqueryExpr(e)
	}
	args, err := c.exprs([]ast.Expr{e.Left, e.Array})
	if err != nil {
		return nil, err
	}
	op := expr.OpAny
	if e.All {
		op = expr.OpAll
	}
	return c.b.quantify(op, e.Op, args[0], args[1], e.Pos)
}

func (b *Binder) quantify(op expr.Op, name string, left, array *expr.Expr, pos sql.Pos) (*expr.Expr, error) {
	if !array.Type.Array && !isUnknown(array.Type) {
		return nil, sql.Errorf(sql.WrongObjectType, pos, "op ANY/ALL (array) requires array on right side")
	}
	resolved, err := fn.Resolve(name, []types.Type{left.Type, array.Type.Elem()})
	if err != nil {
		return nil, at(err, pos)
	}
	if !resolved.ResultType.Is(types.Bool) {
		return nil, sql.Errorf(sql.WrongObjectType, pos, "op ANY/ALL (array) requires operator to yield boolean")
	}
	if resolved.ArgTypes[1].Array {
		return nil, sql.Errorf(sql.UndefinedObject, pos, "could not find array type for data type %s", resolved.ArgTypes[1])
	}
	if left, err = b.cast(expr.FirstOperand(name, left), resolved.ArgTypes[0], fn.Implicit, pos); err != nil {
		return nil, err
	}
	array, err = b.cast(array, types.ArrayOf(resolved.ArgTypes[1]), fn.Implicit, pos)
	return &expr.Expr{Op: op, Type: boolean, Func: resolved.ID(), Args: []*expr.Expr{left, array}}, err
}

func (c clause) caseExpr(e *ast.Case) (*expr.Expr, error) {
	conditions, err := c.caseConditions(e)
	if err != nil {
		return nil, err
	}
	// As in PostgreSQL, ELSE has the first say in the result's type.
	results := []ast.Expr{e.Else}
	if e.Else == nil {
		results[0] = &ast.Literal{Kind: ast.NullLiteral}
	}
	for _, when := range e.Whens {
		results = append(results, when.Result)
	}
	branches, err := c.exprs(results)
	if err != nil {
		return nil, err
	}
	result := &expr.Expr{Op: expr.OpCase}
	if result.Type, err = c.b.unify("CASE", branches, e.Pos); err != nil {
		return nil, err
	}
	for i, condition := range conditions {
		result.Args = append(result.Args, condition, branches[i+1])
	}
	result.Args = append(result.Args, branches[0])
	return result, nil
}

func (c clause) caseConditions(e *ast.Case) ([]*expr.Expr, error) {
	var subject operand
	var err error
	if e.Operand != nil {
		if subject, err = c.repeated(e.Operand, len(e.Whens)); err == nil {
			subject.fields[0], err = c.b.settle(subject.fields[0])
		}
	}
	conditions := make([]*expr.Expr, len(e.Whens))
	for i := 0; err == nil && i < len(conditions); i++ {
		if when := e.Whens[i]; e.Operand == nil {
			conditions[i], err = c.condition(when.Cond, "CASE/WHEN")
		} else {
			conditions[i], err = c.compareTo("=", subject, when.Cond, when.Pos)
		}
	}
	return conditions, err
}
