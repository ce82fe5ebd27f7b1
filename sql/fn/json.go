package fn

import (
	"bytes"
	"strconv"

	"freshet/sql"
	"freshet/sql/types"
	"freshet/sql/vec"
)

func init() {
	for _, t := range (sig{tJSON, tJSONB}) {
		registerJSONAccess(t)
		name := t.InternalName()
		register(
			def(name+"_typeof", sig{t, tText}, build1(func(dst, value []byte) ([]byte, error) {
				return append(dst, types.JSONKindOf(types.TrimJSON(value)).String()...), nil
			})).total().doc("Names the kind of a JSON value: object, array, string, number, boolean or null."),
			def(name+"_array_length", sig{t, tInt4}, try1(jsonArrayLength)).doc("Counts the elements of a JSON array."),
		)
	}
	register(
		def("@>", sig{tJSONB, tJSONB, tBool}, jsonbContains(0, 1)).total().doc("Tells whether an array or jsonb value contains another."),
		def("<@", sig{tJSONB, tJSONB, tBool}, jsonbContains(1, 0)).total().
			doc("Tells whether an array or jsonb value is contained in another."),
		def("?", sig{tJSONB, tText, tBool}, map2(func(value, key []byte) int64 { return truth(jsonbHas(value, key)) })).total().
			doc("Tells whether a string is a key or an element at the top of a jsonb value."),
		defWithSpace("?|", sig{tJSONB, tTextArray, tBool}, jsonbHasKeys(true)).total().doc("Is ? for any of some strings."),
		defWithSpace("?&", sig{tJSONB, tTextArray, tBool}, jsonbHasKeys(false)).total().doc("Is ? for all of some strings."),
	)
	registerJSONBSubscripts()
	registerJSONCasts()
}

// jsonbContains tests whether one argument contains another.
func jsonbContains(whole, part int) Kernel {
	return func(c *Call) {
		a, b, out, nulls := arg[[]byte](c, whole), arg[[]byte](c, part), slots[int64](c.Out), c.strictNulls()
		for i := range out {
			if !nulls.Has(i) {
				out[i] = truth(types.JSONBContains(a[i], b[i], c.spend))
			}
		}
	}
}

// jsonFinder returns the part of a document that a row's other arguments
// select, or nil.
type jsonFinder func(w *workspace, c *Call, row int, document []byte) []byte

func registerJSONAccess(t types.Type) {
	add := func(name, textName string, args sig, find jsonFinder, doc string) {
		part := defWithSpace(name, append(args[:2:2], t), selectJSON(find, false)).total().doc(doc)
		text := defWithSpace(textName, append(args[:2:2], tText), selectJSON(find, true)).doc("Is " + name + " with the result as text.")
		part.Variadic, text.Variadic, text.Total = !isSymbol(name), !isSymbol(name), t == tJSONB
		register(part, text)
	}
	const byKey = "Returns a JSON object's member by key, or an array's element by index, from 0 or back from -1."
	const byPath = "Returns the part of a JSON value at a path of keys and indexes."
	add("->", "->>", sig{t, tText}, func(_ *workspace, c *Call, row int, document []byte) []byte {
		return jsonMember(document, c.Args[1].Bytes(row), t == tJSON)
	}, byKey)
	add("->", "->>", sig{t, tInt4}, func(_ *workspace, c *Call, row int, document []byte) []byte {
		index := c.Args[1].Ints[row]
		if t == tJSONB && types.JSONKindOf(document) < types.JSONArray && (index == 0 || index == -1) {
			return document // to PostgreSQL, a jsonb scalar is an array of one
		}
		return jsonElement(document, index)
	}, byKey)
	add("#>", "#>>", sig{t, tTextArray}, func(w *workspace, c *Call, row int, document []byte) []byte {
		path := w.elements(c.Args[1], row)
		for i := range path.Len() {
			document = jsonStep(document, path, i, t == tJSON)
		}
		return document
	}, byPath)
	name := t.InternalName() + "_extract_path"
	add(name, name+"_text", sig{t, tText}, func(_ *workspace, c *Call, row int, document []byte) []byte {
		for _, step := range c.Args[1:] {
			document = jsonStep(document, step, row, t == tJSON)
		}
		return document
	}, byPath)
}

func registerJSONBSubscripts() {
	byKey := func(_ *workspace, c *Call, row int, document []byte) []byte {
		return jsonStep(document, c.Args[1], row, false)
	}
	byIndex := func(w *workspace, c *Call, row int, document []byte) []byte {
		index := c.Args[1].Ints[row]
		if types.JSONKindOf(document) == types.JSONArray {
			return jsonElement(document, index)
		}
		w.key = strconv.AppendInt(w.key[:0], index, 10)
		return jsonMember(document, w.key, false)
	}
	register(
		defWithSpace("subscript", sig{tJSONB, tText, tJSONB}, selectJSON(byKey, false)).total(),
		defWithSpace("subscript", sig{tJSONB, tInt4, tJSONB}, selectJSON(byIndex, false)).total(),
	)
}

func selectJSON(find jsonFinder, asText bool) func(*workspace, *Call) {
	return func(w *workspace, c *Call) {
		buildRows(c, func(dst []byte, row int) ([]byte, error) {
			switch part := find(w, c, row, types.TrimJSON(c.Args[0].Bytes(row))); {
			case part == nil || asText && types.JSONKindOf(part) == types.JSONNull:
				return nil, errNull
			case asText:
				return types.AppendJSONText(dst, part)
			default:
				return append(dst, part...), nil
			}
		})
	}
}

// jsonStringIs reports whether a JSON string spells s.
func jsonStringIs(quoted, s []byte) bool {
	if len(quoted)-2 < len(s) {
		return false
	}
	if bytes.IndexByte(quoted, '\\') < 0 {
		return bytes.Equal(quoted[1:len(quoted)-1], s)
	}
	text, err := types.AppendJSONText(make([]byte, 0, 64), quoted)
	return err == nil && bytes.Equal(text, s)
}

// jsonMember returns the value of a key, or nil. If keys may repeat, the last counts.
func jsonMember(object, name []byte, repeats bool) (found []byte) {
	for key, value := range types.JSONMembers(object) {
		if jsonStringIs(key, name) {
			if found = value; !repeats {
				break
			}
		}
	}
	return found
}

func jsonElement(array []byte, index int64) []byte {
	if index < 0 && types.JSONKindOf(array) == types.JSONArray {
		index += int64(types.JSONLength(array))
	}
	for element := range types.JSONElements(array) {
		if index == 0 {
			return element
		}
		index--
	}
	return nil
}

func jsonIndex(step []byte) (int64, bool) {
	index, err := strconv.ParseInt(string(bytes.TrimLeft(step, " \t\n\r")), 10, 32)
	return index, err == nil
}

// jsonStep follows text i of path from a value, which may be nil.
func jsonStep(value []byte, path *vec.Vector, i int, repeats bool) []byte {
	if value == nil || path.IsNull(i) {
		return nil
	}
	if types.JSONKindOf(value) != types.JSONArray {
		return jsonMember(value, path.Bytes(i), repeats)
	}
	if index, ok := jsonIndex(path.Bytes(i)); ok {
		return jsonElement(value, index)
	}
	return nil
}

func jsonArrayLength(value []byte) (int64, error) {
	switch value = types.TrimJSON(value); types.JSONKindOf(value) {
	case types.JSONArray:
		return int64(types.JSONLength(value)), nil
	case types.JSONObject:
		return 0, errorf(sql.InvalidParameterValue, "cannot get array length of a non-array")
	}
	return 0, errorf(sql.InvalidParameterValue, "cannot get array length of a scalar")
}

func jsonbHas(value, key []byte) bool {
	for element := range types.JSONElements(value) {
		if isJSONString(element, key) {
			return true
		}
	}
	return isJSONString(value, key) || jsonMember(value, key, false) != nil
}

func isJSONString(value, s []byte) bool {
	return types.JSONKindOf(value) == types.JSONString && jsonStringIs(value, s)
}

func jsonbHasKeys(anyOne bool) func(*workspace, *Call) {
	return func(w *workspace, c *Call) {
		tryRows(c, func(row int) (int64, error) {
			keys := w.elements(c.Args[1], row)
			for i := range keys.Len() {
				c.spend(len(c.Args[0].Bytes(row)))
				if !keys.IsNull(i) && jsonbHas(c.Args[0].Bytes(row), keys.Bytes(i)) == anyOne {
					return truth(anyOne), nil
				}
			}
			return truth(!anyOne), nil
		})
	}
}

func registerJSONCasts() {
	registerCast(Assignment, cast(tJSON, tJSONB, build1(types.AppendJSONB)), cast(tJSONB, tJSON, identity).total())
	registerJSONScalarCast(tBool, types.JSONBoolean, func(value []byte) (int64, error) { return truth(value[0] == 't'), nil })
	registerJSONScalarCast(tNumeric, types.JSONNumber, types.ParseDecimal)
	for _, t := range (sig{tFloat4, tFloat8}) {
		registerJSONScalarCast(t, types.JSONNumber, func(value []byte) (float64, error) { return types.ParseFloat(value, t.ID) })
	}
	for _, t := range (sig{tInt2, tInt4, tInt8}) {
		registerJSONScalarCast(t, types.JSONNumber, func(value []byte) (int64, error) {
			d, err := types.ParseDecimal(value)
			if err != nil {
				return 0, err
			}
			return d.Int(t.ID)
		})
	}
}

func registerJSONScalarCast[R fixed](to types.Type, from types.JSONKind, parse func([]byte) (R, error)) {
	registerCast(Explicit, cast(tJSONB, to, try1(func(value []byte) (result R, err error) {
		kind := types.JSONKindOf(value)
		if kind == from {
			return parse(value)
		}
		name := kind.String()
		if kind == types.JSONNumber {
			name = "numeric"
		}
		return result, errorf(sql.InvalidParameterValue, "cannot cast jsonb %s to type %s", name, to)
	})))
}
