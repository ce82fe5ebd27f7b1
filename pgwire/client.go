package pgwire

import (
	"bytes"
	"cmp"
	"io"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"freshet/pgwire/session"
	"freshet/sql"
	"freshet/sql/vec"
)

// client turns what a session produces into messages.
type client struct {
	in  *reader
	out *writer
}

func (c client) Notice(n sql.Notice) {
	severity, code := "NOTICE", sql.SuccessfulCompletion
	if n.Warning {
		severity, code = "WARNING", sql.Warning
	}
	fields := &sql.Error{Code: cmp.Or(n.Code, code), Message: n.Message, Detail: n.Detail, Hint: n.Hint}
	c.out.send((*pgproto3.NoticeResponse)(errorResponse(severity, fields)))
	_ = c.out.flush() // a failure cancels the statement
}

func (c client) Describe(shape session.Shape) { c.out.describe(shape) }

func (c client) Rows(shape session.Shape, b *vec.Batch, from, to int) error {
	for row := from; row < to; row++ {
		if err := c.out.dataRow(shape, b, row); err != nil {
			return err
		}
	}
	return nil
}

func (c client) Interrupter() func(error) { return c.out.interrupt }

func (c client) Idle() error { return c.out.flush() }

func (c client) Complete(tag session.Tag) {
	if tag.Command == "" {
		c.out.send(&pgproto3.EmptyQueryResponse{})
		return
	}
	c.out.send(&pgproto3.CommandComplete{CommandTag: []byte(tag.String())})
}

func (c client) CopyIn(binary bool, columns int) (io.Reader, error) {
	overall, each := copyFormats(binary, columns)
	c.out.send(&pgproto3.CopyInResponse{OverallFormat: overall, ColumnFormatCodes: each})
	return &copyIn{r: c.in}, c.out.flush()
}

func (c client) CopyOut(binary bool, columns int) (io.WriteCloser, error) {
	overall, each := copyFormats(binary, columns)
	c.out.send(&pgproto3.CopyOutResponse{OverallFormat: overall, ColumnFormatCodes: each})
	return &copyOut{w: c.out}, nil
}

func copyFormats(binary bool, columns int) (overall byte, each []uint16) {
	if binary {
		overall = pgproto3.BinaryFormat
	}
	return overall, slices.Repeat([]uint16{uint16(overall)}, columns)
}

// copyIn reads the bodies of CopyData messages as one stream.
type copyIn struct {
	r   *reader
	err error // io.EOF after CopyDone
}

func (c *copyIn) Read(p []byte) (int, error) {
	c.r.unwatch()
	defer c.r.watch()
	for c.err == nil && c.r.unread == 0 {
		c.err = c.nextMessage()
	}
	if c.err != nil {
		return 0, c.err
	}
	n, err := c.r.in.Read(p[:min(len(p), c.r.unread)])
	c.r.unread -= n
	if err != nil {
		c.err = c.r.fail(errHungUp)
	}
	return n, c.err
}

func (c *copyIn) nextMessage() error {
	kind, err := c.r.next()
	if err != nil || kind == 'd' {
		return err
	}
	body, err := c.r.readBody()
	switch {
	case err != nil:
		return err
	case kind == 'c':
		return io.EOF
	case kind == 'f':
		return sql.Errorf(sql.QueryCanceled, sql.NoPos, "COPY from stdin failed: %s", bytes.TrimRight(body, "\x00"))
	case kind == 'H' || kind == 'S': // sent by a client that did not know the statement was a COPY
		return nil
	}
	return c.r.fail(violation("unexpected message type 0x%02X during COPY from stdin", kind))
}

// copyOut sends each Write as one CopyData message.
type copyOut struct {
	w       *writer
	message pgproto3.CopyData
}

func (c *copyOut) Write(p []byte) (int, error) {
	c.message.Data = p
	c.w.send(&c.message)
	return len(p), c.w.flushIfFull()
}

func (c *copyOut) Close() error {
	c.w.send(&pgproto3.CopyDone{})
	return nil
}
