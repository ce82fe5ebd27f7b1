package pgcapture

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"

	"freshet/exec/connector"
	"freshet/sql"
	"freshet/sql/form"
	"freshet/sql/vec"
)

// value is one column of a row. Its kind is one of pglogrepl's TupleDataTypes.
type value struct {
	kind byte
	text []byte
}

// rowChange is an insert, update or delete. Old is empty if it was not sent, and
// new for a delete.
type rowChange struct{ old, new []value }

var errBadMessage = sql.Errorf(sql.ProtocolViolation, sql.NoPos, "PostgreSQL has sent a malformed replication message")

// parse reads the tuples that follow a message's relation, and keeps the columns
// at some places. Unlike pglogrepl's decoder it neither allocates nor copies.
func (c *rowChange) parse(data []byte, places []int, scratch *[]value) error {
	c.old, c.new = c.old[:0], c.new[:0]
	for len(data) > 0 {
		into := &c.old
		if data[0] == pglogrepl.UpdateMessageTupleTypeNew {
			into = &c.new
		}
		var ok bool
		if *scratch, data, ok = parseTuple((*scratch)[:0], data[1:]); !ok || len(*into) > 0 {
			return errBadMessage
		}
		for _, place := range places {
			if place >= len(*scratch) {
				return errBadMessage
			}
			*into = append(*into, (*scratch)[place])
		}
	}
	return nil
}

func parseTuple(dst []value, data []byte) (_ []value, rest []byte, ok bool) {
	if len(data) < 2 {
		return dst, nil, false
	}
	count, data := binary.BigEndian.Uint16(data), data[2:]
	for range count {
		switch {
		case len(data) > 0 && (data[0] == pglogrepl.TupleDataTypeNull || data[0] == pglogrepl.TupleDataTypeToast):
			dst, data = append(dst, value{kind: data[0]}), data[1:]
		case len(data) >= 5 && data[0] == pglogrepl.TupleDataTypeText && int64(binary.BigEndian.Uint32(data[1:])) <= int64(len(data)-5):
			end := 5 + int(binary.BigEndian.Uint32(data[1:]))
			dst, data = append(dst, value{data[0], data[5:end]}), data[end:]
		default:
			return dst, nil, false
		}
	}
	return dst, data, true
}

// builder gathers rows of one table into changes.
type builder struct {
	table   *Table
	batch   *vec.Batch
	notes   []connector.Note
	changes connector.Changes
	bytes   int // in changes
}

func newBuilder(t *Table) *builder { return &builder{table: t, batch: vec.NewBatch(t.types)} }

func (b *builder) empty() bool { return b.batch.Len()+len(b.notes)+b.bytes == 0 }

// put adds a row, and reports whether it lacks unchanged values. A row that does
// not fit its columns removes the one that it was to replace.
func (b *builder) put(row []value, note connector.Note) (incomplete bool) {
	note.Row = b.batch.Len()
	for i, v := range b.batch.Cols {
		if row[i].kind == pglogrepl.TupleDataTypeToast {
			note.Unchanged = append(note.Unchanged, i)
		}
		if row[i].kind != pglogrepl.TupleDataTypeText {
			v.AppendNull()
		} else if err := form.ParseText(v, row[i].text, time.UTC); err != nil {
			b.batch.Truncate(note.Row)
			b.refuse(row, fmt.Sprintf("column %q: %v", b.table.names[i], err))
			return false
		}
	}
	if b.batch.Weights = append(b.batch.Weights, 1); note.Unchanged != nil {
		b.notes = append(b.notes, note)
	}
	return note.Unchanged != nil
}

// remove always adds a row. A key that does not fit becomes NULL, which no row has.
func (b *builder) remove(row []value) {
	for i, v := range b.batch.Cols {
		if row[i].kind != pglogrepl.TupleDataTypeText || !slices.Contains(b.table.key, i) || form.ParseText(v, row[i].text, time.UTC) != nil {
			v.AppendNull()
		}
	}
	b.batch.Weights = append(b.batch.Weights, -1)
}

func (b *builder) refuse(row []value, detail string) {
	const maxShown = 1 << 10
	texts := make([]string, len(row))
	for i, v := range row {
		texts[i] = string(v.text[:min(len(v.text), maxShown)])
	}
	bad := connector.BadRow{Detail: detail, Data: "(" + strings.Join(texts, ",") + ")"}
	b.changes.Malformed, b.bytes = append(b.changes.Malformed, bad), b.bytes+len(bad.Detail)+len(bad.Data)
	b.remove(row)
}

func (b *builder) truncate() {
	b.notes = append(b.notes, connector.Note{Row: b.batch.Len(), Truncate: true})
}

// endChange follows the rows of one change, which must stay in one block.
func (b *builder) endChange() {
	if b.batch.Full() {
		b.seal()
	}
}

func (b *builder) seal() {
	const noteBytes = 64
	if b.batch.Len()+len(b.notes) > 0 {
		block := connector.Block{Chunk: vec.AppendChunk(nil, b.batch), Notes: b.notes}
		b.changes.Blocks, b.bytes, b.notes = append(b.changes.Blocks, block), b.bytes+len(block.Chunk)+noteBytes*len(b.notes), nil
		b.batch.Reset()
	}
}

// addLoaded appends the rows of a slice.
func (b *builder) addLoaded(other *builder) {
	b.seal()
	b.bytes += other.bytes
	loaded := other.take()
	b.changes.Blocks, b.changes.Malformed = append(b.changes.Blocks, loaded.Blocks...), append(b.changes.Malformed, loaded.Malformed...)
	b.changes.Unordered = true
}

func (b *builder) take() *connector.Changes {
	b.seal()
	taken := b.changes
	b.changes, b.bytes = connector.Changes{}, 0
	return &taken
}
