// Package form converts between vectors and PostgreSQL's text and binary forms
// of every type. The wire protocol, casts and file formats all go through it.
package form

import (
	"time"

	"freshet/sql/vec"
)

// AppendText appends the text form of row i of v, which is not NULL.
func AppendText(dst []byte, v *vec.Vector, i int, zone *time.Location) []byte { panic("pending") }

// ParseText appends the value that text spells to v, fitted to the modifier of
// v's type as an assignment would. It checks the encoding. On error, which is
// an *sql.Error, v is unchanged.
func ParseText(v *vec.Vector, text []byte, zone *time.Location) error { panic("pending") }

// AppendRecord appends row i of cols as PostgreSQL prints a record: (1,"a b",).
func AppendRecord(dst []byte, cols []*vec.Vector, i int, zone *time.Location) []byte {
	panic("pending")
}

// AppendJSON appends row i of v as PostgreSQL's to_json prints it, with null
// for NULL.
func AppendJSON(dst []byte, v *vec.Vector, i int, zone *time.Location) []byte { panic("pending") }
