package form

import "freshet/sql/vec"

// AppendBinary appends the binary form of row i of v, which is not NULL.
func AppendBinary(dst []byte, v *vec.Vector, i int) []byte { panic("pending") }

// ParseBinary is ParseText for the binary form.
func ParseBinary(v *vec.Vector, data []byte) error { panic("pending") }
