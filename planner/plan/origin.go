package plan

import (
	"slices"

	"freshet/sql/catalog"
)

// Origin is the column of a relation that a result repeats, or else zero.
type Origin struct {
	Relation catalog.ID
	Number   uint16 // from 1
}

// SameColumns reports whether two results have the same names and types.
func SameColumns(a, b []Column) bool {
	return slices.EqualFunc(a, b, func(a, b Column) bool { return a.Name == b.Name && a.Type == b.Type })
}
