package avro

import (
	"encoding/hex"
	"errors"
	"math"

	"freshet/exec/format"
	"freshet/sql/form"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// value reads values of one type into one column, or into its elements.
type value struct {
	*schema
	setter   *format.Setter
	branches []*value
	element  *value     // if an array fills an array column
	scratch  vec.Vector // holds one element
	nested   *printer   // if a record, map or array is read as JSON
}

func newValue(target *format.Schema, column int, s *schema, elements bool) *value {
	v, logical := &value{schema: s}, s.logical
	switch t := target.Type(column); {
	case s.kind == unionKind:
		for _, branch := range s.branches {
			v.branches = append(v.branches, newValue(target, column, branch, elements))
		}
	case s.kind == arrayKind && t.Array && !elements:
		v.element, v.scratch.Type = newValue(target, column, s.items, true), t.Elem()
	case s.kind >= recordKind && logical.Type == types.Unknown:
		v.nested, logical.Type = newPrinter(target), types.JSON
	}
	v.setter = target.NewSetter(column, logical, elements)
	return v
}

func (r *value) read(in *input, v *vec.Vector) error {
	switch {
	case r.kind == unionKind:
		i := in.index(len(r.branches))
		if i < 0 {
			return errCorrupt
		}
		return r.branches[i].read(in, v)
	case r.kind == nullKind:
		v.AppendNull()
		return nil
	case r.nested != nil:
		text, err := r.nested.print(in, r.schema)
		if err != nil {
			return err
		}
		return r.setter.Bytes(v, text)
	case r.element != nil:
		data := v.Data
		for left := int64(0); in.more(&left); {
			r.scratch.Reset()
			if err := r.element.read(in, &r.scratch); err != nil {
				return err
			}
			data = r.scratch.AppendValue(data, 0)
		}
		return form.EndValue(v, data)
	}
	return readScalar(in, r.schema, r.setter, v)
}

func readScalar(in *input, s *schema, setter *format.Setter, v *vec.Vector) error {
	switch s.kind {
	case longKind:
		return setter.Int(v, in.long())
	case booleanKind:
		if b := in.take(1); b != nil && b[0] <= 1 {
			return setter.Int(v, int64(b[0]))
		}
	case floatKind, doubleKind:
		return setter.Float(v, in.float(s.kind))
	case bytesKind:
		return setter.Bytes(v, in.bytes())
	case fixedKind:
		return setter.Bytes(v, in.take(int64(s.size)))
	case enumKind:
		if i := in.index(len(s.symbols)); i >= 0 {
			return setter.Bytes(v, []byte(s.symbols[i]))
		}
	case recordKind: // a decimal with a scale of its own
		scale := min(max(in.long(), -1), math.MaxInt32)
		d, err := format.DecimalOfBytes(in.bytes(), int32(scale))
		if err != nil {
			return err
		}
		return setter.Decimal(v, d)
	}
	return errCorrupt
}

// printer turns any value into JSON, in which a union is just its value.
type printer struct {
	target  *format.Schema
	setters map[format.Logical]*format.Setter
	scalar  *vec.Vector
	text    []byte
}

func newPrinter(target *format.Schema) *printer {
	return &printer{target: target, setters: map[format.Logical]*format.Setter{}, scalar: vec.New(types.Of(types.JSON))}
}

// print returns text that is valid until the next call.
func (p *printer) print(in *input, s *schema) ([]byte, error) {
	p.text = p.text[:0]
	err := p.append(in, s, 0)
	return p.text, err
}

var errLongJSON = errors.New("the value is too large as JSON")

func (p *printer) append(in *input, s *schema, depth int) (err error) {
	if len(p.text) > format.MaxRecordBytes {
		return errLongJSON
	}
	switch s = in.branch(s); {
	case s.kind == nullKind:
		p.text = append(p.text, "null"...)
	case s.kind == recordKind && s.logical.Type == types.Unknown:
		p.text = append(p.text, '{')
		for i := 0; i < len(s.fields) && err == nil && in.enter(depth); i++ {
			p.text = append(types.AppendJSONString(p.separate(), []byte(s.fields[i].name)), ':')
			err = p.append(in, s.fields[i].schema, depth+1)
		}
		p.text = append(p.text, '}')
	case s.kind == arrayKind, s.kind == mapKind:
		p.text = append(p.text, "[{"[s.kind-arrayKind])
		for left := int64(0); err == nil && in.more(&left); {
			if p.text = p.separate(); s.kind == mapKind {
				p.text = append(types.AppendJSONString(p.text, in.bytes()), ':')
			}
			err = p.append(in, s.items, depth+1)
		}
		p.text = append(p.text, "]}"[s.kind-arrayKind])
	case s.logical.Type == types.Text, s.logical.Type == types.Bytea:
		p.appendString(in, s)
	default:
		if p.setters[s.logical] == nil {
			p.setters[s.logical] = p.target.NewJSONSetter(s.logical)
		}
		p.scalar.Reset()
		err = readScalar(in, s, p.setters[s.logical], p.scalar)
		p.text = append(p.text, p.scalar.Data...)
	}
	return err
}

func (p *printer) separate() []byte {
	if c := p.text[len(p.text)-1]; c == '{' || c == '[' {
		return p.text
	}
	return append(p.text, ',')
}

func (p *printer) appendString(in *input, s *schema) {
	var data []byte
	switch s.kind {
	case bytesKind:
		data = in.bytes()
	case fixedKind:
		data = in.take(int64(s.size))
	default:
		if i := in.index(len(s.symbols)); i >= 0 {
			data = []byte(s.symbols[i])
		}
	}
	if s.logical.Type == types.Bytea {
		p.text = append(hex.AppendEncode(append(p.text, `"\\x`...), data), '"')
	} else {
		p.text = types.AppendJSONString(p.text, data)
	}
}
