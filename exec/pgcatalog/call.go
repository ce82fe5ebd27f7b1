package pgcatalog

import (
	"strings"

	"freshet/sql"
	"freshet/sql/fn"
	"freshet/sql/types"
)

// arguments is one row of a call. Its result is NULL unless a value is appended to Out.
type arguments struct {
	*fn.Call
	row int
}

func (a arguments) isNull(i int) bool { return a.Args[i].IsNull(a.row) }
func (a arguments) int(i int) int64   { return a.Args[i].Ints[a.row] }
func (a arguments) text(i int) string { return string(a.Args[i].Bytes(a.row)) }

// flag is false for an argument that was left out.
func (a arguments) flag(i int) bool { return i < len(a.Args) && a.int(i) != 0 }

// oid also reads a reg type.
func (a arguments) oid(i int) uint32 {
	if a.Args[i].Type.ID.IsReg() {
		oid, _ := types.SplitReg(a.Args[i].Bytes(a.row))
		return oid
	}
	return uint32(a.int(i))
}

// object reads an oid, or else a name.
func (a arguments) object(i int, find func(name string) (uint32, error)) (uint32, error) {
	if fn.CategoryOf(a.Args[i].Type) == fn.Strings {
		return find(a.text(i))
	}
	return a.oid(i), nil
}

// returnText returns NULL for the empty string.
func (a arguments) returnText(text string) error {
	if text != "" {
		a.Out.AppendString(text)
	}
	return nil
}

func (a arguments) returnInt(n int64) error {
	a.Out.Ints = append(a.Out.Ints, n)
	return nil
}

func (a arguments) returnBool(b bool) error {
	if b {
		return a.returnInt(1)
	}
	return a.returnInt(0)
}

// function describes a strict, immutable function. The signature is the types of
// the arguments and then that of the result.
func function(name, signature, doc string, body func(arguments) error) fn.Function {
	var all []types.Type
	for word := range strings.FieldsSeq(signature) {
		word, array := strings.CutSuffix(word, "[]")
		t, ok := types.ByInternalName(word)
		if !ok {
			panic(name + " names no type: " + word)
		}
		t.Array = t.Array || array
		all = append(all, t)
	}
	last := len(all) - 1
	return fn.Function{Name: name, Args: all[:last:last], Result: all[last], Doc: doc, New: rowwise(body, true)}
}

func rowwise(body func(arguments) error, strict bool) func() fn.Kernel {
	kernel := func(c *fn.Call) {
		c.Out.Reset()
		for row := range c.Rows {
			a, skipped := arguments{c, row}, false
			for i := range c.Args {
				skipped = skipped || strict && a.isNull(i)
			}
			if !skipped {
				if err := body(a); err != nil {
					c.Fail(row, err)
				}
			}
			if c.Out.Len() == row {
				c.Out.AppendNull()
			}
		}
	}
	return func() fn.Kernel { return kernel }
}

// reading gives a body the statement's catalog.
func reading(body func(*Reader, arguments) error) func(arguments) error {
	return func(a arguments) error {
		r, ok := a.Env.Catalog.(*Reader)
		if !ok {
			return errorf(sql.FeatureNotSupported, "the catalog cannot be read here")
		}
		return body(r.open(), a)
	}
}

func register(f fn.Function, volatility fn.Volatility) {
	f.Volatility = volatility
	fn.Register(f)
}

// define adds a strict function that reads the catalog, once for each of the
// signatures, which commas separate.
func define(name, signatures, doc string, body func(*Reader, arguments) error) {
	for signature := range strings.SplitSeq(signatures, ",") {
		register(function(name, signature, doc, reading(body)), fn.Stable)
	}
}
