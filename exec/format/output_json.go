package format

import (
	"strconv"
	"time"

	"freshet/sql/catalog"
	"freshet/sql/form"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// jsonObject writes some columns of a row as an object on one line.
type jsonObject struct {
	columns []int
	labels  [][]byte // what precedes each value
	zone    *time.Location
}

func newJSONObject(r *catalog.Relation, columns []int, zone *time.Location) jsonObject {
	o := jsonObject{columns: columns, zone: zone}
	for i, column := range columns {
		var label []byte
		if i > 0 {
			label = []byte{','}
		}
		o.labels = append(o.labels, append(types.AppendJSONString(label, []byte(r.Columns[column].Name)), ':'))
	}
	return o
}

func (o *jsonObject) append(dst []byte, b *vec.Batch, row int) []byte {
	dst = append(dst, '{')
	for i, column := range o.columns {
		dst = append(dst, o.labels[i]...)
		start := len(dst)
		dst = form.AppendJSON(dst, b.Cols[column], row, o.zone)
		if b.Cols[column].Type.ID == types.JSON {
			joinLines(dst[start:])
		}
	}
	return append(dst, '}')
}

// joinLines turns the line breaks of JSON, which lie between tokens, into spaces.
func joinLines(json []byte) {
	for i, c := range json {
		if c == '\n' || c == '\r' {
			json[i] = ' '
		}
	}
}

// objectPerLine completes an Output of one JSON object to a line.
type objectPerLine struct{}

func (objectPerLine) Extension() string              { return ".jsonl" }
func (objectPerLine) AppendHeader(dst []byte) []byte { return dst }

// jsonOutput writes each change as {"epoch":7,"diff":-1,"row":{...}}, or if
// plain as the row alone.
type jsonOutput struct {
	objectPerLine
	rowByRow
	plain bool
	row   jsonObject
}

func (o *jsonOutput) AppendChanges(dst []byte, epoch uint64, changes *vec.Batch) ([]byte, error) {
	opening := `{"epoch":` + strconv.FormatUint(epoch, 10) + `,"diff":`
	insertion, retraction := opening+`1,"row":`, opening+`-1,"row":`
	for i, weight := range changes.Weights {
		start := len(dst)
		switch {
		case o.plain && weight < 0:
			return dst, errPlainRetraction
		case o.plain:
			dst = o.row.append(dst, changes, i)
		case weight < 0:
			dst = append(o.row.append(append(dst, retraction...), changes, i), '}')
		default:
			dst = append(o.row.append(append(dst, insertion...), changes, i), '}')
		}
		dst = repeatRecord(append(dst, '\n'), start, weight)
	}
	return dst, nil
}
