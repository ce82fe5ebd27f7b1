package form

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"freshet/sql"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// appendBoundedText prints an array that starts at 0.
func appendBoundedText(dst []byte, elems *vec.Vector, bounds types.Bounds) []byte {
	if bounds == types.FromZero {
		if elems.Len() > 0 {
			dst = fmt.Appendf(dst, "[0:%d]=", elems.Len()-1)
		}
		return appendArrayText(dst, elems, nil)
	}
	for i := range elems.Len() {
		if i > 0 {
			dst = append(dst, ' ')
		}
		dst = AppendText(dst, elems, i, nil)
	}
	return dst
}

func parseVectorText(dst []byte, elemType types.Type, text []byte) ([]byte, error) {
	elem := vec.New(elemType)
	for word := range bytes.FieldsSeq(text) {
		elem.Reset()
		if err := ParseText(elem, word, nil); err != nil {
			return nil, err
		}
		dst = elem.AppendValue(dst, 0)
	}
	return dst, nil
}

// parseSystemText reads the types of the catalog that are held as bytes. A reg
// type keeps the text without an oid: whoever reads one casts it through text,
// which looks it up.
func parseSystemText(dst []byte, id types.ID, text []byte) ([]byte, error) {
	switch {
	case id.IsReg():
		return append(binary.BigEndian.AppendUint32(dst, 0), text...), nil
	case id == types.Name:
		return append(dst, types.FitName(text)...), nil
	case id == types.Void:
		return dst, nil
	case id == types.ACLItem && !bytes.Contains(text, []byte("=")):
		return nil, sql.Errorf(sql.InvalidTextRepresentation, sql.NoPos, `missing "=" sign`)
	}
	return append(dst, text...), nil
}
