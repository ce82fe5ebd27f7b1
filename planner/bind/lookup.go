package bind

import (
	"slices"
	"strings"

	"freshet/planner/logical"
	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/expr"
)

// checkLookupUse refuses a lookup table anywhere but in the join that can ask it.
func (b *Binder) checkLookupUse(r *catalog.Relation, ref *ast.TableRef) error {
	if r.Kind != catalog.LookupTable || ref == b.lookingUp && b.mode != OneOff {
		return nil
	}
	return sql.Errorf(sql.FeatureNotSupported, ref.Name.Pos, "cannot read lookup table %q here", r.DisplayName()).
		WithDetail("It stores no rows, and can only be asked for those of a key.").
		WithHint("In a materialized view or sink, write stream [LEFT] JOIN %s FOR SYSTEM_TIME AS OF PROCTIME() ON ....", r.DisplayName())
}

// askOutside finds the values that a join gives to the key of a lookup table.
func askOutside(j *logical.SystemTimeJoin, scan *logical.Scan, pos sql.Pos) error {
	var names []string
	for _, ordinal := range scan.Relation.Key {
		j.Key, names = append(j.Key, scan.Output[ordinal].Ref()), append(names, scan.Output[ordinal].Name)
	}
	j.Asked = make([]*expr.Expr, len(j.Key))
	takeKeys(j, func(c logical.Comparison) bool {
		i := slices.IndexFunc(j.Key, func(column *expr.Expr) bool { return expr.Equal(column, logical.Unwidened(c.Right)) })
		if i < 0 || j.Asked[i] != nil {
			return false
		}
		j.Asked[i] = c.Left
		return true
	})
	if j.Keys = nil; slices.Contains(j.Asked, nil) {
		return refuseSystemTime(pos, "The condition does not equate the whole primary key of the lookup table with values of the left side.",
			"In ON, add an equality for each of ("+strings.Join(names, ", ")+"). Where the types differ, cast the left value.")
	}
	return nil
}
