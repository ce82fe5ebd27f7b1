package format

import (
	"io"
	"time"

	"freshet/planner/plan"
	"freshet/sql/option"
	"freshet/sql/vec"
)

// Copy is one of COPY's formats, with its options checked.
type Copy struct{}

// NewCopy reads PostgreSQL's COPY options: format, header, delimiter, null,
// quote, escape, encoding, and force_quote, force_null and force_not_null as
// "*" or as column names separated by commas.
func NewCopy(options option.Set, columns []plan.Column, zone *time.Location) (*Copy, error) {
	panic("pending")
}

// Binary reports whether the format is the binary one.
func (c *Copy) Binary() bool { panic("pending") }

// Read decodes all of in, and hands each batch to emit, which must not keep it.
// Bad data is an *sql.Error whose Where names the table, line and column.
func (c *Copy) Read(table string, in io.Reader, emit func(*vec.Batch) error) error { panic("pending") }

// AppendHeader appends what precedes the rows, if anything does.
func (c *Copy) AppendHeader(dst []byte) []byte { panic("pending") }

// AppendRow appends one copy of row i.
func (c *Copy) AppendRow(dst []byte, b *vec.Batch, i int) []byte { panic("pending") }

// AppendTrailer appends what follows the rows, if anything does.
func (c *Copy) AppendTrailer(dst []byte) []byte { panic("pending") }
