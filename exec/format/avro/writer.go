package avro

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"regexp"
	"time"

	"freshet/exec/format"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/form"
	"freshet/sql/option"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// writer encodes changes. Every column is a union of null and its type, with the
// default null, so a view can gain columns under any rule of compatibility.
type writer struct {
	*format.Layout
	all      []int
	logicals []format.Logical
	elements vec.Vector
	text     []byte
}

var validName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func newWriter(sink *catalog.Relation, options *option.Reader, zone *time.Location, t format.Transport) (*writer, error) {
	l, err := format.NewLayout(sink, options, zone, t)
	if err == nil && l.Flat {
		err = format.CheckFlatNames(sink.Columns)
	}
	if err != nil {
		return nil, err
	}
	w := &writer{Layout: l, all: l.All()}
	for _, c := range l.Sink.Columns {
		if !validName.MatchString(c.Name) {
			return nil, sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "Avro has no field named %q", c.Name).
				WithHint("Rename the column with AS, using ASCII letters, digits and underscores.")
		}
		w.logicals = append(w.logicals, format.LogicalOf(c.Type))
	}
	return w, nil
}

func named(name string) *definition { return &definition{reference: name} }

func nullable(d *definition) *definition {
	return &definition{branches: []definition{*named("null"), *d}}
}

func optionalField(name string, d *definition) definition {
	return definition{Name: name, Type: nullable(d), Default: json.RawMessage("null")}
}

var writtenTypes = map[types.ID][2]string{
	types.Bool: {"boolean"}, types.Int4: {"int"}, types.Int8: {"long"}, types.Float4: {"float"}, types.Float8: {"double"},
	types.Text: {"string"}, types.JSON: {"string"}, types.Bytea: {"bytes"}, types.UUID: {"string", "uuid"},
	types.Numeric: {"bytes", "decimal"}, types.Date: {"int", "date"}, types.Time: {"long", "time-micros"},
	types.Timestamp: {"long", "local-timestamp-micros"}, types.TimestampTZ: {"long", "timestamp-micros"},
}

func (w *writer) rowSchema(name string, columns []int) definition {
	record := definition{Type: named("record"), Name: name, Fields: []definition{}}
	for _, column := range columns {
		c, logical := w.Sink.Columns[column], w.logicals[column]
		written := writtenTypes[logical.Type]
		d := named(written[0])
		if written[1] != "" {
			d = &definition{Type: d, LogicalType: written[1], Scale: logical.Scale}
		}
		if logical.Type == types.Numeric {
			d.Precision = c.Type.Precision
		}
		if c.Type.Array {
			d = &definition{Type: named("array"), Items: nullable(d)}
		}
		record.Fields = append(record.Fields, optionalField(c.Name, d))
	}
	return record
}

func (w *writer) valueSchema(name string) definition {
	epoch := definition{Name: format.EpochField, Type: named("long")}
	record := w.rowSchema(name, w.all)
	switch row := record; {
	case w.Flat:
		record.Fields = append([]definition{epoch, {Name: format.DiffField, Type: named("int")}}, row.Fields...)
	case w.Envelope == format.Debezium:
		row.Name += "Row"
		record.Fields = []definition{
			optionalField("before", &row), optionalField("after", named(row.Name)), {Name: "op", Type: named("string")},
			{Name: "source", Type: &definition{Type: named("record"), Name: name + "Source", Fields: []definition{epoch}}},
		}
	}
	return record
}

// The branches of a nullable union, as they are written.
const absent, present = 0, 2

func (w *writer) appendChange(dst []byte, c *format.Change) (_ []byte, err error) {
	if w.Envelope != format.Debezium {
		row, diff := c.Flat()
		if w.Flat {
			dst = binary.AppendVarint(binary.AppendVarint(dst, int64(c.Epoch)), diff)
		}
		return w.appendRow(dst, row, w.all)
	}
	for _, row := range [...]format.Row{c.Before, c.After} {
		if row.Batch == nil {
			dst = append(dst, absent)
		} else if dst, err = w.appendRow(append(dst, present), row, w.all); err != nil {
			return dst, err
		}
	}
	return binary.AppendVarint(appendBytes(dst, []byte{c.Op()}), int64(c.Epoch)), nil
}

func (w *writer) appendRow(dst []byte, row format.Row, columns []int) (_ []byte, err error) {
	for _, column := range columns {
		if dst, err = w.appendValue(dst, row.Batch.Cols[column], row.Index, w.logicals[column]); err != nil {
			return dst, err
		}
	}
	return dst, nil
}

func (w *writer) appendValue(dst []byte, v *vec.Vector, i int, logical format.Logical) (_ []byte, err error) {
	if v.IsNull(i) {
		return append(dst, absent), nil
	}
	if dst = append(dst, present); v.Type.Array {
		w.elements.Type = v.Type.Elem()
		w.elements.Reset()
		count := w.elements.AppendElements(v.Bytes(i))
		if count > 0 {
			dst = binary.AppendVarint(dst, int64(count))
		}
		for e := 0; e < count && err == nil; e++ {
			dst, err = w.appendValue(dst, &w.elements, e, logical)
		}
		return append(dst, 0), err
	}
	switch logical.Type {
	case types.Bool:
		return append(dst, byte(v.Ints[i])), nil
	case types.Date:
		return binary.AppendVarint(dst, int64(format.Days32(v.Ints[i]))), nil
	case types.Float4:
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v.Floats[i]))), nil
	case types.Float8:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Floats[i])), nil
	case types.Bytea:
		return appendBytes(dst, v.Bytes(i)), nil
	case types.Numeric:
		w.text, err = format.AppendCoefficient(w.text[:0], v.Decimals[i], logical.Scale)
		digits := w.text
		for len(digits) > 1 && int8(digits[0]) == int8(digits[1])>>7 {
			digits = digits[1:]
		}
		return appendBytes(dst, digits), err
	case types.Text, types.JSON, types.UUID:
		w.text = form.AppendText(w.text[:0], v, i, w.Zone)
		return appendBytes(dst, w.text), nil
	}
	return binary.AppendVarint(dst, v.Ints[i]), nil
}
