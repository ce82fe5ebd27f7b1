package fn

import (
	"freshet/sql/form"
	"freshet/sql/types"
)

// A record has no type of its own. The binder keeps its fields apart, and where
// it must be one value, that is its text. Queries cannot name these functions.
var (
	// RecordText prints its further arguments as a record, unless the first is NULL.
	RecordText = registerID(def("record", sig{Anything, tText}, func(c *Call) {
		buildRowsWithNulls(c, func(dst []byte, row int) ([]byte, error) {
			if c.Args[0].IsNull(row) {
				return nil, errNull
			}
			return form.AppendRecord(dst, c.Args[1:], row, c.Env.Zone), nil
		})
	}).variadic().seesNulls().zoned())

	// RecordField returns the text of a field of such a record, counted from 0.
	RecordField = registerID(def("record_field", sig{tText, tInt4, tText}, build2(appendRecordField)))

	// RecordJSON is RecordText for an object of alternating names and values.
	RecordJSON = registerID(defJSON("row_to_json", sig{Anything, tJSON}, writeRecordJSON).variadic().seesNulls().zoned())
)

func appendRecordField(dst, record []byte, field int64) ([]byte, error) {
	quoted, isNull := false, true
	for i := 1; i < len(record)-1 && field >= 0; i++ {
		c := record[i]
		if c == ',' && !quoted {
			field--
			continue
		}
		isNull = isNull && field > 0
		if c == '\\' || c == '"' && quoted && record[i+1] == '"' {
			i++
		} else if c == '"' {
			quoted = !quoted
			continue
		}
		if field == 0 {
			dst = append(dst, record[i])
		}
	}
	if isNull {
		return nil, errNull
	}
	return dst, nil
}

func writeRecordJSON(_ *workspace, c *Call, dst []byte, row int) ([]byte, error) {
	if c.Args[0].IsNull(row) {
		return nil, errNull
	}
	dst = append(dst, '{')
	for i := 1; i < len(c.Args); i += 2 {
		if i > 1 {
			dst = append(dst, ',')
		}
		dst = form.AppendJSON(append(types.AppendJSONString(dst, c.Args[i].Bytes(row)), ':'), c.Args[i+1], row, c.Env.Zone)
	}
	return append(dst, '}'), nil
}
