package fn

import (
	"freshet/sql"
	"freshet/sql/types"
	"freshet/sql/vec"
)

func init() {
	register(
		defJSON("||", sig{tJSONB, tJSONB, tJSONB}, strictly(concatJSONB)),
		defJSON("-", sig{tJSONB, tText, tJSONB}, strictly(deleteJSONBKeys)),
		defJSON("-", sig{tJSONB, tTextArray, tJSONB}, strictly(deleteJSONBKeys)),
		defJSON("-", sig{tJSONB, tInt4, tJSONB}, strictly(deleteJSONBIndex)),
		defJSON("#-", sig{tJSONB, tTextArray, tJSONB}, strictly(editJSONBPath)).doc("Deletes the part of a jsonb value at a path."),
		defJSON("jsonb_set", sig{tJSONB, tTextArray, tJSONB, tJSONB}, strictly(editJSONBPath)).
			doc("Replaces the part of a jsonb value at a path, or adds it unless the last argument is false."),
		defJSON("jsonb_set", sig{tJSONB, tTextArray, tJSONB, tBool, tJSONB}, strictly(editJSONBPath)),
		def("jsonb_strip_nulls", sig{tJSONB, tJSONB}, func(c *Call) {
			build1(func(dst, value []byte) ([]byte, error) { return stripJSONNulls(c, dst, value), nil })(c)
		}).total().doc("Deletes the object members that are null, at every depth."),
		def("jsonb_pretty", sig{tJSONB, tText}, func(c *Call) {
			build1(func(dst, value []byte) ([]byte, error) { return indentJSON(c, dst, value, 0), nil })(c)
		}).doc("Prints a jsonb value with one item to a line, indented."),
	)
}

// strictly spares write the rows with a NULL argument.
func strictly(write jsonWriter) jsonWriter {
	return func(w *workspace, c *Call, dst []byte, row int) ([]byte, error) {
		for _, arg := range c.Args {
			if arg.IsNull(row) {
				return dst, errNull
			}
		}
		return write(w, c, dst, row)
	}
}

// concatJSONB merges two objects, and joins anything else as arrays.
func concatJSONB(_ *workspace, c *Call, dst []byte, row int) ([]byte, error) {
	values := [...][]byte{c.Args[0].Bytes(row), c.Args[1].Bytes(row)}
	brackets := "[]"
	if values[0][0] == '{' && values[1][0] == '{' {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for _, value := range values {
		if value[0] == brackets[0] {
			value = value[1 : len(value)-1]
		}
		if len(value) > 0 {
			dst = append(nextJSONItem(dst), value...)
		}
	}
	return append(dst, brackets[1]), nil
}

// filterJSON copies a container with only the items that keep accepts. It is
// given each item's index, and its key or, in an array, the element.
func filterJSON(dst, container []byte, keep func(index int64, item []byte) bool) ([]byte, error) {
	if types.JSONKindOf(container) < types.JSONArray {
		return dst, errorf(sql.InvalidParameterValue, "cannot delete from scalar")
	}
	dst = append(dst, container[0])
	index := int64(0)
	for element := range types.JSONElements(container) {
		if keep(index, element) {
			dst = append(nextJSONItem(dst), element...)
		}
		index++
	}
	for key, value := range types.JSONMembers(container) {
		if keep(index, key) {
			dst = appendJSONMember(dst, key, value)
		}
		index++
	}
	return append(dst, container[len(container)-1]), nil
}

func deleteJSONBKeys(w *workspace, c *Call, dst []byte, row int) ([]byte, error) {
	keys, from, to := c.Args[1], row, row+1
	if keys.Type.Array {
		keys = w.elements(keys, row)
		from, to = 0, keys.Len()
	}
	return filterJSON(dst, c.Args[0].Bytes(row), func(_ int64, item []byte) bool {
		c.spend(to - from)
		for i := from; i < to; i++ {
			if !keys.IsNull(i) && isJSONString(item, keys.Bytes(i)) {
				return false
			}
		}
		return true
	})
}

func deleteJSONBIndex(_ *workspace, c *Call, dst []byte, row int) ([]byte, error) {
	array, index := c.Args[0].Bytes(row), c.Args[1].Ints[row]
	switch kind := types.JSONKindOf(array); {
	case kind == types.JSONObject:
		return dst, errorf(sql.InvalidParameterValue, "cannot delete from object using integer index")
	case kind == types.JSONArray && index < 0:
		index += int64(types.JSONLength(array))
	}
	return filterJSON(dst, array, func(i int64, _ []byte) bool { return i != index })
}

// jsonEdit replaces what lies at the end of a path.
type jsonEdit struct {
	path        *vec.Vector
	replacement []byte // nil deletes
	create      bool   // the path's last step may be missing
}

func editJSONBPath(w *workspace, c *Call, dst []byte, row int) ([]byte, error) {
	document, edit, verb := c.Args[0].Bytes(row), jsonEdit{path: w.elements(c.Args[1], row)}, "delete"
	if len(c.Args) > 2 {
		edit.replacement, edit.create, verb = c.Args[2].Bytes(row), len(c.Args) == 3 || c.Args[3].Ints[row] != 0, "set"
	}
	switch {
	case types.JSONKindOf(document) < types.JSONArray:
		return dst, errorf(sql.InvalidParameterValue, "cannot %s path in scalar", verb)
	case edit.path.Len() == 0 || len(document) == len("{}") && !edit.create:
		return append(dst, document...), nil
	}
	return edit.apply(dst, document, 0)
}

// apply appends value, edited by the steps of the path from level on.
func (e *jsonEdit) apply(dst, value []byte, level int) ([]byte, error) {
	switch {
	case level == e.path.Len():
		return append(dst, e.replacement...), nil
	case e.path.IsNull(level):
		return dst, errorf(sql.NullValueNotAllowed, "path element at position %d is null", level+1)
	case types.JSONKindOf(value) == types.JSONObject:
		return e.applyToObject(dst, value, level)
	case types.JSONKindOf(value) == types.JSONArray:
		return e.applyToArray(dst, value, level)
	}
	return append(dst, value...), nil
}

func (e *jsonEdit) applyToObject(dst, object []byte, level int) (_ []byte, err error) {
	step, last, found := e.path.Bytes(level), level == e.path.Len()-1, false
	dst = append(dst, '{')
	for key, value := range types.JSONMembers(object) {
		if !jsonStringIs(key, step) {
			dst = appendJSONMember(dst, key, value)
		} else if found = true; !last || e.replacement != nil {
			dst, err = e.apply(appendJSONMember(dst, key, nil), value, level+1)
		}
	}
	if last && e.create && !found {
		dst = append(append(types.AppendJSONString(nextJSONItem(dst), step), ':'), e.replacement...)
	}
	return append(dst, '}'), err
}

func (e *jsonEdit) applyToArray(dst, array []byte, level int) (_ []byte, err error) {
	step, last := e.path.Bytes(level), level == e.path.Len()-1
	ahead, ok := jsonIndex(step) // how many elements come before the one to edit
	if !ok {
		return dst, errorf(sql.InvalidTextRepresentation, `path element at position %d is not an integer: "%s"`, level+1, step)
	}
	if ahead < 0 {
		ahead += int64(types.JSONLength(array))
	}
	dst = append(dst, '[')
	if last && e.create && ahead < 0 {
		dst = append(dst, e.replacement...)
	}
	for element := range types.JSONElements(array) {
		if ahead != 0 {
			dst = append(nextJSONItem(dst), element...)
		} else if !last || e.replacement != nil {
			dst, err = e.apply(nextJSONItem(dst), element, level+1)
		}
		ahead--
	}
	if last && e.create && ahead >= 0 {
		dst = append(nextJSONItem(dst), e.replacement...)
	}
	return append(dst, ']'), err
}

func stripJSONNulls(c *Call, dst, value []byte) []byte {
	c.spend(len(value))
	if types.JSONKindOf(value) < types.JSONArray {
		return append(dst, value...)
	}
	dst = append(dst, value[0])
	for element := range types.JSONElements(value) {
		dst = stripJSONNulls(c, nextJSONItem(dst), element)
	}
	for key, member := range types.JSONMembers(value) {
		if types.JSONKindOf(member) != types.JSONNull {
			dst = stripJSONNulls(c, appendJSONMember(dst, key, nil), member)
		}
	}
	return append(dst, value[len(value)-1])
}

func indentJSON(c *Call, dst, value []byte, depth int) []byte {
	if types.JSONKindOf(value) < types.JSONArray || pastValueLimit(c, dst) {
		return append(dst, value...)
	}
	c.spend(len(value)) // each level reads all that is nested in it
	separator := ""
	newLine := func(depth int) {
		dst = append(append(dst, separator...), '\n')
		for i := 0; i < depth && !pastValueLimit(c, dst); i++ {
			dst = append(dst, "    "...)
		}
		separator = ","
	}
	dst = append(dst, value[0])
	for element := range types.JSONElements(value) {
		newLine(depth + 1)
		dst = indentJSON(c, dst, element, depth+1)
	}
	for key, member := range types.JSONMembers(value) {
		newLine(depth + 1)
		dst = indentJSON(c, append(append(dst, key...), ": "...), member, depth+1)
	}
	separator = ""
	newLine(depth)
	return append(dst, value[len(value)-1])
}
