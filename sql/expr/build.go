package expr

import (
	"errors"
	"slices"

	"freshet/sql"
	"freshet/sql/fn"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// Cast returns e converted to type to and fitted to its modifier. It fails with
// 42846 if the context allows no such cast. A constant or parameter of type
// unknown converts to anything: the constant by a cast from text, which Fold
// turns into a value, and the parameter by taking the type.
func Cast(e *Expr, to types.Type, context fn.CastContext) (*Expr, error) {
	from, base := e.Type, to.Unsized()
	switch {
	case from == to:
		return e, nil
	case to.Bounds == types.Vector && !from.Array && !e.IsNull() && e.Op != OpParam && fn.CanCast(from, to, context):
		return apply(fn.FindCast(types.Of(types.Text), base, fn.Explicit), to, e), nil // it has a text form of its own
	case from.Is(types.Unknown):
		e = castUnknown(e, base)
	case from.Unsized() != base:
		f := fn.FindCast(from, base, context)
		if f == nil {
			return nil, sql.Errorf(sql.CannotCoerce, sql.NoPos, "cannot cast type %s to %s", from.Unsized(), base)
		}
		if fn.CategoryOf(base) != fn.Strings {
			e = padded(e)
			f = fn.FindCast(e.Type, base, context)
		}
		e = apply(f, base, e)
	}
	if e.Type == to {
		return e, nil
	}
	fit := fn.FindFit(to, context)
	if fit == nil {
		return nil, sql.Errorf(sql.SyntaxError, sql.NoPos, "type modifier is not allowed for type %q", base)
	}
	return apply(fit, to, e), nil
}

func castUnknown(e *Expr, to types.Type) *Expr {
	text := types.Of(types.Text)
	switch {
	case e.Op == OpParam || e.IsNull() || e.Op == OpConstant && to == text:
		typed := *e
		typed.Type = to
		return &typed
	case to == text:
		return apply(fn.FindFit(text, fn.Explicit), to, e)
	}
	return apply(fn.FindCast(text, to, fn.Explicit), to, e)
}

func apply(f *fn.Function, result types.Type, args ...*Expr) *Expr {
	return &Expr{Op: OpCall, Type: result, Func: f.ID(), Args: args}
}

// Call resolves a function or operator and casts its arguments. Besides
// PostgreSQL's names it knows "not", "is null", "is not null", "is true",
// "is false", "is distinct from", "nullif", "greatest", "least", "array" (the
// constructor), "subscript" (array, index) and "slice" (array, low, high).
func Call(name string, args ...*Expr) (*Expr, error) {
	if i := slices.IndexFunc(args, isUntypedNull); i >= 0 && name == "is distinct from" {
		return Call("is not null", args[1-i]) // which needs no equality
	}
	argTypes := make([]types.Type, len(args))
	for i, a := range args {
		argTypes[i] = a.Type
	}
	if err := checkConstruct(name, argTypes); err != nil {
		return nil, err
	}
	r, err := resolve(name, argTypes)
	if err != nil {
		return nil, err
	}
	given := args
	if args = slices.Clone(args); len(args) > 0 {
		args[0] = FirstOperand(name, args[0])
	}
	for i, want := range r.ArgTypes {
		if args[i].Type.Unsized() == want {
			continue
		}
		if args[i], err = Cast(args[i], want, fn.Implicit); err != nil {
			return nil, err
		}
	}
	call, t := apply(r.Function, r.ResultType, args...), resultType(name, r.ResultType, argTypes)
	if name == "nullif" && t.Is(types.Timestamp) && call.Type != t.Unsized() { // a zone skips some wall times
		isNull, err := Call("is null", call)
		return &Expr{Op: OpCase, Type: t, Args: []*Expr{isNull, Null(t), given[0]}}, err
	}
	return Cast(call, t, fn.Explicit)
}

func isUntypedNull(e *Expr) bool { return e.IsNull() && e.Type.Is(types.Unknown) }

// resolve is fn.Resolve, except that nullif takes its arguments as = does.
func resolve(name string, args []types.Type) (fn.Resolved, error) {
	if name == "nullif" {
		equals, err := fn.Resolve("=", args)
		if err != nil {
			return equals, err
		}
		args = equals.ArgTypes
	}
	return fn.Resolve(name, args)
}

// seesPadding holds the functions to which the trailing spaces of a char matter.
var seesPadding = map[string]bool{
	"~~": true, "!~~": true, "~~*": true, "!~~*": true, "~": true, "!~": true, "~*": true, "!~*": true, "octet_length": true,
}

// FirstOperand returns e as the named function sees it in its first place.
func FirstOperand(name string, e *Expr) *Expr {
	if seesPadding[name] {
		return padded(e)
	}
	return e
}

// padded returns a char(n), which is stored without trailing spaces, as text
// with them. It leaves other types alone.
func padded(e *Expr) *Expr {
	if !e.Type.Is(types.Char) || !e.Type.Sized {
		return e
	}
	text := types.Of(types.Text)
	bare := apply(fn.FindCast(e.Type, text, fn.Implicit), text, e)
	return apply(fn.ByID("rpad(text,int4)text"), text, bare, Int(int64(e.Type.Precision), types.Of(types.Int4)))
}

// resultType corrects the type of the calls that return one of their arguments.
func resultType(name string, resolved types.Type, args []types.Type) types.Type {
	switch {
	case name == "nullif":
		return nullifType(args)
	case name != "greatest" && name != "least" && name != "array", len(slices.Compact(args)) > 1, args[0].ID != types.Char:
		return resolved
	case name == "array":
		return types.ArrayOf(args[0])
	}
	return args[0] // its length gives the padding
}

// nullifType returns the type in which PostgreSQL compares the first argument.
// Its integers, and its dates and timestamps, compare with each other as they are.
func nullifType(args []types.Type) types.Type {
	equals, _ := fn.Resolve("=", args) // resolve has found it
	if t := equals.ArgTypes[0]; t != args[0].Unsized() && (t.Kind() != types.KindInt || args[0].Is(types.Unknown)) {
		return t
	}
	return args[0]
}

// checkConstruct gives the errors of the calls that are syntax in PostgreSQL.
func checkConstruct(name string, args []types.Type) (err error) {
	switch name {
	case "array":
		_, err = fn.CommonType("ARRAY", args)
	case "greatest", "least":
		var common types.Type
		if common, err = fn.CommonType(name, args); err == nil {
			_, err = fn.Resolve("<", []types.Type{common, common})
		}
	}
	return err
}

// Fold replaces each part of e that reads no column or parameter, and calls
// only immutable or zoned functions, by its value. A part that fails stays,
// unless it is the cast of an untyped literal: that error is returned.
func Fold(e *Expr, env *fn.Env) (*Expr, error) {
	var badLiteral error
	closed := map[*Expr]bool{} // the parts that could be folded but fail
	varies := func(a *Expr) bool { return a.Op != OpConstant && !closed[a] }
	folded := Rewrite(e, func(n *Expr) *Expr {
		f := n.Function()
		if badLiteral != nil || n.Op == OpColumn || n.Op == OpParam || n.Op == OpConstant ||
			f != nil && f.Volatility > fn.Zoned || slices.ContainsFunc(n.Args, varies) {
			return n
		}
		value, err := fold(n, env)
		if err == nil {
			return &Expr{Op: OpConstant, Type: n.Type, Value: value.AppendValue(nil, 0)}
		}
		if badLiteral == nil && (errors.Is(err, fn.ErrCanceled) || !errors.Is(err, errCostly) && n.Name() == fn.CastName && n.Args[0].Type.Is(types.Unknown)) {
			badLiteral = err
		}
		closed[n] = true
		return n
	})
	if badLiteral != nil {
		return nil, badLiteral
	}
	return folded, nil
}

// Eval returns the value of an expression that reads no column, as one row.
func Eval(e *Expr, env *fn.Env) (*vec.Vector, error) {
	p, err := Compile([]*Expr{e}, env)
	if err != nil {
		return nil, err
	}
	values, failures := p.Run(&vec.Batch{Weights: []int64{1}})
	if len(failures) > 0 {
		return nil, failures[0].Err
	}
	return values[0], nil
}
