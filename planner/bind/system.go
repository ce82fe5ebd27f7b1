package bind

import (
	"freshet/sql"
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
	case id.IsReg() && kind != catalog.View && (id != types.RegType || kind == catalog.Table || kind == catalog.Source):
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
