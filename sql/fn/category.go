package fn

import (
	"slices"

	"freshet/sql"
	"freshet/sql/types"
)

// Category is a group of types that resolution prefers to stay within. The
// values are those of pg_type.typcategory.
type Category byte

// The categories.
const (
	Arrays    Category = 'A'
	Booleans  Category = 'B'
	Datetimes Category = 'D'
	Numbers   Category = 'N'
	Pseudo    Category = 'P'
	Strings   Category = 'S'
	Timespans Category = 'T'
	Others    Category = 'U'
	Unknowns  Category = 'X'
	Internals Category = 'Z'
)

// CategoryOf returns the category of t.
func CategoryOf(t types.Type) Category {
	switch {
	case t.ID == Any.ID || t == Anything || t.ID == types.Void:
		return Pseudo
	case t.Array:
		return Arrays
	case t.ID == types.OID || t.ID.IsReg():
		return Numbers
	}
	switch t.ID {
	case types.Unknown:
		return Unknowns
	case types.Bool:
		return Booleans
	case types.Int2, types.Int4, types.Int8, types.Float4, types.Float8, types.Numeric:
		return Numbers
	case types.Text, types.Varchar, types.Char, types.Name:
		return Strings
	case types.Letter, types.NodeTree:
		return Internals
	case types.Date, types.Time, types.Timestamp, types.TimestampTZ:
		return Datetimes
	case types.Interval:
		return Timespans
	}
	return Others
}

// preferred reports whether t is the type that its category resolves towards.
func preferred(t types.Type) bool {
	return slices.Contains(sig{tBool, tFloat8, tOID, tText, tTimestampTZ, tInterval}, t)
}

func isUnknown(t types.Type) bool { return t.Is(types.Unknown) }

// CommonType returns the type to which the branches of a construct such as
// "CASE" or "UNION" are cast. It fails with 42804 or 42846.
func CommonType(construct string, branches []types.Type) (types.Type, error) {
	common := types.Of(types.Unknown)
	for _, t := range branches {
		switch t = t.Unsized(); {
		case isUnknown(t):
		case isUnknown(common):
			common = t
		case CategoryOf(t) != CategoryOf(common):
			return common, errorf(sql.DatatypeMismatch, "%s types %s and %s cannot be matched", construct, common, t)
		case !preferred(common) && CanCast(common, t, Implicit) && !CanCast(t, common, Implicit):
			common = t
		}
	}
	if isUnknown(common) {
		return tText, nil
	}
	sameModifier := true
	for _, t := range branches {
		if !CanCast(t, common, Implicit) {
			return common, errorf(sql.CannotCoerce, "%s could not convert type %s to %s", construct, t.Unsized(), common)
		}
		sameModifier = sameModifier && t == branches[0]
	}
	if sameModifier {
		return branches[0], nil
	}
	return common, nil
}
