package fn

import (
	"bytes"
	"math"

	"freshet/sql"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// Catalog names the objects that a statement sees. A kind is a reg type.
type Catalog interface {
	// Find returns the object that text names.
	Find(kind types.ID, text string) (oid uint32, err error)
	// NameOf returns the name under which Find finds an object, or "" if there is none.
	NameOf(kind types.ID, oid uint32) string
}

// Register adds the functions of a package that knows more than this one, as
// that of the catalog does. It is for init functions.
func Register(functions ...Function) { register(functions...) }

// ListColumns names the columns of the Lists that RegisterSet has added.
var ListColumns = map[string][]string{}

// RegisterSet adds a set-returning function, as one function for each of its
// columns. Each is named for its column, and returns an array.
func RegisterSet(name string, columns ...Function) {
	for _, f := range columns {
		ListColumns[name], f.Name = append(ListColumns[name], f.Name), name+"."+f.Name
		Lists[name] = append(Lists[name], registerID(f))
	}
}

var (
	tOID    = types.Of(types.OID)
	tXID    = types.Of(types.XID)
	tName   = types.Of(types.Name)
	tLetter = types.Of(types.Letter)
)

func init() {
	for _, op := range comparisons[:2] { // as in PostgreSQL, an xid has no order
		register(defStateful(op.name, sig{tXID, tXID, tBool}, op.newKernel).total())
	}
	registerCast(Implicit,
		relabel(tName, tText), relabel(types.Of(types.NodeTree), tText),
		cast(tLetter, tText, printValues).total(),
	)
	registerCast(Assignment, relabel(tOID, tInt8), cast(tOID, tInt4, map1(signedOID)).total())
	registerCast(Explicit,
		cast(tLetter, tInt4, map1(func(n int64) int64 { return int64(int8(n)) })).total(),
		cast(tInt4, tLetter, try1(letterOfInt)),
	)
	for _, t := range integerTypes {
		registerCast(Implicit, cast(t, tOID, try1(func(n int64) (int64, error) { return oidOfInt(n, t) })))
	}
	for _, t := range baseTypes {
		registerTextCasts(t, tName)
	}
	for _, s := range stringTypes {
		registerCast(Implicit, cast(s, tName, parseValues))
		registerCast(Assignment, cast(s, tLetter, parseValues))
		if s != tText {
			registerCast(Assignment, cast(tName, s, parseValues))
		}
	}
	for _, s := range (sig{tText, tVarchar, tChar, tName}) {
		for _, t := range (sig{tOID, tXID, tName, tLetter, types.Of(types.NodeTree), types.Of(types.ACLItem), types.Of(types.Void)}) {
			registerTextCasts(t, s)
		}
	}
	for id := types.RegClass; id.IsReg(); id++ {
		registerRegCasts(types.Of(id))
	}
}

func signedOID(oid int64) int64 { return int64(int32(oid)) }

func oidOfInt(n int64, from types.Type) (int64, error) {
	if from == tInt8 && (n < 0 || n > math.MaxUint32) {
		return 0, errorf(sql.NumericValueOutOfRange, "OID out of range")
	}
	return int64(uint32(n)), nil
}

func letterOfInt(n int64) (int64, error) {
	if n != int64(int8(n)) {
		return 0, errorf(sql.NumericValueOutOfRange, `"char" out of range`)
	}
	return int64(uint8(n)), nil
}

// registerRegCasts adds the casts of a reg type. Those to it read the catalog.
func registerRegCasts(reg types.Type) {
	oidOf := func(value []byte) int64 {
		oid, _ := types.SplitReg(value)
		return int64(oid)
	}
	registerCast(Implicit, cast(reg, tOID, map1(oidOf)).total())
	registerCast(Assignment,
		cast(reg, tInt8, map1(oidOf)).total(),
		cast(reg, tInt4, map1(func(value []byte) int64 { return signedOID(oidOf(value)) })).total(),
	)
	for _, t := range (sig{tOID, tInt2, tInt4, tInt8}) {
		registerCast(Implicit, cast(t, reg, naming(func(c *Call, row int) (int64, error) { return oidOfInt(c.Args[0].Ints[row], t) })).stable())
	}
	for _, other := range []types.ID{types.RegProc, types.RegOper} {
		if reg.ID == other+1 { // the same objects, with their arguments
			rename := naming(func(c *Call, row int) (int64, error) { return oidOf(c.Args[0].Bytes(row)), nil })
			registerCast(Implicit, cast(types.Of(other), reg, rename).stable(), cast(reg, types.Of(other), rename).stable())
		}
	}
	for _, s := range (sig{tText, tVarchar, tChar, tName}) {
		context := Explicit
		if reg.ID == types.RegClass && (s == tText || s == tVarchar) {
			context = Implicit
		}
		registerCast(context, cast(s, reg, naming(findObject)).stable())
		registerCast(Assignment, cast(reg, s, printValues))
		addCast(cast(types.ArrayOf(reg), s, printValues), Assignment, true)
		addCast(defStateful(CastName, sig{s, types.ArrayOf(reg)}, func() Kernel { return newFindObjects(reg) }).stable(), Explicit, true)
	}
}

var errNoCatalog = errorf(sql.FeatureNotSupported, "the catalog cannot be read here")

// naming makes values of the result's reg type from oids.
func naming(oidAt func(c *Call, row int) (int64, error)) Kernel {
	return func(c *Call) {
		buildRows(c, func(dst []byte, row int) ([]byte, error) {
			if c.Env.Catalog == nil {
				return nil, errNoCatalog
			}
			oid, err := oidAt(c, row)
			return types.AppendReg(dst, uint32(oid), c.Env.Catalog.NameOf(c.Out.Type.ID, uint32(oid))), err
		})
	}
}

func findObject(c *Call, row int) (int64, error) {
	switch text := c.Args[0].Bytes(row); {
	case string(text) == "-":
		return 0, nil
	case len(text) > 0 && len(bytes.Trim(text, "0123456789")) == 0:
		return types.ParseOID(text, types.OID)
	default:
		oid, err := c.Env.Catalog.Find(c.Out.Type.ID, string(text))
		return int64(oid), err
	}
}

// newFindObjects reads an array literal as text[], and then finds each element.
func newFindObjects(reg types.Type) Kernel {
	find := FindCast(tTextArray, types.ArrayOf(reg), Explicit).New()
	names := Call{Args: make([]*vec.Vector, 1), Out: vec.New(tTextArray)}
	return func(c *Call) {
		names.Env, names.Rows, names.Args[0] = c.Env, c.Rows, c.Args[0]
		names.Invoke(parseValues, true)
		c.Errors, c.Args[0] = append(c.Errors, names.Errors...), names.Out
		find(c)
		c.Args[0] = names.Args[0]
	}
}
