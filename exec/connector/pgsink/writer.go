package pgsink

import (
	"context"
	"encoding/binary"
	"io"
	"time"

	"freshet/exec/connector/postgres"
	"freshet/exec/format"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/form"
	"freshet/sql/option"
	"freshet/sql/types"
)

// minCopyRows is where COPY gains more than its savepoint costs.
const minCopyRows = 64

// writer sends net changes, within a transaction that its caller has begun.
type writer struct {
	*target
	conn    *postgres.Conn
	encoder *format.Copy

	// occupied says that the table has held a key that was new to the view, so
	// that COPY is likely to fail again.
	occupied bool
}

func newWriter(conn *postgres.Conn, t *target) (*writer, error) {
	encoder, err := format.NewCopy(option.Set{"format": t.copyFormat}, make([]plan.Column, len(t.columns)), time.UTC)
	return &writer{target: t, conn: conn, encoder: encoder}, err
}

func (w *writer) write(ctx context.Context, e effect) error {
	if _, err := w.run(ctx, w.deleteKeys, e.deleted); err != nil {
		return err
	}
	if err := w.remove(ctx, e.removed); err != nil {
		return err
	}
	if w.key != nil && (w.occupied || len(e.added) < minCopyRows) {
		e.replaced, e.added = append(e.replaced, e.added...), nil
	}
	if _, err := w.run(ctx, w.upsert, e.replaced); err != nil || e.added == nil {
		return err
	}
	if w.key == nil {
		return w.copy(ctx, e.added)
	}
	return w.copyOrUpsert(ctx, e.added)
}

func (w *writer) remove(ctx context.Context, rows []row) error {
	byNull := map[bool][]row{}
	for _, r := range rows {
		withNull := r.hasNull(w.locator)
		byNull[withNull] = append(byNull[withNull], r)
	}
	for withNull, rows := range byNull {
		deleted, err := w.run(ctx, func() statement { return w.deleteCopies(withNull) }, rows)
		if err != nil {
			return err
		}
		if missing := int64(len(rows)) - deleted; missing != 0 {
			return sql.Errorf(sql.ObjectNotInPrerequisiteState, sql.NoPos, "table %s lacks %d of the rows that the sink must delete, so something else has changed it", w.Name, missing).
				WithHint("Create the sink again with existing_rows = 'delete'.")
		}
	}
	return nil
}

func (w *writer) copyOrUpsert(ctx context.Context, rows []row) error {
	if err := w.conn.Run(ctx, "SAVEPOINT copying"); err != nil {
		return err
	}
	err := w.copy(ctx, rows)
	if w.occupied = postgres.Is(err, sql.UniqueViolation); w.occupied {
		if err = w.conn.Run(ctx, "ROLLBACK TO copying"); err == nil {
			_, err = w.run(ctx, w.upsert, rows)
		}
	}
	if err != nil {
		return err
	}
	return w.conn.Run(ctx, "RELEASE copying")
}

func (w *writer) copy(ctx context.Context, rows []row) error {
	_, err := w.conn.CopyFrom(ctx, &copyData{encoder: w.encoder, rows: rows, encoded: w.encoder.AppendHeader(nil)}, w.copyIn())
	return postgres.Translate(err)
}

// copyData encodes rows as they are read, while the server stores the earlier ones.
type copyData struct {
	encoder *format.Copy
	rows    []row
	encoded []byte
	read    int
}

func (c *copyData) Read(p []byte) (int, error) {
	if c.read == len(c.encoded) {
		if len(c.rows) == 0 {
			return 0, io.EOF
		}
		for c.encoded, c.read = c.encoded[:0], 0; len(c.rows) > 0 && len(c.encoded) < len(p)/2+1; c.rows = c.rows[1:] {
			c.encoded = c.encoder.AppendRow(c.encoded, c.rows[0].Batch, c.rows[0].i)
		}
		if len(c.rows) == 0 {
			c.encoded = c.encoder.AppendTrailer(c.encoded)
		}
	}
	n := copy(p, c.encoded[c.read:])
	c.read += n
	return n, nil
}

// run runs a statement for all rows, and returns how many rows it has changed.
func (w *writer) run(ctx context.Context, build func() statement, rows []row) (changed int64, err error) {
	if len(rows) == 0 {
		return 0, nil
	}
	st := build()
	for len(rows) > 0 {
		arrays, taken := textArrays(rows, st.columns)
		tag, err := w.conn.ExecParams(ctx, st.text, arrays, nil, []int16{binaryFormat}, nil).Close()
		if err != nil {
			return 0, postgres.Translate(err)
		}
		changed, rows = changed+tag.RowsAffected(), rows[taken:]
	}
	return changed, nil
}

const binaryFormat = 1

// textArrays encodes about sendBytes of the first rows as a binary text[] for each column.
func textArrays(rows []row, columns []int) (arrays [][]byte, taken int) {
	const headerBytes = 20
	arrays = make([][]byte, len(columns))
	for j := range arrays {
		arrays[j] = make([]byte, headerBytes)
	}
	for size := 0; taken < len(rows) && size < sendBytes; taken++ {
		r := rows[taken]
		for j, c := range columns {
			array := append(arrays[j], 0xff, 0xff, 0xff, 0xff)
			if start := len(array); !r.Cols[c].IsNull(r.i) {
				array = form.AppendText(array, r.Cols[c], r.i, time.UTC)
				binary.BigEndian.PutUint32(array[start-4:], uint32(len(array)-start))
			}
			arrays[j], size = array, size+len(array)-len(arrays[j])
		}
	}
	// One dimension, which may have NULLs; the element type; the length; the lower bound.
	for i, word := range []uint32{1, 1, types.Of(types.Text).OID(), uint32(taken), 1} {
		for _, array := range arrays {
			binary.BigEndian.PutUint32(array[4*i:], word)
		}
	}
	return arrays, taken
}
