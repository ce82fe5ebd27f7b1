package fn

import (
	"freshet/sql/types"
	"freshet/sql/vec"
)

// CastName is the Name of every cast. A cast from a type to itself fits a value
// to the modifier of the result.
const CastName = "cast"

// CastContext says how willingly a cast is applied.
type CastContext uint8

// Each context allows the casts of those before it.
const (
	Implicit CastContext = iota
	Assignment
	Explicit
)

// FindCast returns the function that converts between two different types,
// modifiers aside, or nil if the context allows none.
func FindCast(from, to types.Type, context CastContext) *Function {
	if entry, ok := casts[castKey{from.Unsized(), to.Unsized()}]; ok && entry.context <= context {
		return entry.Function
	}
	return nil
}

// CanCast reports whether the context allows a cast.
func CanCast(from, to types.Type, context CastContext) bool {
	return isUnknown(from) || from.Unsized() == to.Unsized() || FindCast(from, to, context) != nil
}

type castKey struct{ from, to types.Type }

type castEntry struct {
	*Function
	context CastContext
	viaText bool
}

var casts = map[castKey]castEntry{}

// cast describes a conversion between two base types without modifiers.
func cast(from, to types.Type, kernel Kernel) Function {
	return def(CastName, sig{from, to}, kernel)
}

// registerCast adds casts, and with each the cast between arrays of its types:
//
//	registerCast(Implicit, cast(tDate, tTimestampTZ, kernel).zoned())
//
// A family registers neither casts through the text form nor the fitting to a
// modifier, which exist for every type.
func registerCast(context CastContext, functions ...Function) {
	for _, f := range functions {
		addCast(f, context, false)
		addCast(overElements(f), context, false)
	}
}

// addCast keeps a cast through the text form only if the types have no other,
// whichever is added first.
func addCast(f Function, context CastContext, viaText bool) {
	key := castKey{f.Args[0], f.Result}
	if old, ok := casts[key]; ok && viaText {
		return
	} else if old.viaText {
		delete(byID, old.ID())
	}
	casts[key] = castEntry{registerID(f), context, viaText}
}

// relabel describes a cast that changes nothing but the type.
func relabel(from, to types.Type) Function {
	f := cast(from, to, identity).total()
	f.Relabels = true
	return f
}

// overElements lifts a strict function of one argument to arrays.
func overElements(f Function) Function {
	lifted := f
	lifted.Args, lifted.Result = sig{types.ArrayOf(f.Args[0])}, types.ArrayOf(f.Result)
	lifted.New = func() Kernel {
		kernel := f.New()
		elems := vec.New(f.Args[0])
		inner := Call{Args: []*vec.Vector{elems}, Constant: []bool{false}, Out: vec.New(f.Result)}
		return func(c *Call) {
			inner.Env, inner.Out.Type = c.Env, c.Out.Type.Elem()
			buildRows(c, func(dst []byte, row int) ([]byte, error) {
				elems.Reset()
				inner.Rows = elems.AppendElements(c.Args[0].Bytes(row))
				if inner.Invoke(kernel, true); len(inner.Errors) > 0 {
					return nil, inner.Errors[0].Err
				}
				for i := range inner.Rows {
					dst = inner.Out.AppendValue(dst, i)
				}
				return dst, nil
			})
		}
	}
	return lifted
}
