package format

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"freshet/sql/types"
	"freshet/sql/vec"
)

// RowReader reads encoded rows.
type RowReader interface {
	// ReadRow appends a value to each of cols. After an error some may have one.
	ReadRow(row []byte, cols []*vec.Vector) error
}

// Builder turns the parts of records into changes, by rules that all encodings
// share. After an error, the record must be refused.
type Builder struct {
	schema    *Schema
	columns   []int
	keyPlaces []int

	out *Decoded
	at  Extent
	key messageKey

	spare       *vec.Batch // for a key or an old row
	left, right []byte
}

// NewBuilder returns a builder of rows with the given columns.
func (s *Schema) NewBuilder(columns []int) *Builder {
	b := &Builder{schema: s, columns: columns, spare: &vec.Batch{}}
	for place, column := range columns {
		b.spare.Cols = append(b.spare.Cols, vec.New(s.columns[column].Type))
		if s.Keyed && s.identifies(column) {
			b.keyPlaces = append(b.keyPlaces, place)
		}
	}
	return b
}

// Begin starts a record.
func (b *Builder) Begin(at Extent, out *Decoded) { b.at, b.out = at, out }

// Refuse lists the record as malformed, and drops any half of a row.
func (b *Builder) Refuse(cause error) { b.out.refuse(b.at.Start, b.at.End, cause) }

// Cols returns the vectors to which the next row is appended.
func (b *Builder) Cols() []*vec.Vector { return b.out.Rows.Cols }

// Accept ends a row that has been appended to Cols. The key columns that an
// upsert's value leaves out come from the key of its message.
func (b *Builder) Accept(diff int64) error {
	if diff != 1 && diff != -1 {
		return ErrBadDiff
	}
	cols, row := b.Cols(), b.out.Rows.Len()
	if b.schema.Envelope == Upsert && len(b.key.data) > 0 && b.lacksKey(cols, row) {
		b.spare.Reset()
		if err := b.readKey(b.spare.Cols); err != nil {
			return err
		}
		for _, place := range b.keyPlaces {
			if v := cols[place]; v.IsNull(row) {
				v.Truncate(row)
				v.AppendFrom(b.spare.Cols[place], 0)
			}
		}
	}
	b.out.Rows.Weights = append(b.out.Rows.Weights, diff)
	b.out.Records = append(b.out.Records, b.at)
	return nil
}

// Add reads a row and accepts it.
func (b *Builder) Add(r RowReader, row []byte, diff int64) error {
	if err := r.ReadRow(row, b.Cols()); err != nil {
		return err
	}
	return b.Accept(diff)
}

func (b *Builder) lacksKey(cols []*vec.Vector, row int) bool {
	return slices.ContainsFunc(b.keyPlaces, func(place int) bool { return cols[place].IsNull(row) })
}

func (b *Builder) readKey(cols []*vec.Vector) error {
	switch {
	case len(b.key.data) == 0 && len(b.keyPlaces) > 0:
		return errNoKey
	case len(b.keyPlaces) == 0: // the connector supplies the key
		appendNulls(cols)
		return nil
	}
	if err := b.key.reader.ReadKey(b.key.ctx, b.key.data, cols); err != nil {
		return fmt.Errorf("the key %.80q: %w", b.key.data, err)
	}
	return nil
}

func appendNulls(cols []*vec.Vector) {
	for _, v := range cols {
		v.AppendNull()
	}
}

var (
	errNoKey     = errors.New("the record deletes a row, but has no key")
	errTombstone = errors.New("the message has no value; to take that as a delete, use a table with FORMAT UPSERT")
	errTruncate  = errors.New("the upstream table was truncated, which is not applied; create this table again")
)

// Tombstone removes the row that the message's key names. In Debezium's envelope
// it repeats a delete, which compaction may have dropped.
func (b *Builder) Tombstone() error {
	switch b.schema.Envelope {
	case Upsert:
		return b.removeByKey()
	case Debezium:
		if len(b.key.data) == 0 {
			return nil
		}
		err := b.removeByKey()
		if errors.Is(err, ErrNoColumns) { // the topic has another key than the table
			b.out.Rows.Truncate(b.out.Rows.Len())
			return nil
		}
		return err
	}
	return errTombstone
}

func (b *Builder) removeByKey() error {
	if err := b.readKey(b.Cols()); err != nil {
		return err
	}
	return b.Accept(-1)
}

// Image is a row of a Debezium event. Row is nil if the event has none.
type Image struct {
	Reader RowReader
	Row    []byte
}

// Event applies one of Debezium's events. Of before only the key is needed.
func (b *Builder) Event(op []byte, before, after Image) error {
	switch string(op) {
	case "c", "r", "u":
		return b.replace(before, after)
	case "d":
		if before.Row == nil {
			return b.removeByKey()
		}
		return b.Add(before.Reader, before.Row, -1)
	case "m": // a logical message, which changes no row
		return nil
	case "t":
		return errTruncate
	}
	return fmt.Errorf(`the record is not a Debezium event: its "op" is %.20q, and not c, r, u or d`, op)
}

// replace inserts after, and first removes before if that has another key.
func (b *Builder) replace(before, after Image) error {
	if after.Row == nil {
		return errors.New(`the event has no row in "after"`)
	}
	rows, old := b.out.Rows, b.spare
	if err := after.Reader.ReadRow(after.Row, rows.Cols); err != nil {
		return err
	}
	for place, v := range rows.Cols {
		if v.Type.Kind() == types.KindBytes && b.schema.isPlaceholder(v, rows.Len()) {
			return fmt.Errorf("column %q: %w", b.schema.columns[b.columns[place]].Name, errUnavailable)
		}
	}
	if before.Row == nil {
		return b.Accept(1)
	}
	old.Reset()
	if err := before.Reader.ReadRow(before.Row, old.Cols); err != nil {
		return err
	}
	b.left, b.right = b.left[:0], b.right[:0]
	for _, place := range b.keyPlaces {
		b.left, b.right = old.Cols[place].AppendKey(b.left, 0), rows.Cols[place].AppendKey(b.right, rows.Len())
	}
	if !bytes.Equal(b.left, b.right) && !b.lacksKey(old.Cols, 0) {
		b.right = vec.AppendRow(b.right[:0], rows.Cols, rows.Len())
		rows.Truncate(rows.Len())
		rows.AppendFrom(old, 0, -1)
		b.out.Records = append(b.out.Records, b.at)
		vec.DecodeRow(rows.Cols, b.right)
	}
	return b.Accept(1)
}
