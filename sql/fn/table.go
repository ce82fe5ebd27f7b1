package fn

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"freshet/sql/types"
)

// The table is filled by the init functions of this package's files, one file
// to a family, and only read afterwards.
var (
	byName = map[string][]*Function{}
	byID   = map[string]*Function{}
)

// Short names for the table's signatures.
var (
	tBool        = types.Of(types.Bool)
	tInt2        = types.Of(types.Int2)
	tInt4        = types.Of(types.Int4)
	tInt8        = types.Of(types.Int8)
	tFloat4      = types.Of(types.Float4)
	tFloat8      = types.Of(types.Float8)
	tNumeric     = types.Of(types.Numeric)
	tText        = types.Of(types.Text)
	tVarchar     = types.Of(types.Varchar)
	tChar        = types.Of(types.Char)
	tBytea       = types.Of(types.Bytea)
	tDate        = types.Of(types.Date)
	tTime        = types.Of(types.Time)
	tTimestamp   = types.Of(types.Timestamp)
	tTimestampTZ = types.Of(types.TimestampTZ)
	tInterval    = types.Of(types.Interval)
	tUUID        = types.Of(types.UUID)
	tJSON        = types.Of(types.JSON)
	tJSONB       = types.Of(types.JSONB)
	tTextArray   = types.ArrayOf(tText)
)

// sig is a signature: the types of the arguments, then that of the result.
type sig []types.Type

// def describes a strict, immutable function that may fail and whose kernel
// keeps no state. The methods below say otherwise. One overload of each name
// needs a doc:
//
//	register(def("length", sig{tText, tInt4}, map1(length)).total().doc("Counts characters."))
func def(name string, s sig, kernel Kernel) Function {
	return defStateful(name, s, func() Kernel { return kernel })
}

// defStateful is def for a kernel that keeps buffers or caches.
func defStateful(name string, s sig, newKernel func() Kernel) Function {
	last := len(s) - 1
	return Function{Name: name, Args: s[:last:last], Result: s[last], New: newKernel}
}

func (f Function) doc(sentence string) Function { f.Doc = sentence; return f }
func (f Function) total() Function              { f.Total = true; return f }
func (f Function) seesNulls() Function          { f.SeesNulls = true; return f }
func (f Function) variadic() Function           { f.Variadic = true; return f }
func (f Function) zoned() Function              { f.Volatility = Zoned; return f }
func (f Function) stable() Function             { f.Volatility = Stable; return f }
func (f Function) volatile() Function           { f.Volatility = Volatile; return f }

func register(functions ...Function) {
	for _, f := range functions {
		byName[f.Name] = append(byName[f.Name], registerID(f))
	}
}

// registerID adds a function that plans can name but queries cannot.
func registerID(f Function) *Function {
	id := f.ID()
	if byID[id] != nil {
		panic("function registered twice: " + id)
	}
	byID[id] = &f
	return &f
}

// ID identifies f in stored plans, as in "+(int4,int4)int4".
func (f *Function) ID() string {
	return fmt.Sprintf("%s(%s)%s", f.Name, strings.Join(f.argNames(), ","), signatureName(f.Result))
}

// ByID returns the function with that ID, or nil.
func ByID(id string) *Function { return byID[id] }

// Names returns the names of all functions and operators, sorted.
func Names() []string { return slices.Sorted(maps.Keys(byName)) }

// Overloads returns the functions called name. The caller must not change them.
func Overloads(name string) []*Function { return byName[name] }
