package types

import (
	"bytes"
	"encoding/binary"
)

// AppendJSONBKey appends bytes that sort as PostgreSQL sorts jsonb values.
// They are the same for equal values, and no key is a prefix of another.
func AppendJSONBKey(dst, value []byte) []byte {
	if string(value) == "[]" { // at the top, PostgreSQL sorts it before the scalars
		return append(dst, 0)
	}
	if JSONKindOf(value) < JSONArray {
		return appendScalarJSONBKey(dst, value)
	}
	dst, _ = appendContainerJSONBKey(dst, value, 0)
	return dst
}

func appendScalarJSONBKey(dst, value []byte) []byte {
	kind := JSONKindOf(value)
	dst = append(dst, byte(kind))
	switch kind {
	case JSONString:
		return append(append(dst, JSONBString(value)...), 0)
	case JSONNumber:
		return appendJSONBNumberKey(dst, value)
	}
	return append(dst, value[0])
}

// appendContainerJSONBKey takes the array or object at text[at], and returns its
// end too. It reads each byte once, however deep it lies.
func appendContainerJSONBKey(dst, text []byte, at int) (_ []byte, end int) {
	kind, lengthAt, parts := JSONKindOf(text[at:]), len(dst)+1, uint32(0)
	dst = append(dst, byte(kind), 0, 0, 0, 0)
	for at++; ; parts++ {
		switch at = skipJSONSeparators(text, at); text[at] {
		case ']', '}':
			if kind == JSONObject {
				parts /= 2
			}
			binary.BigEndian.PutUint32(dst[lengthAt:], parts)
			return dst, at + 1
		case '[', '{':
			dst, at = appendContainerJSONBKey(dst, text, at)
		default:
			var scalar []byte
			scalar, at = nextJSONValue(text, at)
			dst = appendScalarJSONBKey(dst, scalar)
		}
	}
}

// appendJSONBNumberKey writes the number of whole digits, then all digits but
// the fraction's trailing zeros, then a zero byte; all inverted if negative.
func appendJSONBNumberKey(dst, number []byte) []byte {
	number, negative := bytes.CutPrefix(number, []byte("-"))
	whole, fraction, _ := bytes.Cut(number, []byte("."))
	start := len(dst)
	dst = binary.BigEndian.AppendUint16(dst, 1<<15|uint16(len(whole)))
	dst = append(append(append(dst, whole...), bytes.TrimRight(fraction, "0")...), 0)
	for i := start; negative && i < len(dst); i++ {
		dst[i] = ^dst[i]
	}
	return dst
}

// JSONBContains reports whether a @> b. That can take the product of their sizes,
// so it tells spend about how many bytes it is going to read.
func JSONBContains(a, b []byte, spend func(bytes int)) bool {
	if JSONKindOf(a) == JSONArray && JSONKindOf(b) < JSONArray { // only at the top
		return hasJSONBElement(a, b, spend)
	}
	return containsNestedJSONB(a, b, spend)
}

func containsNestedJSONB(a, b []byte, spend func(int)) bool {
	kind := JSONKindOf(a)
	switch {
	case kind != JSONKindOf(b):
		return false
	case kind == JSONNumber:
		return bytes.Equal(trimJSONBNumber(a), trimJSONBNumber(b))
	case kind < JSONArray:
		return bytes.Equal(a, b)
	}
	spend(len(a) + len(b))
	for element := range JSONElements(b) {
		if !hasJSONBElement(a, element, spend) {
			return false
		}
	}
	at := 1 // both objects have their keys in one order, so a is read once
	for key, want := range JSONMembers(b) {
		var have, value []byte
		for !bytes.Equal(have, key) {
			if have, at = nextJSONValue(a, at); have == nil {
				return false
			}
			value, at = nextJSONValue(a, at)
		}
		if !containsNestedJSONB(value, want, spend) {
			return false
		}
	}
	return true
}

func hasJSONBElement(array, want []byte, spend func(int)) bool {
	spend(len(array))
	for element := range JSONElements(array) {
		if containsNestedJSONB(element, want, spend) {
			return true
		}
	}
	return false
}

func trimJSONBNumber(number []byte) []byte {
	if bytes.IndexByte(number, '.') < 0 {
		return number
	}
	return bytes.TrimSuffix(bytes.TrimRight(number, "0"), []byte("."))
}
