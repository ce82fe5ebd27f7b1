package expr

import (
	"errors"
	"time"

	"freshet/sql/fn"
	"freshet/sql/vec"
)

var errCostly = errors.New("too costly to fold")

// fold computes the value of a part whose arguments are constants. What takes
// long or is large is left to the run, which can be cancelled and has a budget.
func fold(e *Expr, env *fn.Env) (*vec.Vector, error) {
	if v := constantArray(e); v != nil {
		return v, nil
	}
	thrifty := fn.Env{Zone: time.UTC}
	if env != nil {
		thrifty = *env
	}
	thrifty.Poll = func(int) error { return errCostly }
	return Eval(e, &thrifty)
}

// constantArray spares a long IN list its program. It returns nil for anything else.
func constantArray(e *Expr) *vec.Vector {
	if e.Name() != "array" {
		return nil
	}
	v := vec.New(e.Type)
	for _, element := range e.Args {
		if v.Data = append(v.Data, element.Value...); element.Op != OpConstant || len(v.Data) > vec.MaxValueBytes {
			return nil
		}
	}
	v.EndValue()
	return v
}
