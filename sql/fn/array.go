package fn

import (
	"bytes"
	"fmt"
	"slices"

	"freshet/sql"
	"freshet/sql/form"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// An array's value is the row of its elements, so joining arrays joins bytes.
// Arrays have one dimension, and count from their type's FirstIndex.

func init() {
	for _, f := range []Function{
		def("array_append", sig{AnyArray, Any, AnyArray}, joinElements).doc("Adds an element at the end of an array."),
		def("array_prepend", sig{Any, AnyArray, AnyArray}, joinElements).doc("Adds an element at the start of an array."),
		def("array_cat", sig{AnyArray, AnyArray, AnyArray}, joinElements).doc("Joins two arrays."),
	} {
		operator := f.doc("")
		operator.Name = "||"
		register(f.seesNulls(), operator.seesNulls())
	}
	one := func(_, _ int64) int64 { return 1 }
	register(
		def("array", sig{Any, AnyArray}, joinElements).variadic().seesNulls().doc("Makes an array, as ARRAY[a, b] does."),
		defWithSpace("subscript", sig{AnyArray, tInt4, Any}, (*workspace).subscript).total().doc("Returns the element a[i], or NULL."),
		defWithSpace("slice", sig{AnyArray, tInt4, tInt4, AnyArray}, (*workspace).slice).total().doc("Returns the elements a[low:high]."),
		defWithSpace("cardinality", sig{AnyArray, tInt4}, (*workspace).cardinality).total().doc("Counts the elements of an array."),
		defWithSpace("array_length", sig{AnyArray, tInt4, tInt4}, dimension(func(_, n int64) int64 { return n })).total().
			doc("Returns the length of dimension 1 of an array, or NULL if it is empty."),
		defWithSpace("array_upper", sig{AnyArray, tInt4, tInt4}, dimension(func(first, n int64) int64 { return first + n - 1 })).total().
			doc("Returns the last subscript of an array."),
		defWithSpace("array_lower", sig{AnyArray, tInt4, tInt4}, dimension(func(first, _ int64) int64 { return first })).total().
			doc("Returns the first subscript of an array."),
		defWithSpace("array_ndims", sig{AnyArray, tInt4}, dimension(one)).total().
			doc("Counts the dimensions of an array: 1, or NULL if it is empty."),
		defWithSpace("array_dims", sig{AnyArray, tText}, (*workspace).dimensions).total().doc("Returns the bounds of an array, as in [1:3]."),
		defWithSpace("@>", sig{AnyArray, AnyArray, tBool}, matchElements(0, 1, false)).total(),
		defWithSpace("<@", sig{AnyArray, AnyArray, tBool}, matchElements(1, 0, false)).total(),
		defWithSpace("&&", sig{AnyArray, AnyArray, tBool}, matchElements(1, 0, true)).total().doc("Tells whether two arrays share an element."),
		defWithSpace("array_position", sig{AnyArray, Any, tInt4}, (*workspace).position).seesNulls().total().
			doc("Returns the subscript of the first occurrence of a value, from an optional start."),
		defWithSpace("array_position", sig{AnyArray, Any, tInt4, tInt4}, (*workspace).position).seesNulls(),
		defWithSpace("array_positions", sig{AnyArray, Any, types.ArrayOf(tInt4)}, (*workspace).positions).seesNulls().
			doc("Returns the subscripts of all occurrences of a value."),
		defWithSpace("array_remove", sig{AnyArray, Any, AnyArray}, (*workspace).replace).seesNulls().total().doc("Removes all occurrences of a value."),
		defWithSpace("array_replace", sig{AnyArray, Any, Any, AnyArray}, (*workspace).replace).seesNulls().doc("Replaces all occurrences of a value."),
		defWithSpace("array_to_string", sig{AnyArray, tText, tText}, (*workspace).toString).seesNulls().zoned().
			doc("Joins the elements with a separator, leaving NULLs out unless a text is given for them."),
		defWithSpace("array_to_string", sig{AnyArray, tText, tText, tText}, (*workspace).toString).seesNulls().zoned(),
	)
}

// arrayReader decodes arrays. It keeps the last, so a constant is decoded once.
type arrayReader struct {
	source []byte
	elems  *vec.Vector
	keys   [][]byte // of the elements that are not NULL, sorted; nil until asked for
	spare  [][]byte
	data   []byte // holds the keys
}

// elements returns those of a row that is not NULL, valid until the next call.
func (r *arrayReader) elements(v *vec.Vector, row int) *vec.Vector {
	if r.elems == nil || r.elems.Type != v.Type.Elem() {
		*r = arrayReader{elems: vec.New(v.Type.Elem())}
	}
	if array := v.Bytes(row); !bytes.Equal(array, r.source) {
		r.source, r.keys = append(r.source[:0], array...), nil
		r.elems.Reset()
		r.elems.AppendElements(array)
	}
	return r.elems
}

func (r *arrayReader) sortedKeys(v *vec.Vector, row int) [][]byte {
	elems := r.elements(v, row)
	if r.keys != nil {
		return r.keys
	}
	r.keys, r.data = r.spare[:0], r.data[:0]
	for i := range elems.Len() {
		if start := len(r.data); !elems.IsNull(i) {
			r.data = elems.AppendKey(r.data, i)
			r.keys = append(r.keys, r.data[start:])
		}
	}
	slices.SortFunc(r.keys, bytes.Compare)
	r.spare = r.keys
	return r.keys
}

// workspace holds the buffers of one call site of a function over arrays or JSON.
type workspace struct {
	arrayReader
	other       arrayReader
	key, wanted []byte
	text        []byte
}

func defWithSpace(name string, s sig, kernel func(*workspace, *Call)) Function {
	return defStateful(name, s, func() Kernel {
		var w workspace
		return func(c *Call) { kernel(&w, c) }
	})
}

// joinElements makes one array of its arguments, each an array or an element.
// It is NULL only if all are NULL arrays.
func joinElements(c *Call) {
	buildRowsWithNulls(c, func(dst []byte, row int) ([]byte, error) {
		err := errNull
		for _, a := range c.Args {
			if !a.Type.Array {
				dst, err = a.AppendValue(dst, row), nil
			} else if !a.IsNull(row) {
				dst, err = append(dst, a.Bytes(row)...), nil
			}
		}
		return dst, err
	})
}

// shift turns a subscript of the first argument into one that counts from 1.
func shift(c *Call) int64 { return 1 - c.Args[0].Type.FirstIndex() }

func (w *workspace) subscript(c *Call) {
	c.Out.Reset()
	for row, i := range c.Args[1].Ints[:c.Rows] {
		if i += shift(c); c.Args[0].IsNull(row) || i < 1 || i > int64(w.elements(c.Args[0], row).Len()) {
			c.Out.AppendNull()
		} else {
			c.Out.AppendFrom(w.elems, int(i-1))
		}
	}
}

func (w *workspace) slice(c *Call) {
	buildRows(c, func(dst []byte, row int) ([]byte, error) {
		elems := w.elements(c.Args[0], row)
		for i := max(c.Args[1].Ints[row]+shift(c), 1); i <= min(c.Args[2].Ints[row]+shift(c), int64(elems.Len())); i++ {
			dst = elems.AppendValue(dst, int(i-1))
		}
		return dst, nil
	})
}

func (w *workspace) cardinality(c *Call) {
	tryRows(c, func(row int) (int64, error) { return int64(w.elements(c.Args[0], row).Len()), nil })
}

func (w *workspace) dimensions(c *Call) {
	first := c.Args[0].Type.FirstIndex()
	buildRows(c, func(dst []byte, row int) ([]byte, error) {
		n := int64(w.elements(c.Args[0], row).Len())
		if n == 0 {
			return nil, errNull
		}
		return fmt.Appendf(dst, "[%d:%d]", first, first+n-1), nil
	})
}

// dimension describes the dimension given last, which an empty array lacks.
func dimension(describe func(first, length int64) int64) func(*workspace, *Call) {
	return func(w *workspace, c *Call) {
		tryRows(c, func(row int) (int64, error) {
			n := w.elements(c.Args[0], row).Len()
			if n == 0 || len(c.Args) > 1 && c.Args[1].Ints[row] != 1 {
				return 0, errNull
			}
			return describe(c.Args[0].Type.FirstIndex(), int64(n)), nil
		})
	}
}

// matchElements looks for the elements of one argument in the other: for any
// one of them, or else for all. A NULL matches nothing.
func matchElements(within, sought int, anyOne bool) func(*workspace, *Call) {
	return func(w *workspace, c *Call) {
		tryRows(c, func(row int) (int64, error) {
			keys, elems := w.sortedKeys(c.Args[within], row), w.other.elements(c.Args[sought], row)
			for i := range elems.Len() {
				w.key = elems.AppendKey(w.key[:0], i)
				if _, found := slices.BinarySearchFunc(keys, w.key, bytes.Compare); found == anyOne {
					return truth(found), nil
				}
			}
			return truth(!anyOne), nil
		})
	}
}

// search readies matches for a row, and returns the length of its array.
func (w *workspace) search(c *Call, row int) (int, error) {
	if c.Args[0].IsNull(row) {
		return 0, errNull
	}
	w.wanted = c.Args[1].AppendKey(w.wanted[:0], row)
	return w.elements(c.Args[0], row).Len(), nil
}

// matches reports whether element i is not distinct from the second argument.
func (w *workspace) matches(i int) bool {
	w.key = w.elems.AppendKey(w.key[:0], i)
	return bytes.Equal(w.key, w.wanted)
}

func (w *workspace) position(c *Call) {
	tryRowsWithNulls(c, func(row int) (int64, error) {
		n, _ := w.search(c, row)
		start := 1
		if len(c.Args) > 2 && n > 0 && (!c.Args[1].IsNull(row) || w.elems.Nulls.Any()) {
			if c.Args[2].IsNull(row) {
				return 0, errorf(sql.NullValueNotAllowed, "initial position must not be null")
			}
			start = max(int(c.Args[2].Ints[row]+shift(c)), 1)
		}
		for i := start; i <= n; i++ {
			if w.matches(i - 1) {
				return int64(i) - shift(c), nil
			}
		}
		return 0, errNull
	})
}

func (w *workspace) positions(c *Call) {
	position := vec.Vector{Type: tInt4, Ints: []int64{0}}
	buildRowsWithNulls(c, func(dst []byte, row int) ([]byte, error) {
		n, err := w.search(c, row)
		for i := range n {
			if w.matches(i) {
				position.Ints[0] = int64(i+1) - shift(c)
				dst = position.AppendValue(dst, 0)
			}
		}
		return dst, err
	})
}

// replace removes the matches if there is no third argument.
func (w *workspace) replace(c *Call) {
	buildRowsWithNulls(c, func(dst []byte, row int) ([]byte, error) {
		n, err := w.search(c, row)
		for i := 0; i < n && !pastValueLimit(c, dst); i++ {
			if !w.matches(i) {
				dst = w.elems.AppendValue(dst, i)
			} else if len(c.Args) > 2 {
				dst = c.Args[2].AppendValue(dst, row)
			}
		}
		return dst, err
	})
}

// pastValueLimit tells a loop that multiplies its input to stop, as the value
// it has built will be refused.
func pastValueLimit(c *Call, dst []byte) bool { return len(dst)-len(c.Out.Data) > vec.MaxValueBytes }

func (w *workspace) toString(c *Call) {
	buildRowsWithNulls(c, func(dst []byte, row int) ([]byte, error) {
		if c.Args[0].IsNull(row) || c.Args[1].IsNull(row) {
			return nil, errNull
		}
		elems, separator := w.elements(c.Args[0], row), []byte(nil)
		for i := 0; i < elems.Len() && !pastValueLimit(c, dst); i++ {
			switch {
			case !elems.IsNull(i):
				dst = form.AppendText(append(dst, separator...), elems, i, c.Env.Zone)
			case len(c.Args) > 2 && !c.Args[2].IsNull(row):
				dst = append(append(dst, separator...), c.Args[2].Bytes(row)...)
			default:
				continue
			}
			separator = c.Args[1].Bytes(row)
		}
		return dst, nil
	})
}
