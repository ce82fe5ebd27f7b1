// Package format turns bytes into batches and batches into bytes. It knows no
// transport, so any format works with any connector, and with COPY.
//
// Records travel as a stream of bytes (Input, Output) or one by one (MessageInput,
// MessageOutput). What FORMAT names is an Envelope, whose rules are in Builder for
// reading and in Layout for writing. What ENCODE names is JSON or CSV, which are
// here, or one of the sub-packages. Package codec chooses among them all.
package format

import (
	"context"
	"time"

	"freshet/sql/catalog"
	"freshet/sql/option"
	"freshet/sql/vec"
)

// MaxRecordBytes bounds one record. A longer one is malformed.
const MaxRecordBytes = 16 << 20

// Input is a way of reading records into rows, with its options checked.
type Input interface {
	// NewDecoder returns a decoder for one partition, that fills the given
	// columns of the relation, none of which is generated. The context is what
	// Decoder.Context returned when the partition was last read, and nil at the
	// start of a partition.
	NewDecoder(columns []int, context []byte) (Decoder, error)
}

// textInput is an encoding as text, which serves both transports.
type textInput interface {
	Input
	newMessageReader(columns []int) MessageReader
}

// NewInput checks the format of a source or table that reads JSON or CSV in
// UTF-8, and reads their options. Package codec knows the other encodings.
func NewInput(r *catalog.Relation, options *option.Reader, zone *time.Location) (Input, error) {
	_, in, err := newTextInput(r, options, zone, Files)
	return in, err
}

// NewTextMessageInput is NewInput for messages.
func NewTextMessageInput(r *catalog.Relation, options *option.Reader, zone *time.Location) (MessageInput, error) {
	s, in, err := newTextInput(r, options, zone, Messages)
	return textMessages{s, in}, err
}

func newTextInput(r *catalog.Relation, options *option.Reader, zone *time.Location, t Transport) (*Schema, textInput, error) {
	s, err := NewSchema(r, options, zone, t)
	if err != nil {
		return nil, nil, err
	}
	switch r.Connector.Encode {
	case "", "json":
		return s, newJSONInput(s, options), nil
	case "csv":
		in := newCSVInput(s, options, t)
		if err = s.Envelope.CheckFlat("CSV"); err == nil && s.Flat && in.header {
			err = CheckFlatNames(r.Columns)
		}
		return s, in, err
	}
	return nil, nil, unknownEncoding(r.Connector.Encode)
}

type textMessages struct {
	schema *Schema
	input  textInput
}

func (textMessages) Check(context.Context) error { return nil }

func (m textMessages) NewDecoder(columns []int) *MessageDecoder {
	return NewMessageDecoder(m.schema, columns, m.input.newMessageReader(columns))
}

// Decoder reads the records of one partition in order. It belongs to one
// goroutine at a time.
type Decoder interface {
	// Decode appends the whole records at the start of data to out, and returns
	// how many bytes it has used. It stops when out.Rows is full. If last is set,
	// data ends the partition and an unfinished record is read too. It returns 0
	// if it needs more data; given over MaxRecordBytes it always uses some. An
	// error means that the partition cannot be read at all.
	Decode(data []byte, last bool, out *Decoded) (used int, err error)

	// Context returns what a decoder needs to go on from here, such as a header.
	// The caller does not change it.
	Context() []byte
}

// Decoded is the output of Decode. A weight of 1 inserts a row, or replaces the
// one with its primary key. A weight of -1 removes the row with its primary key,
// and the other columns may be NULL; without a key it removes an equal row.
type Decoded struct {
	Rows      *vec.Batch // one column for each of the decoder's
	Records   []Extent   // where each row is in the data
	Malformed []Malformed
}

// Reset empties d and keeps its memory.
func (d *Decoded) Reset() {
	d.Rows.Reset()
	d.Records, d.Malformed = d.Records[:0], d.Malformed[:0]
}

// full bounds the work of one Decode, which has used the given bytes.
func (d *Decoded) full(used int) bool {
	return len(d.Rows.Weights) >= vec.BatchRows || len(d.Malformed) >= vec.BatchRows || used >= vec.BatchBytes
}

// accept ends a row of which every column has been appended.
func (d *Decoded) accept(start, end int) {
	d.Rows.Weights = append(d.Rows.Weights, 1)
	d.Records = append(d.Records, Extent{start, end})
}

// refuse drops what has been appended of a row.
func (d *Decoded) refuse(start, end int, cause error) {
	d.Rows.Truncate(d.Rows.Len())
	d.Malformed = append(d.Malformed, Malformed{Extent{start, end}, cause.Error()})
}

// Extent is a record's place in the data, without its line end.
type Extent struct{ Start, End int }

// Malformed is a record that gave no row.
type Malformed struct {
	Extent
	Detail string // such as: column "v": invalid input syntax for type integer: "many"
}
