package types

import (
	"bytes"
	"iter"
)

// What follows reads json and jsonb values in place. It trusts that they were
// checked, and that TrimJSON has been applied to a json value.

// JSONKind is the kind of a JSON value. The kinds sort as jsonb values do.
type JSONKind uint8

// The kinds of JSON values.
const (
	JSONNull JSONKind = iota + 1
	JSONString
	JSONNumber
	JSONBoolean
	JSONArray
	JSONObject
)

// String returns the name that jsonb_typeof gives k.
func (k JSONKind) String() string {
	return [...]string{"", "null", "string", "number", "boolean", "array", "object"}[k]
}

// JSONKindOf returns the kind of a value.
func JSONKindOf(value []byte) JSONKind {
	switch value[0] {
	case '{':
		return JSONObject
	case '[':
		return JSONArray
	case '"':
		return JSONString
	case 't', 'f':
		return JSONBoolean
	case 'n':
		return JSONNull
	}
	return JSONNumber
}

// TrimJSON returns a json value without the blanks around it.
func TrimJSON(value []byte) []byte { return bytes.TrimSpace(value) }

// JSONElements yields the elements of an array, and nothing for any other value.
func JSONElements(array []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if array[0] != '[' {
			return
		}
		for element, at := nextJSONValue(array, 1); element != nil && yield(element); {
			element, at = nextJSONValue(array, at)
		}
	}
}

// JSONMembers yields the keys and values of an object, and nothing for any
// other value. A key is a JSON string, with its quotes: see AppendJSONText.
func JSONMembers(object []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		if object[0] != '{' {
			return
		}
		for key, at := nextJSONValue(object, 1); key != nil; key, at = nextJSONValue(object, at) {
			var value []byte
			if value, at = nextJSONValue(object, at); !yield(key, value) {
				return
			}
		}
	}
}

// JSONLength returns the number of an array's elements or an object's members.
func JSONLength(container []byte) int {
	n := 0
	for value, at := nextJSONValue(container, 1); value != nil; n++ {
		value, at = nextJSONValue(container, at)
	}
	if container[0] == '{' {
		return n / 2
	}
	return n
}

// nextJSONValue returns the key or value of a container that follows position
// at, and where it ends. It returns nil at the end of the container.
func nextJSONValue(text []byte, at int) (value []byte, end int) {
	at = skipJSONSeparators(text, at)
	switch end = at; text[at] {
	case ']', '}':
		return nil, at
	case '"':
		end = jsonStringEnd(text, at)
	case '[', '{':
		end = jsonContainerEnd(text, at)
	default:
		for c := text[end]; c > ' ' && c != ',' && c != ']' && c != '}'; c = text[end] {
			end++
		}
	}
	return text[at:end:end], end
}

func skipJSONSeparators(text []byte, at int) int {
	for text[at] <= ' ' || text[at] == ',' || text[at] == ':' {
		at++
	}
	return at
}

func jsonStringEnd(text []byte, at int) int {
	for at++; text[at] != '"'; at++ {
		if text[at] == '\\' {
			at++
		}
	}
	return at + 1
}

func jsonContainerEnd(text []byte, at int) int {
	for depth := 0; ; at++ {
		switch text[at] {
		case '"':
			at = jsonStringEnd(text, at) - 1
		case '[', '{':
			depth++
		case ']', '}':
			if depth--; depth == 0 {
				return at + 1
			}
		}
	}
}

func skipJSONSpace(text []byte, at int) int {
	for at < len(text) && (text[at] == ' ' || text[at] == '\n' || text[at] == '\t' || text[at] == '\r') {
		at++
	}
	return at
}
