// Package avro reads and writes Avro: messages in the wire format of a
// Confluent-style schema registry, and container files.
//
// A reader follows the writer's schema, and matches its fields with columns by
// name or alias, so fields may come, go, move and widen from one schema to the
// next. Changelogs are flat, and Debezium's envelope is a record with the fields
// before, after and op.
package avro

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"freshet/exec/format"
	"freshet/sql/types"
)

type kind uint8

const (
	nullKind kind = iota
	booleanKind
	longKind // int too
	floatKind
	doubleKind
	bytesKind // string too
	fixedKind
	enumKind
	recordKind
	arrayKind
	mapKind
	unionKind
)

// schema is a parsed type. It is immutable, and may contain itself.
type schema struct {
	kind     kind
	logical  format.Logical
	size     int       // of a fixed
	symbols  []string  // of an enum
	fields   []field   // of a record
	items    *schema   // of an array or map
	branches []*schema // of a union
}

type field struct {
	name    string
	aliases []string
	*schema
}

var primitives = map[string]schema{
	"null":    {},
	"boolean": {kind: booleanKind, logical: format.Logical{Type: types.Bool}},
	"int":     {kind: longKind, logical: format.Logical{Type: types.Int8}},
	"long":    {kind: longKind, logical: format.Logical{Type: types.Int8}},
	"float":   {kind: floatKind, logical: format.Logical{Type: types.Float4}},
	"double":  {kind: doubleKind, logical: format.Logical{Type: types.Float8}},
	"bytes":   {kind: bytesKind, logical: format.Logical{Type: types.Bytea}},
	"string":  {kind: bytesKind, logical: format.Logical{Type: types.Text}},
}

// timeTypes are the logical types of whole numbers.
var timeTypes = map[string]format.Logical{
	"date":                   {Type: types.Date},
	"time-millis":            {Type: types.Time, Exponent: format.Millis},
	"time-micros":            {Type: types.Time},
	"timestamp-millis":       {Type: types.TimestampTZ, Exponent: format.Millis},
	"timestamp-micros":       {Type: types.TimestampTZ},
	"timestamp-nanos":        {Type: types.TimestampTZ, Exponent: format.Nanos},
	"local-timestamp-millis": {Type: types.Timestamp, Exponent: format.Millis},
	"local-timestamp-micros": {Type: types.Timestamp},
	"local-timestamp-nanos":  {Type: types.Timestamp, Exponent: format.Nanos},
}

// definition is a schema as JSON spells it: a name, a union or an object.
type definition struct {
	reference string
	branches  []definition

	Type        *definition  `json:"type,omitempty"`
	Name        string       `json:"name,omitempty"`
	Namespace   *string      `json:"namespace,omitempty"`
	Aliases     []string     `json:"aliases,omitempty"`
	Fields      []definition `json:"fields,omitzero"`
	Items       *definition  `json:"items,omitempty"`
	Values      *definition  `json:"values,omitempty"`
	Symbols     []string     `json:"symbols,omitempty"`
	Size        int          `json:"size,omitempty"`
	LogicalType string       `json:"logicalType,omitempty"`
	Precision   int32        `json:"precision,omitempty"`
	Scale       int32        `json:"scale,omitempty"`
	ConnectName string       `json:"connect.name,omitempty"`

	Default json.RawMessage `json:"default,omitempty"`
}

// object is a definition without its methods.
type object definition

func (d *definition) UnmarshalJSON(text []byte) error {
	switch text[0] {
	case '"':
		return json.Unmarshal(text, &d.reference)
	case '[':
		return json.Unmarshal(text, &d.branches)
	}
	return json.Unmarshal(text, (*object)(d))
}

func (d definition) MarshalJSON() ([]byte, error) {
	switch {
	case d.reference != "":
		return json.Marshal(d.reference)
	case d.branches != nil:
		return json.Marshal(d.branches)
	}
	return json.Marshal(object(d))
}

// names holds the named types that are known so far.
type names map[string]*schema

func (n names) parse(text []byte) (*schema, error) {
	var d definition
	err := types.CheckJSON(text) // which bounds the depth
	if err == nil {
		err = json.Unmarshal(text, &d)
	}
	var s *schema
	if err == nil {
		s, err = n.resolve(&d, "")
	}
	if err != nil {
		return nil, fmt.Errorf("invalid Avro schema: %w", err)
	}
	return s, nil
}

func (n names) resolve(d *definition, namespace string) (s *schema, err error) {
	switch {
	case d == nil:
		return nil, errors.New("a type is missing")
	case d.reference != "":
		if primitive, ok := primitives[d.reference]; ok {
			return &primitive, nil
		} else if s = cmp.Or(n[namespace+"."+d.reference], n[d.reference], n["."+d.reference]); s == nil {
			return nil, fmt.Errorf("type %q is not defined", d.reference)
		}
		return s, nil
	case d.branches != nil:
		s = &schema{kind: unionKind, branches: make([]*schema, len(d.branches))}
		for i := 0; i < len(s.branches) && err == nil; i++ {
			s.branches[i], err = n.resolve(&d.branches[i], namespace)
		}
		return s, err
	case d.Type == nil:
		return n.resolve(nil, namespace)
	}
	switch d.Type.reference {
	case "record", "error":
		s = &schema{kind: recordKind}
		namespace = n.define(d, namespace, s)
		for i := 0; i < len(d.Fields) && err == nil; i++ {
			f := field{name: d.Fields[i].Name, aliases: d.Fields[i].Aliases}
			f.schema, err = n.resolve(d.Fields[i].Type, namespace)
			s.fields = append(s.fields, f)
		}
	case "enum":
		s = &schema{kind: enumKind, symbols: d.Symbols, logical: format.Logical{Type: types.Text}}
		n.define(d, namespace, s)
	case "fixed":
		s = &schema{kind: fixedKind, size: d.Size, logical: format.Logical{Type: types.Bytea}}
		n.define(d, namespace, s)
	case "array":
		s = &schema{kind: arrayKind}
		s.items, err = n.resolve(d.Items, namespace)
	case "map":
		s = &schema{kind: mapKind}
		s.items, err = n.resolve(d.Values, namespace)
	default:
		s, err = n.resolve(d.Type, namespace)
		if _, own := primitives[d.Type.reference]; !own {
			return s, err
		}
	}
	if err == nil {
		s.annotate(d)
	}
	return s, err
}

// define names s, and returns its namespace.
func (n names) define(d *definition, namespace string, s *schema) string {
	dot := strings.LastIndexByte(d.Name, '.')
	if dot >= 0 {
		namespace = d.Name[:dot]
	} else if d.Namespace != nil {
		namespace = *d.Namespace
	}
	n[namespace+"."+d.Name[dot+1:]] = s
	return namespace
}

// annotate applies a logical type. As the standard says, one that is unknown or
// does not fit is ignored.
func (s *schema) annotate(d *definition) {
	binary := s.logical.Type == types.Bytea
	connect, named := format.ConnectType(d.ConnectName)
	switch logical, isTime := timeTypes[d.LogicalType]; {
	case isTime && s.kind == longKind:
		s.logical = logical
	case d.LogicalType == "decimal" && binary:
		s.logical = format.Logical{Type: types.Numeric, Scale: d.Scale}
	case d.LogicalType == "uuid" && s.size == 16:
		s.logical.Type = types.UUID
	case d.LogicalType == "duration" && s.size == 12:
		s.logical.Type = types.Interval
	case named && s.kind == longKind && connect.Type != types.Numeric:
		s.logical = connect
	case d.ConnectName == format.VariableScaleDecimal && len(s.fields) == 2 && s.fields[0].kind == longKind && s.fields[1].kind == bytesKind:
		s.logical = connect
	}
}

// record returns s if it is a record, or else the only one that it may be.
func (s *schema) record() *schema {
	if s.kind == unionKind {
		others := slices.DeleteFunc(slices.Clone(s.branches), func(b *schema) bool { return b.kind == nullKind })
		if len(others) == 1 {
			s = others[0]
		}
	}
	if s.kind != recordKind {
		return nil
	}
	return s
}
