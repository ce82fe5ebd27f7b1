package pgcatalog

import (
	"slices"
	"strings"

	"freshet/exec/system"
	"freshet/sql/ast"
	"freshet/sql/fn"
	"freshet/sql/types"
)

// pgType is a row of pg_type.
type pgType struct {
	oid, elem, array uint32
	name             string
	size             int16
	category         fn.Category
	collation        uint32
	io               string // the stem of the names of its input and output functions
}

// The oids of some pseudo-types and collations.
const (
	recordOID, cstringOID, anyOID, anyArrayOID, internalTypeOID, anyElementOID = 2249, 2275, 2276, 2277, 2281, 2283

	defaultCollation, byteCollation = 100, 950
)

// pseudoTypes hold no value of Freshet's. Signatures and the queries of tools name them.
var pseudoTypes = []*pgType{
	{oid: recordOID, name: "record", size: -1}, {oid: cstringOID, name: "cstring", size: -2}, {oid: anyOID, name: "any", size: 4},
	{oid: anyArrayOID, name: "anyarray", size: -1}, {oid: 2279, name: "trigger", size: 4}, {oid: internalTypeOID, name: "internal", size: 8},
	{oid: anyElementOID, name: "anyelement", size: 4}, {oid: 3838, name: "event_trigger", size: 4},
}

var pgTypes, typeByOID = typeTable()

func baseTypes() (all []types.Type) {
	for id := types.Unknown; id <= types.RegDictionary; id++ {
		all = append(all, types.Of(id))
	}
	return all
}

func typeTable() (all []*pgType, byOID map[uint32]*pgType) {
	for _, t := range baseTypes() {
		base := &pgType{oid: t.OID(), array: types.ArrayOf(t).OID(), name: t.InternalName(), size: t.WireSize(), category: fn.CategoryOf(t), io: t.InternalName()}
		switch t.ID {
		case types.Text, types.Varchar, types.Char, types.NodeTree:
			base.collation = defaultCollation
		case types.Name:
			base.collation, base.elem = byteCollation, types.Of(types.Letter).OID()
		}
		if slices.Contains([]types.ID{types.JSON, types.JSONB, types.NodeTree, types.Numeric, types.UUID, types.Interval, types.Void}, t.ID) || base.category == fn.Datetimes {
			base.io += "_"
		}
		if all = append(all, base); base.array != 0 {
			all = append(all, &pgType{oid: base.array, elem: base.oid, name: "_" + base.name, size: -1, category: fn.Arrays, collation: base.collation, io: "array_"})
		}
	}
	for _, t := range []types.Type{types.Int2Vector, types.OIDVector} {
		all = append(all, &pgType{oid: t.OID(), elem: t.Elem().OID(), name: t.String(), size: -1, category: fn.Arrays, io: t.String()})
	}
	for _, t := range pseudoTypes {
		t.category, t.io, all = fn.Pseudo, t.name+"_", append(all, t)
	}
	byOID = map[uint32]*pgType{}
	for _, t := range all {
		byOID[t.oid] = t
	}
	return all, byOID
}

// typeOf also takes the placeholders of signatures.
func typeOf(t types.Type) *pgType {
	switch {
	case t == fn.Any:
		return typeByOID[anyElementOID]
	case t == fn.Anything:
		return typeByOID[anyOID]
	case t == fn.AnyArray || t.OID() == 0:
		return typeByOID[anyArrayOID]
	}
	return typeByOID[t.OID()]
}

func (t *pgType) byValue() bool { return t.size > 0 && t.size <= 8 }

func (t *pgType) align() byte {
	switch {
	case t.io == "array_" && typeByOID[t.elem].align() == 'd', t.size == 8, t.name == "interval":
		return 'd'
	case t.size == 2:
		return 's'
	case t.size == 1, t.size == -2, t.size >= 16:
		return 'c'
	}
	return 'i'
}

func (t *pgType) storage() byte {
	switch {
	case t.name == "numeric":
		return 'm'
	case t.size == -1 && !strings.HasSuffix(t.io, "vector"):
		return 'x'
	}
	return 'p'
}

// opclass returns the oid of the one operator class of t, which is that of its type.
func (t *pgType) opclass() uint32 {
	if t.category == fn.Arrays {
		return anyArrayOID
	}
	return t.oid
}

// formatType is PostgreSQL's format_type. A negative modifier is none.
func formatType(oid uint32, modifier int32, modifierGiven bool) string {
	t, ok := types.ByOID(oid)
	switch pseudo := typeByOID[oid]; {
	case oid == 0:
		return "-"
	case !ok && pseudo != nil:
		return ast.QuoteIdent(pseudo.name)
	case !ok:
		return "???"
	case t.ID == types.Char && modifier < 0 && modifierGiven: // as "character" would mean char(1)
		return strings.Replace(t.String(), "character", "bpchar", 1)
	}
	return withModifier(t, modifier).String()
}

// withModifier undoes WireModifier.
func withModifier(t types.Type, modifier int32) types.Type {
	const header = 4
	switch {
	case modifier < 0:
	case t.ID == types.Numeric && modifier >= header:
		t.Sized, t.Precision, t.Scale = true, (modifier-header)>>16, int16(modifier-header)<<5>>5
	case (t.ID == types.Varchar || t.ID == types.Char) && modifier > header:
		t.Sized, t.Precision = true, modifier-header
	case t.ID == types.Time || t.ID == types.Timestamp || t.ID == types.TimestampTZ || t.ID == types.Interval && uint16(modifier) != 0xffff:
		t.Sized, t.Precision = true, modifier&0xffff
	}
	return t
}

func fillType(r *Reader, out *system.Rows) {
	for _, t := range pgTypes {
		kind := byte('b')
		if t.category == fn.Pseudo || t.category == fn.Unknowns {
			kind = 'p'
		}
		addType(out, t, kind).OID("typnamespace", builtinSchemaOID).OID("typowner", administratorOID).
			Bool("typispreferred", slices.Contains([]string{"bool", "float8", "oid", "text", "timestamptz", "interval"}, t.name))
	}
	for _, c := range r.classes {
		if c.kind != indexKind {
			addType(out, &pgType{oid: c.rowTypeOID(), name: c.Name, size: -1, category: 'C', io: "record_"}, 'c').
				OID("typnamespace", r.schemaOID(c.Schema)).OID("typowner", uint32(r.rights(c).Owner)).OID("typrelid", c.oid)
		}
	}
}

func addType(out *system.Rows, t *pgType, kind byte) *system.Rows {
	out.Add().OID("oid", t.oid).Text("typname", t.name).Int("typlen", int64(t.size)).Bool("typbyval", t.byValue()).
		Letter("typtype", kind).Letter("typcategory", byte(t.category)).Bool("typisdefined", true).Letter("typdelim", ',').
		OID("typelem", t.elem).OID("typarray", t.array).Letter("typalign", t.align()).Letter("typstorage", t.storage()).
		Int("typtypmod", -1).OID("typcollation", t.collation)
	for _, io := range ioRoles {
		if out.Wants(io.column) {
			out.Bytes(io.column, types.AppendReg(nil, routines().byName[t.io+io.suffix][0].oid, t.io+io.suffix))
		}
	}
	return out
}

func fillCast(_ *Reader, out *system.Rows) {
	for _, from := range baseTypes() {
		for _, to := range baseTypes() {
			context := slices.IndexFunc([]fn.CastContext{fn.Implicit, fn.Assignment, fn.Explicit}, func(c fn.CastContext) bool { return fn.FindCast(from, to, c) != nil })
			if context < 0 {
				continue
			}
			method := byte('f')
			if fn.FindCast(from, to, fn.Explicit).Relabels {
				method = 'b'
			}
			out.Add().OID("oid", 10000+uint32(from.ID)<<6+uint32(to.ID)).OID("castsource", from.OID()).OID("casttarget", to.OID()).
				Letter("castcontext", "iae"[context]).Letter("castmethod", method)
		}
	}
}

func fillOpclass(_ *Reader, out *system.Rows) {
	for _, t := range pgTypes {
		if t.oid == anyArrayOID || t.opclass() == t.oid && t.category != fn.Pseudo && t.category != fn.Unknowns && t.name != "json" {
			out.Add().OID("oid", t.oid).OID("opcmethod", btreeOID).Text("opcname", strings.TrimPrefix(t.name, "any")+"_ops").
				OID("opcnamespace", builtinSchemaOID).OID("opcowner", administratorOID).OID("opcintype", t.oid).Bool("opcdefault", true)
		}
	}
}

type collation struct {
	oid      uint32
	name     string
	provider byte
}

// collations are all the order of bytes.
var collations = []collation{{defaultCollation, "default", 'd'}, {byteCollation, "C", 'c'}, {951, "POSIX", 'c'}, {962, "ucs_basic", 'c'}}

func fillCollation(_ *Reader, out *system.Rows) {
	for _, c := range collations {
		out.Add().OID("oid", c.oid).Text("collname", c.name).OID("collnamespace", builtinSchemaOID).OID("collowner", administratorOID).
			Letter("collprovider", c.provider).Bool("collisdeterministic", true).Int("collencoding", -1).Text("collcollate", "C").Text("collctype", "C")
	}
}

func fillAccessMethod(_ *Reader, out *system.Rows) {
	out.Add().OID("oid", heapOID).Text("amname", "heap").Letter("amtype", 't')
	out.Add().OID("oid", btreeOID).Text("amname", "btree").Letter("amtype", 'i')
}

func fillTablespace(_ *Reader, out *system.Rows) {
	out.Add().OID("oid", tablespaceOID).Text("spcname", "pg_default").OID("spcowner", administratorOID)
}
