package format

import (
	"context"
	"strconv"
	"time"

	"freshet/sql/catalog"
	"freshet/sql/form"
	"freshet/sql/types"
)

// jsonObject writes some columns of a row as an object on one line.
type jsonObject struct {
	columns []int
	labels  [][]byte // what precedes each value
	zone    *time.Location
}

func newJSONObject(r *catalog.Relation, columns []int, zone *time.Location) jsonObject {
	o := jsonObject{columns: columns, zone: zone}
	for i, column := range columns {
		var label []byte
		if i > 0 {
			label = []byte{','}
		}
		o.labels = append(o.labels, append(types.AppendJSONString(label, []byte(r.Columns[column].Name)), ':'))
	}
	return o
}

func (o *jsonObject) append(dst []byte, r Row) []byte {
	b, row := r.Batch, r.Index
	if b == nil {
		return append(dst, "null"...)
	}
	dst = append(dst, '{')
	for i, column := range o.columns {
		dst = append(dst, o.labels[i]...)
		start := len(dst)
		dst = form.AppendJSON(dst, b.Cols[column], row, o.zone)
		if b.Cols[column].Type.ID == types.JSON {
			joinLines(dst[start:])
		}
	}
	return append(dst, '}')
}

// joinLines turns the line breaks of JSON, which lie between tokens, into spaces.
func joinLines(json []byte) {
	for i, c := range json {
		if c == '\n' || c == '\r' {
			json[i] = ' '
		}
	}
}

// textual completes a textWriter.
type textual struct{}

func (textual) Prepare(context.Context) error           { return nil }
func (textual) AppendFooter(dst []byte) ([]byte, error) { return dst, nil }

// jsonWriter writes a change as one of these, where a missing row is null:
//
//	Plain, and the value of an Upsert message   {...}
//	Changelog                                   {"epoch":7,"diff":-1,"row":{...}}
//	Upsert in a file                            {"epoch":7,"key":{...},"row":{...}}
//	Debezium                                    {"before":{...},"after":{...},"op":"u","source":{"epoch":7}}
type jsonWriter struct {
	textual
	envelope Envelope
	key, row jsonObject
}

func newJSONWriter(l *Layout) *jsonWriter {
	return &jsonWriter{envelope: l.Envelope, key: newJSONObject(l.Sink, l.Key, l.Zone), row: newJSONObject(l.Sink, l.All(), l.Zone)}
}

func (*jsonWriter) Extension() string              { return ".jsonl" }
func (*jsonWriter) ContentType() string            { return "application/json" }
func (*jsonWriter) AppendHeader(dst []byte) []byte { return dst }

func (w *jsonWriter) AppendKey(dst []byte, row Row) ([]byte, error) {
	return w.key.append(dst, row), nil
}

func (w *jsonWriter) AppendValue(dst []byte, c *Change) ([]byte, error) {
	switch row, diff := c.Flat(); w.envelope {
	case Changelog:
		dst = strconv.AppendInt(append(openWithEpoch(dst, c), `,"diff":`...), diff, 10)
		return append(w.row.append(append(dst, `,"row":`...), row), '}'), nil
	case Debezium:
		dst = w.row.append(append(dst, `{"before":`...), c.Before)
		dst = w.row.append(append(dst, `,"after":`...), c.After)
		dst = append(append(append(dst, `,"op":"`...), c.Op()), `","source":`...)
		return append(openWithEpoch(dst, c), "}}"...), nil
	}
	return w.row.append(dst, c.After), nil
}

func (w *jsonWriter) AppendChange(dst []byte, c *Change) ([]byte, error) {
	if w.envelope != Upsert {
		dst, err := w.AppendValue(dst, c)
		return append(dst, '\n'), err
	}
	row, _ := c.Flat()
	dst = w.key.append(append(openWithEpoch(dst, c), `,"key":`...), row)
	return append(w.row.append(append(dst, `,"row":`...), c.After), "}\n"...), nil
}

const epochOpening = `{"epoch":`

func openWithEpoch(dst []byte, c *Change) []byte {
	return strconv.AppendUint(append(dst, epochOpening...), c.Epoch, 10)
}
