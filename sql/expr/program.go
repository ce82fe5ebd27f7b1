package expr

import (
	"freshet/sql/fn"
	"freshet/sql/vec"
)

// Program evaluates a list of expressions, sharing their common parts. It
// belongs to one goroutine.
type Program struct{}

// Compile prepares exprs. The program reads env at each Run.
func Compile(exprs []*Expr, env *fn.Env) (*Program, error) { panic("pending") }

// Run returns one vector for each expression, and the first error of each row
// that failed, in row order. The results are valid until the next Run, and may
// be columns of in itself.
func (p *Program) Run(in *vec.Batch) ([]*vec.Vector, []fn.RowError) { panic("pending") }
