package op

import "freshet/sql/vec"

// union is the sum of its inputs.
type union struct{ stateless }

func (union) Push(_ int, in *vec.Batch, out Emitter) error { return out(in) }
