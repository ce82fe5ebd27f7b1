package bind

import (
	"freshet/planner/logical"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/types"
)

// checkLookup refuses a cast to a reg type where nothing would repeat it after DDL.
func (b *Binder) checkLookup(to types.Type) error {
	if b.mode != Streaming {
		return nil
	}
	return sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "cannot cast to %s in a materialized view or sink", to).
		WithDetail("The result depends on the catalog, which can change while the input does not.").
		WithHint("Keep the oid or the name, and cast it when you read the view.")
}

// CheckStorable refuses a column whose values would go stale: one of a reg type
// holds the name that its object had. Only types are never renamed.
func CheckStorable(kind catalog.Kind, c catalog.Column, pos sql.Pos) error {
	switch id := c.Type.ID; {
	case id == types.Void:
		return sql.Errorf(sql.InvalidTableDefinition, pos, "column %q has pseudo-type void", c.Name)
	case c.Type.Bounds == types.FromZero && kind != catalog.View:
		return Unsupported(pos, "a stored array that starts at 0", "Take a slice of it, as in a[:].")
	case id.IsReg() && kind != catalog.View && (id != types.RegType || kind == catalog.Table || kind.External()):
		return Unsupported(pos, "a stored column of type "+c.Type.String(), "Use oid or text, and cast the value when you read it.")
	}
	return nil
}

// lookedUp returns a parameter as a value. One of a reg type arrives as just a
// name or an oid.
func lookedUp(param *expr.Expr) (*expr.Expr, error) {
	if !param.Type.ID.IsReg() {
		return param, nil
	}
	text, err := expr.Cast(param, types.Type{ID: types.Text, Array: param.Type.Array}, fn.Explicit)
	if err != nil {
		return nil, err
	}
	return expr.Cast(text, param.Type, fn.Explicit)
}

func typeOf(t types.Type) *expr.Expr {
	if t.Bounds != types.Vector {
		t = t.Unsized()
	}
	return expr.String(string(types.AppendReg(nil, t.OID(), t.String())), types.Of(types.RegType))
}

// sharedBounds returns the bounds that all typed branches have.
func sharedBounds(branches []*expr.Expr) (bounds types.Bounds) {
	var first *expr.Expr
	for _, e := range branches {
		switch {
		case isUnknown(e.Type):
		case first == nil:
			first, bounds = e, e.Type.Bounds
		case e.Type != first.Type:
			return types.FromOne
		}
	}
	return bounds
}

// tableOID binds the system column tableoid, which tells tools what catalog a row
// is from. It returns nil if e is no such thing.
func (c clause) tableOID(e *ast.ColumnRef) *expr.Expr {
	last := len(e.Names) - 1
	qualifier := e.Names[:last]
	if last == 0 && c.scope != nil && len(c.scope.tables) == 1 {
		qualifier = []string{c.scope.tables[0].name}
	}
	if e.Names[last] != "tableoid" || len(qualifier) == 0 {
		return nil
	}
	t, err := c.scope.table(qualifier, e.Pos)
	if err != nil || t.relation == nil || t.relation.Kind == catalog.View || t.relation.ID == 0 {
		return nil
	}
	oid := expr.Int(int64(t.relation.ID), types.Of(types.OID))
	if !t.padded {
		return oid
	}
	row, err := c.wholeRow(qualifier, e.Pos)
	if err != nil {
		return nil
	}
	return logical.If(logical.Call("is null", row.absent), expr.Null(oid.Type), oid)
}

// readAsVector gives an untyped literal the type of the int2vector or oidvector
// that it is compared with, as that has a text form of its own.
func (b *Binder) readAsVector(name string, args []*expr.Expr) (err error) {
	for i := 0; i < len(args) && len(args) == 2 && fn.IsComparison(name); i++ {
		if other := args[1-i].Type; other.Bounds == types.Vector && isUnknown(args[i].Type) && args[i].Op == expr.OpConstant {
			args[i], err = b.cast(args[i], other, fn.Implicit, sql.NoPos)
		}
	}
	return err
}
