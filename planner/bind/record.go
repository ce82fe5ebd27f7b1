package bind

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"freshet/planner/logical"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/types"
)

// record is a row that is used as a value: a table's, ROW(...), or what a
// function of several columns returns. No type holds it. One can select its
// fields, convert it to JSON, or put it in a select list, where it becomes text
// that a query around can take apart again.
type record struct {
	fields []logical.Column // without IDs
	values []*expr.Expr
	absent *expr.Expr // is NULL where the whole record is; nil if that is never
}

func (r *record) add(name string, value *expr.Expr) {
	r.fields, r.values = append(r.fields, logical.Column{Name: name, Type: value.Type}), append(r.values, value)
}

func (r *record) call(f *fn.Function, args []*expr.Expr) *expr.Expr {
	return hiddenCall(f, append([]*expr.Expr{cmp.Or(r.absent, expr.Bool(true))}, args...)...)
}

func hiddenCall(f *fn.Function, args ...*expr.Expr) *expr.Expr {
	return &expr.Expr{Op: expr.OpCall, Type: f.Result, Func: f.ID(), Args: args}
}

func refuseRecord(pos sql.Pos) error {
	return Unsupported(pos, "this use of a row as a value", "Use its fields one by one, or convert it with to_jsonb.")
}

// isRecord reports whether record can bind e.
func (c clause) isRecord(e ast.Expr) bool {
	switch e := e.(type) {
	case *ast.Row:
		return len(e.Fields) > 0
	case *ast.Star:
		return len(e.Qualifier) > 0
	case *ast.Call:
		return e.Over == nil && (e.Name == expandArray || len(fn.Lists[e.Name]) > 1)
	case *ast.ColumnRef:
		column, err := c.scope.column(e)
		if err == nil {
			return c.b.records[column.ID] != nil
		}
		_, missing := c.scope.table(e.Names, e.Pos)
		return missing == nil && sql.AsError(err).Code != sql.AmbiguousColumn
	}
	return false
}

func (c clause) record(e ast.Expr) (*record, error) {
	r := &record{}
	switch e := e.(type) {
	case *ast.Row:
		for i, field := range e.Fields {
			value, err := c.typed(field)
			if err != nil {
				return nil, err
			}
			r.add(fmt.Sprintf("f%d", i+1), value)
		}
	case *ast.Star:
		return c.wholeRow(e.Qualifier, e.Pos)
	case *ast.Call:
		columns, err := c.setValues(e, findSetFunction(e.Name))
		for i, column := range columns {
			r.add(setColumnName(e.Name, "", i, len(columns)), column)
			if name := r.fields[i].Name; name == "key" || name == "n" { // only NULL once the set has run out
				r.absent = column
			}
		}
		return r, err
	case *ast.ColumnRef:
		column, err := c.scope.column(e)
		if err != nil {
			return c.wholeRow(e.Names, e.Pos)
		}
		r.absent = c.b.reference(column, e.Pos)
		for i, field := range c.b.records[column.ID] {
			text := hiddenCall(fn.RecordField, r.absent, expr.Int(int64(i), types.Of(types.Int4)))
			r.add(field.Name, logical.Cast(text, field.Type))
		}
	}
	return r, nil
}

func (c clause) wholeRow(qualifier []string, pos sql.Pos) (*record, error) {
	t, err := c.scope.table(qualifier, pos)
	if err != nil {
		return nil, err
	}
	r := &record{}
	for i, column := range t.alone().visible() {
		if c.b.records[column.ID] != nil {
			return nil, refuseRecord(pos)
		}
		r.add(column.Name, c.b.reference(column, pos))
		if t.padded && t.relation != nil && t.relation.Columns[i].NotNull {
			r.absent = r.values[i]
		}
	}
	if len(r.values) == 0 {
		return nil, refuseRecord(pos)
	}
	if t.padded && r.absent == nil {
		return nil, Unsupported(pos, "a whole row of the outer side of a join, without a NOT NULL column,", "Use its fields one by one, as with jsonb_build_object.")
	}
	return r, nil
}

// field binds (record).name.
func (c clause) field(e *ast.Field) (*expr.Expr, error) {
	if e.Name == "" {
		return nil, refuseRecord(e.Pos)
	}
	r, err := c.fieldsOf(e)
	if err != nil {
		return nil, err
	}
	named := func(f logical.Column) bool { return f.Name == e.Name }
	switch i := slices.IndexFunc(r.fields, named); {
	case i < 0:
		return nil, sql.Errorf(sql.UndefinedColumn, ast.Start(e.Arg), "could not identify column %q in record data type", e.Name)
	case slices.ContainsFunc(r.fields[i+1:], named):
		return nil, sql.Errorf(sql.AmbiguousColumn, ast.Start(e.Arg), "column reference %q is ambiguous", e.Name)
	default:
		return r.values[i], nil
	}
}

func (c clause) fieldsOf(e *ast.Field) (*record, error) {
	if c.isRecord(e.Arg) {
		return c.record(e.Arg)
	}
	value, err := c.typed(e.Arg)
	if err != nil {
		return nil, err
	}
	return nil, sql.Errorf(sql.WrongObjectType, ast.Start(e.Arg), "column notation applied to type %s, which is not a composite type", value.Type.Unsized())
}

// addRecord adds a target that is a record or (record).*, and reports whether it is one.
func (l *selectList) addRecord(target ast.Target) (bool, error) {
	c := l.clause
	if all, ok := target.Expr.(*ast.Field); ok && all.Name == "" {
		r, err := c.fieldsOf(all)
		for i := 0; err == nil && i < len(r.fields); i++ {
			l.add(r.fields[i].Name, r.values[i])
		}
		return true, err
	}
	if !c.isRecord(target.Expr) {
		return false, nil
	}
	r, err := c.record(target.Expr)
	if err != nil {
		return true, err
	}
	name := target.Alias
	if name == "" {
		name, _ = c.b.columnName(target.Expr)
	}
	l.add(name, r.call(fn.RecordText, r.values))
	c.b.records[l.Output[len(l.Output)-1].ID] = r.fields
	return true, nil
}

// rowToJSON binds row_to_json(record).
func (c clause) rowToJSON(e *ast.Call) (*expr.Expr, error) {
	if len(e.Args) != 1 || !c.isRecord(e.Args[0]) {
		args, err := c.exprs(e.Args)
		if err != nil {
			return nil, err
		}
		return nil, undefinedFunction(e, args)
	}
	r, err := c.record(e.Args[0])
	if err != nil {
		return nil, err
	}
	var args []*expr.Expr
	for i, field := range r.fields {
		args = append(args, expr.String(field.Name, types.Of(types.Text)), r.values[i])
	}
	return r.call(fn.RecordJSON, args), nil
}

// withJSONRows converts the records among the arguments of a function that makes JSON of anything.
func (c clause) withJSONRows(e *ast.Call) *ast.Call {
	switch strings.Replace(e.Name, "jsonb", "json", 1) {
	case "to_json", "json_agg", "json_object_agg", "json_build_object", "json_build_array":
		converted := *e
		converted.Args = slices.Clone(e.Args)
		for i, arg := range e.Args {
			if c.isRecord(arg) {
				converted.Args[i] = &ast.Call{Pos: ast.Start(arg), Name: "row_to_json", Args: []ast.Expr{arg}}
			}
		}
		return &converted
	}
	return e
}

// expandArray is the function of information_schema that yields each element x with its number n.
const expandArray = "_pg_expandarray"

func (b *Binder) expandArray(_ *ast.Call, args []*expr.Expr) ([]*expr.Expr, error) {
	if len(args) != 1 || !args[0].Type.Array {
		return nil, nil
	}
	one := expr.Int(1, types.Of(types.Int4))
	numbers := &expr.Expr{Op: opSet, Type: one.Type, Func: "generate_series", Args: []*expr.Expr{one, logical.Call("cardinality", args[0]), one}}
	return []*expr.Expr{elementsOf(args[0]), numbers}, nil
}
