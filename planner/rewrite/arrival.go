package rewrite

import (
	"freshet/planner/logical"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/catalog"
)

// checkArrival refuses ORDER BY proctime() unless it has become a deduplication
// of rows whose order of arrival is journaled.
func (r *rewriter) checkArrival(n logical.Node) {
	refuse := func(what, hint string) {
		r.fail(sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "ORDER BY proctime() is supported only %s", what).WithHint("%s", hint))
	}
	over, _ := n.(*logical.Over)
	top, _ := n.(*logical.TopN)
	switch {
	case (over == nil || !over.Arrival || len(over.Calls) == 0) && (top == nil || !top.Arrival):
	case !r.streaming:
		refuse("in a materialized view or a sink", "Order by a stored column.")
	case top == nil || top.Ranking != plan.RowNumber || top.Offset != 0 || top.Limit != 1:
		refuse("to keep the first row of each partition", "Filter on row_number() = 1, or order by a stored column.")
	case !arrivesInOrder(top.Input):
		refuse("over one append-only table or source", "Deduplicate before joins, unions, aggregates and materialized views, or order by event time.")
	}
}

// arrivesInOrder reports whether rows reach n in an order that no choice of
// workers changes.
func arrivesInOrder(n logical.Node) bool {
	switch n := n.(type) {
	case *logical.Scan:
		return n.Relation.AppendOnly && n.Relation.Kind != catalog.MaterializedView
	case *logical.Shared:
		return arrivesInOrder(n.Common.Root)
	case *logical.Filter, *logical.Project, *logical.Windows, *logical.Series:
		return arrivesInOrder(*n.Inputs()[0])
	}
	return false
}
