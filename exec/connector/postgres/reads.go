package postgres

import "freshet/sql/types"

// ReadsAs reports whether the column can be declared with a type in Freshet.
func (c Column) ReadsAs(own types.Type) bool {
	if IsText(own) && (!own.Array || c.Array) {
		return true
	}
	from, known := c.Local()
	return known && (Exact(from, own) || from.ID == types.JSON && own == types.Type{ID: types.JSONB, Array: from.Array})
}
