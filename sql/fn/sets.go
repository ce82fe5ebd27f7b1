package fn

import (
	"freshet/sql"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// Lists holds, for the set-returning functions that take a value apart, one
// function for each column of the result. It returns all of that column's values
// as an array, which a plan then unnests. Queries cannot name these functions.
var Lists = map[string][]*Function{}

func init() {
	for _, t := range (sig{tJSON, tJSONB}) {
		prefix := t.InternalName()
		list := func(name string, elem types.Type, kernel func(dst, value []byte) ([]byte, error)) *Function {
			return registerID(def(prefix+name, sig{t, types.ArrayOf(elem)}, build1(kernel)))
		}
		keys := list("_keys", tText, listMembers(func(dst, key, _ []byte) ([]byte, error) { return appendJSONAsText(dst, key) }))
		values := func(name string, elem types.Type, add elementWriter) *Function {
			return list(name, elem, listMembers(func(dst, _, value []byte) ([]byte, error) { return add(dst, value) }))
		}
		Lists[prefix+"_object_keys"] = []*Function{keys}
		Lists[prefix+"_each"] = []*Function{keys, values("_values", t, appendJSONElement)}
		Lists[prefix+"_each_text"] = []*Function{keys, values("_text_values", tText, appendJSONAsText)}
		Lists[prefix+"_array_elements"] = []*Function{list("_elements", t, listElements(appendJSONElement))}
		Lists[prefix+"_array_elements_text"] = []*Function{list("_text_elements", tText, listElements(appendJSONAsText))}
	}
	// Arrays do not nest, so each text[] travels as the bytea that stores it.
	matches := regexpFunction{regexpMatches, types.ArrayOf(tBytea), ""}
	Lists[regexpMatches] = []*Function{registerID(matches.overload("f", building((*search).allGroups)))}
}

const regexpMatches = "regexp_matches"

// elementWriter appends a JSON value to an array.
type elementWriter func(dst, value []byte) ([]byte, error)

func appendJSONElement(dst, value []byte) ([]byte, error) { return appendTextElement(dst, value), nil }

func appendJSONAsText(dst, value []byte) ([]byte, error) {
	if types.JSONKindOf(value) == types.JSONNull {
		return append(dst, 0), nil
	}
	text, err := types.AppendJSONText(make([]byte, 0, 64), value)
	return appendTextElement(dst, text), err
}

func listElements(add elementWriter) func(dst, array []byte) ([]byte, error) {
	return func(dst, array []byte) (_ []byte, err error) {
		if array = types.TrimJSON(array); types.JSONKindOf(array) != types.JSONArray {
			return nil, errorf(sql.InvalidParameterValue, "cannot extract elements from a JSON %s", types.JSONKindOf(array))
		}
		for element := range types.JSONElements(array) {
			if dst, err = add(dst, element); err != nil {
				return nil, err
			}
		}
		return dst, nil
	}
}

func listMembers(add func(dst, key, value []byte) ([]byte, error)) func(dst, object []byte) ([]byte, error) {
	return func(dst, object []byte) (_ []byte, err error) {
		if object = types.TrimJSON(object); types.JSONKindOf(object) != types.JSONObject {
			return nil, errorf(sql.InvalidParameterValue, "cannot extract members from a JSON %s", types.JSONKindOf(object))
		}
		for key, value := range types.JSONMembers(object) {
			if dst, err = add(dst, key, value); err != nil {
				return nil, err
			}
		}
		return dst, nil
	}
}

// allGroups lists the groups of the first match, or with flag g of each.
func (s *search) allGroups(dst []byte) ([]byte, error) {
	var groups []byte
	limit := len(dst) + vec.MaxValueBytes
	for m := range s.re.All(s.text, 0) {
		groups = s.appendGroups(groups[:0], m)
		if dst = appendTextElement(dst, groups); !s.global || len(dst) > limit {
			break
		}
	}
	return dst, nil
}
