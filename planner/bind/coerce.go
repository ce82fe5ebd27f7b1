package bind

import (
	"freshet/sql"
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/types"
)

func isUnknown(t types.Type) bool { return t.Is(types.Unknown) }

func cannotCoerce(err error) bool { return err != nil && sql.AsError(err).Code == sql.CannotCoerce }

func typesOf(list []*expr.Expr) []types.Type {
	result := make([]types.Type, len(list))
	for i, e := range list {
		result[i] = e.Type
	}
	return result
}

// cast converts e to a type. It is the one place where an untyped literal is
// read, and where an untyped parameter gets its type.
func (b *Binder) cast(e *expr.Expr, to types.Type, context fn.CastContext, pos sql.Pos) (*expr.Expr, error) {
	if e.Type == to {
		return e, nil
	}
	if e.Op == expr.OpParam && isUnknown(e.Type) {
		if isUnknown(b.params[e.Index]) {
			b.params[e.Index], b.inferred = to.Unsized(), true
		}
		e = &expr.Expr{Op: expr.OpParam, Type: b.params[e.Index], Index: e.Index}
	}
	result, err := expr.Cast(e, to, context)
	if err == nil && to.ID.IsReg() {
		err = b.checkLookup(to)
	}
	if err == nil && e.Op == expr.OpConstant && isUnknown(e.Type) {
		result, err = expr.Fold(result, b.env)
		err = at(err, b.positions[e])
	}
	return result, at(err, pos)
}

// settle makes e text if it is untyped.
func (b *Binder) settle(e *expr.Expr) (*expr.Expr, error) {
	if !isUnknown(e.Type) {
		return e, nil
	}
	return b.cast(e, types.Of(types.Text), fn.Implicit, sql.NoPos)
}

// unify casts the branches of a construct such as CASE to their common type, in
// place. The type has a modifier only if all branches had the same.
func (b *Binder) unify(construct string, branches []*expr.Expr, pos sql.Pos) (types.Type, error) {
	t, err := fn.CommonType(construct, typesOf(branches))
	if err != nil {
		return t, at(err, pos)
	}
	for _, e := range branches {
		if e.Type != t {
			t = t.Unsized()
		}
	}
	t.Bounds = sharedBounds(branches)
	for i, e := range branches {
		if branches[i], err = b.cast(e, t, fn.Implicit, pos); err != nil {
			return t, err
		}
	}
	return t, nil
}

// apply calls a function or operator.
func (b *Binder) apply(name string, pos sql.Pos, args ...*expr.Expr) (*expr.Expr, error) {
	if err := b.readAsVector(name, args); err != nil {
		return nil, err
	}
	call, err := expr.Call(name, args...)
	if err != nil {
		return nil, at(err, pos)
	}
	// The overload is chosen, so untyped arguments can now go through cast.
	typed, changed := make([]*expr.Expr, len(args)), false
	for i, arg := range args {
		typed[i] = arg
		if isUnknown(arg.Type) && len(call.Args) == len(args) {
			if typed[i], err = b.cast(arg, call.Args[i].Type, fn.Implicit, pos); err != nil {
				return nil, err
			}
			changed = true
		}
	}
	if changed {
		if call, err = expr.Call(name, typed...); err != nil {
			return nil, at(err, pos)
		}
	}
	return call, b.checkVolatility(call, name, pos)
}

func (b *Binder) checkVolatility(call *expr.Expr, name string, pos sql.Pos) error {
	if call.Op != expr.OpCall {
		return nil
	}
	volatility := call.Function().Volatility
	if volatility == fn.Volatile {
		b.volatileCalls++
	}
	if b.mode != Streaming || volatility <= fn.Zoned {
		return nil
	}
	if isNow(call) {
		return b.noteNow(pos)
	}
	return sql.Errorf(sql.FeatureNotSupported, pos, "cannot call %s() in a materialized view or sink", name).
		WithDetail("Its result can change while the input does not.").
		WithHint("Store the value in a column, for example with a DEFAULT, or call it when you read the view.")
}
