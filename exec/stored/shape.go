package stored

import (
	"slices"

	"freshet/sql/catalog"
	"freshet/sql/vec"
)

// originalWidth returns the number of columns that r was created with.
func originalWidth(r *catalog.Relation) int {
	width := len(r.Columns)
	for width > 0 && r.Columns[width-1].Missing != nil {
		width--
	}
	return width
}

// DecodeRow appends a stored row of r to cols. If r is nil, the row is whole.
func DecodeRow(cols []*vec.Vector, row []byte, r *catalog.Relation) {
	for c, v := range cols {
		if len(row) == 0 {
			v.DecodeValue(r.Columns[c].Missing)
		} else {
			row = v.DecodeValue(row)
		}
	}
}

// Widen returns a chunk of r's rows that decodes to all of r's present columns.
func Widen(r *catalog.Relation, chunk vec.Chunk) (vec.Chunk, error) {
	const null = "\x00" // which a chunk yields by itself for a column that it lacks
	width := min(chunk.Columns(), len(r.Columns))
	if !slices.ContainsFunc(r.Columns[width:], func(c catalog.Column) bool { return string(c.Missing) != null }) {
		return chunk, nil
	}
	b := vec.NewBatch(r.Types())
	if err := chunk.Decode(b, nil); err != nil {
		return nil, err
	}
	for c := width; c < len(b.Cols); c++ {
		b.Cols[c].Reset()
		for range b.Len() {
			b.Cols[c].DecodeValue(r.Columns[c].Missing)
		}
	}
	return vec.AppendChunk(nil, b), nil
}
