package pgwire

import (
	"context"
	"encoding/binary"
	"math"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"freshet/pgwire/session"
	"freshet/sql"
	"freshet/sql/form"
	"freshet/sql/vec"
)

// flushBytes is how much output gathers before it is written unasked.
const flushBytes = 64 << 10

// writer buffers messages to a client. buf only ever holds whole messages, so an
// error can follow at any point, even a panic in the middle of a row.
type writer struct {
	socket net.Conn
	broken context.CancelCauseFunc // ends the connection
	buf    []byte
	err    error

	// statement is the context of the running statement, if any, and interrupt ends it.
	statement context.Context
	interrupt context.CancelCauseFunc

	// A statement's full buffer is written by another goroutine, so that the
	// statement can end, and free what it holds, while the client does not read.
	writing chan error // nil unless spare is being written
	spare   []byte
}

func (w *writer) send(m pgproto3.BackendMessage) {
	buf, err := m.Encode(w.buf)
	if err != nil {
		w.broken(sql.Errorf(sql.ProgramLimitExceeded, sql.NoPos, "cannot send a reply: %v", err))
		return
	}
	w.buf = buf
}

func (w *writer) flush() error {
	if w.writing != nil {
		w.err, w.writing = <-w.writing, nil
	}
	if w.err == nil && len(w.buf) > 0 {
		w.err = w.write(w.buf)
	}
	w.buf = w.buf[:0]
	return w.err
}

func (w *writer) write(buf []byte) error {
	if _, err := w.socket.Write(buf); err != nil {
		w.broken(errHungUp)
		return errHungUp
	}
	return nil
}

func (w *writer) flushIfFull() error {
	if len(w.buf) < flushBytes {
		return nil
	}
	if w.statement == nil {
		return w.flush()
	}
	if w.writing != nil {
		select {
		case w.err = <-w.writing:
			w.writing = nil
		case <-w.statement.Done():
			return context.Cause(w.statement)
		}
	}
	if w.err != nil {
		return w.flush()
	}
	full, done := w.buf, make(chan error, 1)
	w.buf, w.spare, w.writing = w.spare[:0], full, done
	go func() { done <- w.write(full) }()
	return nil
}

// shrink follows a flush.
func (w *writer) shrink() {
	if w.spare = nil; cap(w.buf) > idleBufferBytes {
		w.buf = nil
	}
}

func (w *writer) describe(shape session.Shape) {
	if shape.Columns == nil {
		w.send(&pgproto3.NoData{})
		return
	}
	start, wire := len(w.buf), binary.BigEndian
	buf := wire.AppendUint16(append(w.buf, 'T', 0, 0, 0, 0), uint16(len(shape.Columns)))
	for i, c := range shape.Columns {
		format := uint16(pgproto3.TextFormat)
		if shape.Binary.At(i) {
			format = pgproto3.BinaryFormat
		}
		buf = wire.AppendUint16(wire.AppendUint32(append(append(buf, c.Name...), 0), uint32(c.Origin.Relation)), c.Origin.Number)
		buf = wire.AppendUint16(wire.AppendUint32(buf, c.Type.OID()), uint16(c.Type.WireSize()))
		buf = wire.AppendUint16(wire.AppendUint32(buf, uint32(c.Type.WireModifier())), format)
	}
	wire.PutUint32(buf[start+1:], uint32(len(buf)-start-1))
	w.buf = buf
}

// dataRow formats each value straight into the buffer, and fills in lengths afterwards.
func (w *writer) dataRow(shape session.Shape, b *vec.Batch, row int) error {
	start := len(w.buf)
	buf := binary.BigEndian.AppendUint16(append(w.buf, 'D', 0, 0, 0, 0), uint16(len(b.Cols)))
	for i, column := range b.Cols {
		buf = append(buf, 0xff, 0xff, 0xff, 0xff) // the length of NULL
		if column.IsNull(row) {
			continue
		}
		value := len(buf)
		if shape.Binary.At(i) {
			buf = form.AppendBinary(buf, column, row)
		} else {
			buf = form.AppendText(buf, column, row, shape.Zone)
		}
		binary.BigEndian.PutUint32(buf[value-4:], uint32(len(buf)-value))
		if len(buf)-start > math.MaxInt32/2 {
			return sql.Errorf(sql.ProgramLimitExceeded, sql.NoPos, "result row exceeds 1 GiB").WithHint("Select fewer columns.")
		}
	}
	binary.BigEndian.PutUint32(buf[start+1:], uint32(len(buf)-start-1))
	w.buf = buf
	return w.flushIfFull()
}

func errorResponse(severity string, e *sql.Error) *pgproto3.ErrorResponse {
	return &pgproto3.ErrorResponse{
		Severity: severity, SeverityUnlocalized: severity, Code: string(e.Code), Position: int32(e.Pos),
		Message: printable(e.Message), Detail: printable(e.Detail), Hint: printable(e.Hint), Where: printable(e.Where),
	}
}

// printable keeps bad input that a message quotes from ending its field early,
// or from failing the client's decoder.
func printable(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
}
