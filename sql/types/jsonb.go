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
	return appendNestedJSONBKey(dst, value)
}

func appendNestedJSONBKey(dst, value []byte) []byte {
	kind := JSONKindOf(value)
	dst = append(dst, byte(kind))
	switch kind {
	case JSONString:
		return append(append(dst, JSONBString(value)...), 0)
	case JSONNumber:
		return appendJSONBNumberKey(dst, value)
	case JSONNull, JSONBoolean:
		return append(dst, value[0])
	}
	dst = binary.BigEndian.AppendUint32(dst, uint32(JSONLength(value)))
	for part, at := nextJSONValue(value, 1); part != nil; part, at = nextJSONValue(value, at) {
		dst = appendNestedJSONBKey(dst, part)
	}
	return dst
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

// JSONBContains reports whether a @> b.
func JSONBContains(a, b []byte) bool {
	if JSONKindOf(a) == JSONArray && JSONKindOf(b) < JSONArray { // only at the top
		return hasJSONBElement(a, b)
	}
	return containsNestedJSONB(a, b)
}

func containsNestedJSONB(a, b []byte) bool {
	kind := JSONKindOf(a)
	switch {
	case kind != JSONKindOf(b):
		return false
	case kind == JSONNumber:
		return bytes.Equal(trimJSONBNumber(a), trimJSONBNumber(b))
	case kind < JSONArray:
		return bytes.Equal(a, b)
	}
	for element := range JSONElements(b) {
		if !hasJSONBElement(a, element) {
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
		if !containsNestedJSONB(value, want) {
			return false
		}
	}
	return true
}

func hasJSONBElement(array, want []byte) bool {
	for element := range JSONElements(array) {
		if containsNestedJSONB(element, want) {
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
