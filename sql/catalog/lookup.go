package catalog

import "freshet/sql/types"

// LookupTable is the kind of a relation whose rows are asked of a service, key by key.
const LookupTable Kind = "lookup table"

// External reports whether a relation of this kind stores nothing, so that each
// view gets its rows from the outside for itself.
func (k Kind) External() bool { return k == Source || k == LookupTable }

// KeyTypes returns the types of the key's columns.
func (r *Relation) KeyTypes() []types.Type {
	columns := make([]types.Type, len(r.Key))
	for i, c := range r.Key {
		columns[i] = r.Columns[c].Type
	}
	return columns
}
