// Package types defines the SQL types and the scalar values behind them, with
// PostgreSQL's arithmetic, text forms and errors.
package types

import "fmt"

// ID names a base type. The numbers are stored in plans and never change.
type ID uint8

// The base types.
const (
	Unknown     ID = iota // an untyped literal or parameter, held as text
	Bool                  // 0 or 1
	Int2                  // smallint
	Int4                  // integer
	Int8                  // bigint
	Float4                // real, rounded to 32 bits
	Float8                // double precision
	Numeric               // a Decimal
	Text                  // valid UTF-8 without NUL
	Varchar               // as Text
	Char                  // as Text, without its padding
	Bytea                 // any bytes
	Date                  // days since 1970-01-01
	Time                  // microseconds since midnight
	Timestamp             // microseconds since 1970-01-01 on a wall clock
	TimestampTZ           // microseconds since 1970-01-01 UTC
	Interval              // a Span
	UUID                  // 16 bytes
	JSON                  // the text as written
	JSONB                 // the text as PostgreSQL prints it
)

// The base types of the catalog. Those from RegClass on hold what AppendReg writes.
const (
	OID      ID = iota + JSONB + 1 // unsigned, 32 bits
	XID                            // as OID
	Name                           // as Text, cut by FitName
	Letter                         // "char": one byte
	NodeTree                       // the SQL text of an expression
	ACLItem                        // as Text
	Void                           // no bytes
	RegClass
	RegType
	RegNamespace
	RegRole
	RegProc
	RegProcedure
	RegOper
	RegOperator
	RegCollation
	RegConfig
	RegDictionary
)

// Type is a SQL type: a base type, or a one-dimensional array of one.
type Type struct {
	ID    ID
	Array bool `json:",omitzero"`

	Bounds Bounds `json:",omitzero"`

	// Sized says that the type was declared with a modifier: the length of a
	// string, the digits of a numeric, or the fractional digits of a time.
	Sized     bool  `json:",omitzero"`
	Scale     int16 `json:",omitzero"`
	Precision int32 `json:",omitzero"`
}

// Of returns the base type id, without a modifier.
func Of(id ID) Type { return Type{ID: id} }

// ArrayOf returns the type of arrays of elem.
func ArrayOf(elem Type) Type {
	elem.Array = true
	return elem
}

// Elem returns the type of an array's elements.
func (t Type) Elem() Type {
	t.Array, t.Bounds = false, FromOne
	return t
}

// Unsized returns t without its modifier.
func (t Type) Unsized() Type { return Type{ID: t.ID, Array: t.Array} }

// Is reports whether t is the base type id, whatever its modifier.
func (t Type) Is(id ID) bool { return t.ID == id && !t.Array }

// Kind is the physical form of a type's values. Kernels are written per kind.
type Kind uint8

// The physical forms.
const (
	KindInt Kind = iota
	KindFloat
	KindDecimal
	KindSpan
	KindBytes
)

type baseType struct {
	name          string // as PostgreSQL prints it
	internalName  string // as in pg_type
	kind          Kind
	oid, arrayOID uint32
	size          int16
}

var baseTypes = [...]baseType{
	Unknown:     {"unknown", "unknown", KindBytes, 705, 0, -2},
	Bool:        {"boolean", "bool", KindInt, 16, 1000, 1},
	Int2:        {"smallint", "int2", KindInt, 21, 1005, 2},
	Int4:        {"integer", "int4", KindInt, 23, 1007, 4},
	Int8:        {"bigint", "int8", KindInt, 20, 1016, 8},
	Float4:      {"real", "float4", KindFloat, 700, 1021, 4},
	Float8:      {"double precision", "float8", KindFloat, 701, 1022, 8},
	Numeric:     {"numeric", "numeric", KindDecimal, 1700, 1231, -1},
	Text:        {"text", "text", KindBytes, 25, 1009, -1},
	Varchar:     {"character varying", "varchar", KindBytes, 1043, 1015, -1},
	Char:        {"character", "bpchar", KindBytes, 1042, 1014, -1},
	Bytea:       {"bytea", "bytea", KindBytes, 17, 1001, -1},
	Date:        {"date", "date", KindInt, 1082, 1182, 4},
	Time:        {"time without time zone", "time", KindInt, 1083, 1183, 8},
	Timestamp:   {"timestamp without time zone", "timestamp", KindInt, 1114, 1115, 8},
	TimestampTZ: {"timestamp with time zone", "timestamptz", KindInt, 1184, 1185, 8},
	Interval:    {"interval", "interval", KindSpan, 1186, 1187, 16},
	UUID:        {"uuid", "uuid", KindBytes, 2950, 2951, 16},
	JSON:        {"json", "json", KindBytes, 114, 199, -1},
	JSONB:       {"jsonb", "jsonb", KindBytes, 3802, 3807, -1},

	OID:           {"oid", "oid", KindInt, 26, 1028, 4},
	XID:           {"xid", "xid", KindInt, 28, 1011, 4},
	Name:          {"name", "name", KindBytes, 19, 1003, 64},
	Letter:        {`"char"`, "char", KindInt, 18, 1002, 1},
	NodeTree:      {"pg_node_tree", "pg_node_tree", KindBytes, 194, 0, -1},
	ACLItem:       {"aclitem", "aclitem", KindBytes, 1033, 1034, 12},
	Void:          {"void", "void", KindBytes, 2278, 0, 4},
	RegClass:      {"regclass", "regclass", KindBytes, 2205, 2210, 4},
	RegType:       {"regtype", "regtype", KindBytes, 2206, 2211, 4},
	RegNamespace:  {"regnamespace", "regnamespace", KindBytes, 4089, 4090, 4},
	RegRole:       {"regrole", "regrole", KindBytes, 4096, 4097, 4},
	RegProc:       {"regproc", "regproc", KindBytes, 24, 1008, 4},
	RegProcedure:  {"regprocedure", "regprocedure", KindBytes, 2202, 2207, 4},
	RegOper:       {"regoper", "regoper", KindBytes, 2203, 2208, 4},
	RegOperator:   {"regoperator", "regoperator", KindBytes, 2204, 2209, 4},
	RegCollation:  {"regcollation", "regcollation", KindBytes, 4191, 4192, 4},
	RegConfig:     {"regconfig", "regconfig", KindBytes, 3734, 3735, 4},
	RegDictionary: {"regdictionary", "regdictionary", KindBytes, 3769, 3770, 4},
}

// Kind returns the physical form of t's values.
func (t Type) Kind() Kind {
	if t.Array {
		return KindBytes
	}
	return baseTypes[t.ID].kind
}

// Canonical reports whether equal values of t are always identical. They are
// not for 1.0 and 1.00, 0 and -0, or 1 day and 24 hours.
func (t Type) Canonical() bool {
	return !t.Array && t.ID != JSONB && (t.Kind() == KindInt || t.Kind() == KindBytes)
}

// InternalName returns the name of t's base type in pg_type, such as int4.
func (t Type) InternalName() string { return baseTypes[t.ID].internalName }

// ByInternalName returns the base type that pg_type calls name.
func ByInternalName(name string) (Type, bool) {
	for id, b := range baseTypes {
		if b.internalName == name {
			return Of(ID(id)), true
		}
	}
	for t := range vectorOIDs {
		if t.String() == name {
			return t, true
		}
	}
	return Type{}, false
}

// String returns t as PostgreSQL's format_type prints it.
func (t Type) String() string {
	if t.Bounds == Vector {
		return t.InternalName() + "vector"
	}
	if t.Array {
		return t.Elem().String() + "[]"
	}
	name := baseTypes[t.ID].name
	switch {
	case !t.Sized:
		return name
	case t.ID == Numeric:
		return fmt.Sprintf("numeric(%d,%d)", t.Precision, t.Scale)
	case t.ID == Time:
		return fmt.Sprintf("time(%d) without time zone", t.Precision)
	case t.ID == Timestamp:
		return fmt.Sprintf("timestamp(%d) without time zone", t.Precision)
	case t.ID == TimestampTZ:
		return fmt.Sprintf("timestamp(%d) with time zone", t.Precision)
	}
	return fmt.Sprintf("%s(%d)", name, t.Precision)
}

// OID returns PostgreSQL's identifier of t.
func (t Type) OID() uint32 {
	if t.Bounds == Vector {
		return vectorOIDs[t]
	}
	if t.Array {
		return baseTypes[t.ID].arrayOID
	}
	return baseTypes[t.ID].oid
}

// ByOID returns the type that PostgreSQL identifies by oid.
func ByOID(oid uint32) (Type, bool) {
	for id, b := range baseTypes {
		if oid != 0 && (b.oid == oid || b.arrayOID == oid) {
			return Type{ID: ID(id), Array: b.arrayOID == oid}, true
		}
	}
	for t, its := range vectorOIDs {
		if its == oid {
			return t, true
		}
	}
	return Type{}, false
}

// WireSize returns the size of t's binary form, or a negative number if it varies.
func (t Type) WireSize() int16 {
	if t.Array {
		return -1
	}
	return baseTypes[t.ID].size
}

// WireModifier returns t's modifier as PostgreSQL encodes it, or -1.
func (t Type) WireModifier() int32 {
	const header = 4
	switch {
	case !t.Sized:
		return -1
	case t.ID == Numeric:
		return t.Precision<<16 | int32(t.Scale)&0x7ff + header
	case t.ID == Varchar || t.ID == Char:
		return t.Precision + header
	case t.ID == Interval:
		return 0x7fff<<16 | t.Precision
	}
	return t.Precision
}
