package parse_test

import (
	"fmt"
	"reflect"
	"strings"

	"freshet/sql"
	"freshet/sql/ast"
)

// show prints a tree on one line. Operators, names and constants look like
// SQL with every parenthesis written; other nodes list their non-zero fields.
// Positions are left out.
func show(node any) string {
	switch n := node.(type) {
	case *ast.Literal:
		return fmt.Sprintf([]string{"NULL%s", "%s", "%s", "%sd", "%q", "bits:%s"}[n.Kind], n.Text)
	case *ast.ColumnRef:
		return strings.Join(n.Names, ".")
	case *ast.Op:
		if n.Left == nil {
			return fmt.Sprintf("(%s %s)", n.Name, show(n.Right))
		}
		return fmt.Sprintf("(%s %s %s)", show(n.Left), n.Name, show(n.Right))
	case ast.Ident:
		return n.Name
	case fmt.Stringer:
		return n.String()
	}
	return showValue(reflect.ValueOf(node))
}

func showValue(v reflect.Value) string {
	var parts []string
	switch v.Kind() {
	case reflect.Pointer:
		return showValue(v.Elem())
	case reflect.String:
		return fmt.Sprintf("%q", v)
	case reflect.Slice:
		for i := range v.Len() {
			parts = append(parts, show(v.Index(i).Interface()))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case reflect.Struct:
		return showStruct(v)
	}
	return fmt.Sprint(v)
}

// plainFields go without saying, and so does a node that has only such a field.
var plainFields = map[string]bool{"Query.Body": true, "QueryStmt.Query": true, "Target.Expr": true,
	"OrderItem.Expr": true, "GroupItem.Expr": true, "TableRef.Name": true, "TypeName.Name": true, "Alias.Name": true}

func showStruct(v reflect.Value) string {
	var parts []string
	plain := false
	for field, value := range v.Fields() {
		switch {
		case value.IsZero(), field.Type == reflect.TypeFor[sql.Pos](), field.Type == reflect.TypeFor[ast.Source]():
		case field.Type.Kind() == reflect.Bool:
			parts = append(parts, field.Name)
		case plainFields[v.Type().Name()+"."+field.Name]:
			parts, plain = append(parts, show(value.Interface())), true
		default:
			parts = append(parts, field.Name+":"+show(value.Interface()))
		}
	}
	if plain && len(parts) == 1 {
		return parts[0]
	}
	return v.Type().Name() + "{" + strings.Join(parts, " ") + "}"
}
