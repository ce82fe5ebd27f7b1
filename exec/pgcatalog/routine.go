package pgcatalog

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"freshet/exec/system"
	"freshet/planner/bind"
	"freshet/sql/ast"
	"freshet/sql/fn"
	"freshet/sql/types"
)

// routine is a row of pg_proc, or of pg_operator.
type routine struct {
	oid              uint32
	name, doc        string
	kind             byte // as prokind, or 'o' for an operator
	args             []*pgType
	result           *pgType
	variadic, strict bool
	set              bool
	volatility       fn.Volatility
}

// firstRoutineOID leaves room for ten thousand below catalog.FirstUserID.
const firstRoutineOID = 6000

type routineTable struct {
	all    []*routine // by oid
	byName map[string][]*routine
}

// ioRoles are the functions that pg_type names for each type. No query can call them.
var ioRoles = []struct{ column, suffix string }{{"typinput", "in"}, {"typoutput", "out"}, {"typreceive", "recv"}, {"typsend", "send"}}

// routines is made at first use, when every package has registered its functions.
var routines func() *routineTable

func init() { routines = sync.OnceValue(newRoutineTable) }

func newRoutineTable() *routineTable {
	table := &routineTable{byName: map[string][]*routine{}}
	for _, name := range fn.Names() {
		for _, f := range fn.Overloads(name) {
			if !strings.ContainsFunc(name, unicode.IsLetter) {
				table.addFunction(f, 'o')
			} else if !strings.Contains(name, " ") {
				table.addFunction(f, 'f')
			}
		}
	}
	for _, b := range bind.Builtins() {
		p := table.addFunction(b.Function, b.Kind)
		if p.set = b.Columns > 0; b.Columns > 1 {
			p.result = typeByOID[recordOID]
		}
	}
	for _, overloads := range table.byName {
		if i := slices.IndexFunc(overloads, func(p *routine) bool { return p.doc != "" }); i >= 0 {
			for _, p := range overloads {
				p.doc = cmp.Or(p.doc, overloads[i].doc)
			}
		}
	}
	for _, t := range pgTypes {
		table.addInputAndOutput(t)
	}
	return table
}

func (t *routineTable) add(p *routine) *routine {
	p.oid = firstRoutineOID + uint32(len(t.all))
	t.all, t.byName[p.name] = append(t.all, p), append(t.byName[p.name], p)
	return p
}

func (t *routineTable) addFunction(f *fn.Function, kind byte) *routine {
	p := &routine{name: f.Name, doc: f.Doc, kind: kind, result: typeOf(f.Result), variadic: f.Variadic, strict: !f.SeesNulls && kind != 'a', volatility: f.Volatility}
	for _, arg := range f.Args {
		p.args = append(p.args, typeOf(arg))
	}
	return t.add(p)
}

func (t *routineTable) addInputAndOutput(of *pgType) {
	if t.byName[of.io+"in"] != nil {
		return
	}
	stem, more := of.io, []*pgType(nil)
	if stem == "array_" {
		of, more = typeByOID[anyArrayOID], []*pgType{typeOf(types.Of(types.OID)), typeOf(types.Of(types.Int4))}
	}
	add := func(suffix string, result *pgType, args ...*pgType) {
		t.add(&routine{name: stem + suffix, kind: 'f', args: args, result: result, strict: true})
	}
	add("in", of, slices.Insert(more, 0, typeByOID[cstringOID])...)
	add("out", typeByOID[cstringOID], of)
	add("recv", of, slices.Insert(more, 0, typeByOID[internalTypeOID])...)
	add("send", typeOf(types.Of(types.Bytea)), of)
}

func routineByOID(oid uint32) *routine {
	if all := routines().all; oid-firstRoutineOID < uint32(len(all)) {
		return all[oid-firstRoutineOID]
	}
	return nil
}

func (p *routine) class() uint32 {
	if p.kind == 'o' {
		return operatorOID
	}
	return procOID
}

func (p *routine) spelling() string {
	if p.kind == 'o' {
		return p.name
	}
	return ast.QuoteIdent(p.name)
}

func (p *routine) argumentNames() []string {
	names := make([]string, len(p.args))
	for i, t := range p.args {
		names[i] = formatType(t.oid, -1, false)
	}
	return names
}

func (p *routine) arguments() string {
	names := p.argumentNames()
	if p.variadic {
		names[len(names)-1] = "VARIADIC " + names[len(names)-1]
	}
	return strings.Join(names, ", ")
}

func (p *routine) resultName() string {
	if p.set {
		return "SETOF " + formatType(p.result.oid, -1, false)
	}
	return formatType(p.result.oid, -1, false)
}

func fillProc(_ *Reader, out *system.Rows) {
	for _, p := range routines().all {
		if p.kind == 'o' {
			continue
		}
		args := make([]int64, len(p.args))
		for i, t := range p.args {
			args[i] = int64(t.oid)
		}
		out.Add().OID("oid", p.oid).Text("proname", p.name).OID("pronamespace", builtinSchemaOID).OID("proowner", administratorOID).
			OID("prolang", internalOID).Int("procost", 1).Letter("prokind", p.kind).Bool("proisstrict", p.strict).Bool("proretset", p.set).
			Letter("provolatile", "issv"[p.volatility]).Letter("proparallel", 's').
			Int("pronargs", int64(len(args))).OID("prorettype", p.result.oid).Ints("proargtypes", args).Text("prosrc", p.name)
		if p.variadic {
			out.Int("provariadic", args[len(args)-1])
		}
	}
}

func fillOperator(_ *Reader, out *system.Rows) {
	for _, p := range routines().all {
		if p.kind != 'o' {
			continue
		}
		out.Add().OID("oid", p.oid).Text("oprname", p.name).OID("oprnamespace", builtinSchemaOID).OID("oprowner", administratorOID).
			Letter("oprkind", "lb"[len(p.args)-1]).OID("oprright", p.args[len(p.args)-1].oid).OID("oprresult", p.result.oid)
		if len(p.args) == 2 {
			out.OID("oprleft", p.args[0].oid)
		}
	}
}

func fillLanguage(_ *Reader, out *system.Rows) {
	out.Add().OID("oid", internalOID).Text("lanname", "internal").OID("lanowner", administratorOID)
}
