package fn

import "freshet/sql/types"

// Resolved is an overload chosen for a call, with its placeholders filled in.
type Resolved struct {
	*Function
	ArgTypes   []types.Type // what to cast each argument to
	ResultType types.Type
}

// Resolve chooses the overload of a function or operator as PostgreSQL does. It
// fails with 42883 or 42725, without a position.
func Resolve(name string, args []types.Type) (Resolved, error) { panic("pending") }

// CommonType returns the type to which the branches of a construct such as
// "CASE" or "UNION" are cast. It fails with 42804.
func CommonType(construct string, branches []types.Type) (types.Type, error) { panic("pending") }

// CastContext says how willingly a cast is applied.
type CastContext uint8

// Each context allows the casts of those before it.
const (
	Implicit CastContext = iota
	Assignment
	Explicit
)

func signatureName(t types.Type) string {
	switch {
	case t.Array:
		return signatureName(t.Elem()) + "[]"
	case t == Any:
		return "T"
	case t == Anything:
		return "any"
	}
	return t.InternalName()
}
