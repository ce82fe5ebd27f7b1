package format

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"freshet/sql/form"
	"freshet/sql/option"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// This file holds the conventions of Kafka Connect and Debezium for values.

var connectTypes = map[string]Logical{
	"org.apache.kafka.connect.data.Date":      {Type: types.Date},
	"org.apache.kafka.connect.data.Time":      {Type: types.Time, Exponent: Millis},
	"org.apache.kafka.connect.data.Timestamp": {Type: types.TimestampTZ, Exponent: Millis},
	"org.apache.kafka.connect.data.Decimal":   {Type: types.Numeric},
	"io.debezium.time.Date":                   {Type: types.Date},
	"io.debezium.time.Time":                   {Type: types.Time, Exponent: Millis},
	"io.debezium.time.MicroTime":              {Type: types.Time},
	"io.debezium.time.NanoTime":               {Type: types.Time, Exponent: Nanos},
	"io.debezium.time.Timestamp":              {Type: types.Timestamp, Exponent: Millis},
	"io.debezium.time.MicroTimestamp":         {Type: types.Timestamp},
	"io.debezium.time.NanoTimestamp":          {Type: types.Timestamp, Exponent: Nanos},
	"io.debezium.time.MicroDuration":          {Type: types.Interval},
	"io.debezium.time.NanoDuration":           {Type: types.Interval, Exponent: Nanos},
	VariableScaleDecimal:                      {Type: types.Numeric},
}

// VariableScaleDecimal names a record of a scale and a coefficient.
const VariableScaleDecimal = "io.debezium.data.VariableScaleDecimal"

// ConnectType returns the logical type that Kafka Connect or Debezium has a name for.
func ConnectType(name string) (Logical, bool) {
	l, ok := connectTypes[name]
	return l, ok
}

// placeholder is what Debezium sends for a large value that an update has left
// unchanged: as text, or as the elements of an array of numbers.
type placeholder struct{ text, numbers []byte }

var errUnavailable = errors.New("Debezium has sent its placeholder for an unchanged value; set REPLICA IDENTITY FULL on the upstream table") //nolint:staticcheck // a name

func newPlaceholder(options *option.Reader) (p placeholder) {
	p.text = []byte(options.String("unavailable.value.placeholder", "__debezium_unavailable_value"))
	if len(p.text) == 0 {
		options.Invalid("unavailable.value.placeholder", "the text that Debezium is set to send")
	}
	numbers := vec.New(types.Of(types.Int8))
	for i, b := range p.text {
		numbers.Ints = append(numbers.Ints, int64(b))
		p.numbers = numbers.AppendValue(p.numbers, i)
	}
	return p
}

func (s *Schema) isPlaceholder(v *vec.Vector, row int) bool {
	value, p := v.Bytes(row), &s.placeholder
	if v.IsNull(row) || len(value) < len(p.text) {
		return false
	}
	// An array or a map holds it as its only element, or as key and value.
	wrapped := v.Type.Array || v.Type.ID == types.JSON || v.Type.ID == types.JSONB
	return bytes.Equal(value, p.text) || v.Type.Array && bytes.Equal(value, p.numbers) ||
		wrapped && len(value) <= 2*len(p.text)+8 && bytes.Contains(value, p.text)
}

// connectOptions repeat Debezium's own settings, for events without a schema.
type connectOptions struct{ decimals, binaries string }

func readConnectOptions(options *option.Reader) connectOptions {
	options.Bool("ignore_key", false) // RisingWave's; a key is read only where the value says nothing
	return connectOptions{
		decimals: options.Choice("decimal.handling.mode", "", "precise", "string", "double"),
		binaries: options.Choice("binary.handling.mode", "bytes", "bytes", "base64", "hex"),
	}
}

// connectSchema is the schema that Kafka Connect's JSON converter sends along.
type connectSchema struct {
	Type, Name, Field string
	Parameters        struct{ Scale string }
	Fields            []connectSchema
	Items             *connectSchema
}

// parseConnectSchema returns the fields of a row, or of the rows of an event.
func parseConnectSchema(text []byte) ([]connectSchema, error) {
	var s connectSchema
	if text == nil {
		return nil, nil
	} else if err := json.Unmarshal(text, &s); err != nil {
		return nil, errors.New(`the member "schema" is no schema of Kafka Connect`)
	}
	for _, f := range s.Fields {
		if f.Field == "after" && f.Type == "struct" {
			return f.Fields, nil
		}
	}
	return s.Fields, nil
}

// connectField is what is known of the field that fills a column.
type connectField struct {
	*connectOptions
	placeholder []byte
	described   bool    // by a schema
	logical     Logical // the zero value if its JSON speaks for itself
	setter      *Setter
}

// followConnect makes d read values by Kafka Connect's conventions.
func (d *jsonRow) followConnect(fields []connectSchema, options *connectOptions) {
	for place := range d.converters {
		c := &d.converters[place]
		c.connect = &connectField{connectOptions: options, placeholder: d.schema.placeholder.text}
		switch c.typ.ID { // the only units that these ever have
		case types.Date, types.Interval:
			c.connect.logical.Type = c.typ.ID
		case types.Time:
			if c.unit.declared {
				c.connect.logical = Logical{Type: types.Time, Exponent: c.unit.exponent}
			}
		}
	}
	for _, f := range fields {
		column, quality := d.schema.find([]byte(f.Field))
		if quality == noMatch || d.places[column] == unused {
			continue
		}
		c := &d.converters[d.places[column]]
		if f.Items != nil {
			f = *f.Items
		}
		logical, named := ConnectType(f.Name)
		if scale, err := strconv.ParseInt(f.Parameters.Scale, 10, 32); err == nil && logical.Type == types.Numeric {
			logical.Scale = int32(scale)
		} else if !named && f.Type == "bytes" {
			logical.Type = types.Bytea
		}
		c.connect.described, c.connect.logical = true, logical
	}
}

var errAmbiguousDecimal = errors.New("without a schema, a decimal in a string needs decimal.handling.mode = 'string' or 'precise', as set in Debezium; " +
	"with 'precise', declare the column with its upstream scale")

// appendConnect appends a value, not null, that is no array.
func (j *jsonValues) appendConnect(c *converter, v *vec.Vector, value []byte) (err error) {
	f, first := c.connect, value[0]
	numeric := c.typ.Kind() == types.KindDecimal || c.typ.Kind() == types.KindFloat
	switch id := f.logical.Type; {
	case first == '{' && (id == types.Numeric || numeric):
		var parts struct {
			Scale int32
			Value []byte
		}
		if json.Unmarshal(value, &parts) != nil {
			return fmt.Errorf("expected a scale and a value: %.40s", value)
		}
		return f.set(c, Logical{Type: types.Numeric, Scale: parts.Scale}).Bytes(v, parts.Value)
	case first != '"' && id != types.Unknown && id != types.Numeric && id != types.Bytea:
		n, exact, ok := int64(0), false, isNumber(value)
		if ok {
			n, exact, ok = scaleNumber(value, 0)
		}
		if !ok || !exact {
			return fmt.Errorf("expected a whole number for a %s: %.40s", types.Of(id), value)
		}
		return f.set(c, f.logical).Int(v, n)
	case first != '"':
		return j.appendNative(c, v, value)
	}
	text, err := j.unquote(value)
	logical := f.logical
	switch {
	case err != nil:
		return err
	case len(f.placeholder) > 0 && bytes.Equal(text, f.placeholder):
		return errUnavailable
	case logical.Type == types.Numeric, logical.Type == types.Bytea:
	case c.typ.Is(types.Bytea) && bytes.HasPrefix(text, []byte(`\x`)):
		return form.ParseText(v, text, c.zone)
	case c.typ.Is(types.Bytea) && f.binaries == "hex":
		if j.binary, err = hex.AppendDecode(j.binary[:0], text); err != nil {
			return errors.New("expected hex digits; check binary.handling.mode")
		}
		return form.EndValue(v, append(v.Data, j.binary...))
	case c.typ.Is(types.Bytea) && (!f.described || f.binaries == "base64"):
		logical = Logical{Type: types.Bytea}
	case !numeric || f.described || f.decimals == "string" || f.decimals == "double" || !mayBeBase64(text):
		return c.appendText(v, text)
	case f.decimals == "" || !c.typ.Is(types.Numeric) || !c.typ.Sized:
		return errAmbiguousDecimal
	default:
		logical = Logical{Type: types.Numeric, Scale: int32(c.typ.Scale)}
	}
	if j.binary, err = base64.StdEncoding.AppendDecode(j.binary[:0], text); err != nil {
		return fmt.Errorf("expected base64: %.40q", text)
	}
	return f.set(c, logical).Bytes(v, j.binary)
}

func (f *connectField) set(c *converter, from Logical) *Setter {
	if f.setter == nil || f.setter.from.Type != from.Type {
		f.setter = newSetter(c, from)
	}
	f.setter.from = from
	return f.setter
}

func mayBeBase64(text []byte) bool {
	return len(text)%4 == 0 && !bytes.ContainsAny(text, ".- ") && !strings.EqualFold(string(text), "infinity")
}
