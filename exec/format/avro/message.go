package avro

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"time"

	"freshet/exec/format"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/option"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// A message starts with a zero byte and the ID of its schema, in big endian.
const frameBytes = 5

var errUnframed = errors.New("the message does not start with a zero byte and a schema ID, so it is not Avro from a schema registry")

type messageInput struct {
	target   *format.Schema
	registry *registry
}

// NewMessageInput reads the options of a source of Avro messages.
func NewMessageInput(r *catalog.Relation, topic string, options *option.Reader, zone *time.Location) (format.MessageInput, error) {
	target, err := newTarget(r, options, zone, format.Messages)
	return &messageInput{target, newRegistry(options, topic)}, err
}

func newTarget(r *catalog.Relation, options *option.Reader, zone *time.Location, t format.Transport) (*format.Schema, error) {
	target, err := format.NewSchema(r, options, zone, t)
	if err == nil && target.Flat {
		err = format.CheckFlatNames(r.Columns)
	}
	return target, err
}

// Check also tries the topic's newest schema, if it has one yet.
func (m *messageInput) Check(ctx context.Context) error {
	a, err := m.registry.call(ctx, "/subjects/"+m.registry.subject(valuePart, m.registry.records[valuePart])+"/versions/latest", nil)
	if err != nil || a.notFound() {
		return err
	}
	s, err := m.registry.parse(ctx, a, names{}, map[string]bool{})
	if outage, ok := errors.AsType[*format.Outage](err); ok {
		return outage.Cause
	} else if err == nil {
		_, err = newRecords(m.target, nil, s, true)
	}
	if err != nil {
		return sql.Errorf(sql.DatatypeMismatch, sql.NoPos, "the newest schema of topic %q does not fit: %v", m.registry.topic, err).
			WithHint("Name the columns after its fields, and check FORMAT.")
	}
	return nil
}

func (m *messageInput) NewDecoder(columns []int) *format.MessageDecoder {
	r := &messageReader{messageInput: m, columns: columns, values: map[uint32]*records{}, keys: map[uint32]*row{}}
	return format.NewMessageDecoder(m.target, columns, r)
}

type messageReader struct {
	*messageInput
	columns []int
	values  map[uint32]*records // by the ID of the schema
	keys    map[uint32]*row
	in      input
}

func unframe(message []byte) (id uint32, ok bool) {
	if len(message) < frameBytes || message[0] != 0 {
		return 0, false
	}
	return binary.BigEndian.Uint32(message[1:]), true
}

func (m *messageReader) ReadValue(ctx context.Context, value []byte, b *format.Builder) error {
	id, ok := unframe(value)
	if len(value) == 0 {
		return b.Tombstone()
	} else if !ok {
		return errUnframed
	}
	r := m.values[id]
	if r == nil {
		s, err := m.registry.schema(ctx, id)
		if err != nil {
			return err
		} else if r, err = newRecords(m.target, m.columns, s, true); err != nil {
			return err
		}
		m.values[id] = r
	}
	m.in = newInput(value[frameBytes:])
	return r.read(&m.in, b)
}

// ReadKey takes a record. For a key of one column it also takes a bare value, or
// text that is no Avro.
func (m *messageReader) ReadKey(ctx context.Context, key []byte, cols []*vec.Vector) error {
	id, framed := unframe(key)
	if !framed {
		r, err := m.bareKey(&schema{kind: bytesKind, logical: format.Logical{Type: types.Text}})
		if err != nil {
			return errUnframed
		}
		return r.ReadRow(appendBytes(nil, key), cols)
	}
	r := m.keys[id]
	if r == nil {
		s, err := m.registry.schema(ctx, id)
		if err == nil && s.kind == recordKind {
			r, err = newRow(m.target, m.columns, s, true)
		} else if err == nil {
			r, err = m.bareKey(s)
		}
		if err != nil {
			return err
		}
		m.keys[id] = r
	}
	return r.ReadRow(key[frameBytes:], cols)
}

func (m *messageReader) bareKey(s *schema) (*row, error) {
	place := m.target.SoleKey(m.columns)
	if place < 0 {
		return nil, errNotRecord
	}
	return newRow(m.target, m.columns, &schema{fields: []field{{name: m.target.Name(m.columns[place]), schema: s}}}, true)
}

type messageWriter struct {
	*writer
	registry *registry
	frames   [2][]byte // by part
}

// NewMessageOutput reads the options of a sink of Avro messages.
func NewMessageOutput(sink *catalog.Relation, topic string, options *option.Reader, zone *time.Location) (*format.MessageOutput, error) {
	w, err := newWriter(sink, options, zone, format.Messages)
	if err != nil {
		return nil, err
	}
	return format.NewMessageOutput(w.Layout, &messageWriter{writer: w, registry: newRegistry(options, topic)}), nil
}

func (*messageWriter) ContentType() string { return "application/avro" }

func (w *messageWriter) Prepare(ctx context.Context) error {
	named := w.registry.records
	schemas := [...]definition{w.rowSchema(cmp.Or(named[keyPart], "Key"), w.Key), w.valueSchema(cmp.Or(named[valuePart], "Value"))}
	for _, p := range []part{valuePart, keyPart} {
		if w.frames[p] != nil || p == keyPart && w.Key == nil {
			continue
		}
		id, err := w.registry.register(ctx, p, schemas[p])
		if err != nil {
			return err
		}
		w.frames[p] = binary.BigEndian.AppendUint32([]byte{0}, id)
	}
	return nil
}

var errUnprepared = sql.Errorf(sql.InternalError, sql.NoPos, "an Avro sink has not registered its schemas")

func (w *messageWriter) AppendKey(dst []byte, row format.Row) ([]byte, error) {
	if w.frames[keyPart] == nil {
		return dst, errUnprepared
	}
	return w.appendRow(append(dst, w.frames[keyPart]...), row, w.Key)
}

func (w *messageWriter) AppendValue(dst []byte, c *format.Change) ([]byte, error) {
	if w.frames[valuePart] == nil {
		return dst, errUnprepared
	}
	return w.appendChange(append(dst, w.frames[valuePart]...), c)
}
