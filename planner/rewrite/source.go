package rewrite

import (
	"slices"

	"freshet/planner/logical"
	"freshet/sql/catalog"
	"freshet/sql/expr"
)

// filterSources moves a filter on a source into its scan, so that the rows it
// drops are never journaled. A view reads each source once, so all of its scans
// of that source must have the same filter.
func filterSources(root logical.Node) logical.Node {
	scans, filters := map[catalog.ID]int{}, map[catalog.ID][]*expr.Expr{}
	logical.Walk(root, func(n logical.Node) {
		if scan, ok := n.(*logical.Scan); ok {
			scans[scan.Relation.ID]++
		} else if scan, condition := filteredScan(n); scan != nil && scan.Relation.Kind == catalog.Source {
			filters[scan.Relation.ID] = append(filters[scan.Relation.ID], condition)
		}
	})
	return logical.Transform(root, func(n logical.Node) logical.Node {
		scan, condition := filteredScan(n)
		if scan == nil || scan.Filter != nil {
			return n
		}
		all := filters[scan.Relation.ID]
		if len(all) != scans[scan.Relation.ID] || slices.ContainsFunc(all, func(e *expr.Expr) bool { return !expr.Equal(e, condition) }) {
			return n
		}
		scan.Filter = condition
		return scan
	})
}

// filteredScan recognises a filter right above a scan, and restates its
// condition over the ordinals of the relation's columns.
func filteredScan(n logical.Node) (*logical.Scan, *expr.Expr) {
	f, ok := n.(*logical.Filter)
	if !ok {
		return nil, nil
	}
	scan, ok := f.Input.(*logical.Scan)
	if !ok {
		return nil, nil
	}
	ordinals := make(map[logical.ID]int, len(scan.Output))
	for i, c := range scan.Output {
		ordinals[c.ID] = scan.Ordinals[i]
	}
	return scan, expr.Remap(f.Condition, func(id int) int { return ordinals[logical.ID(id)] })
}
