package planner

import (
	"freshet/planner/plan"
	"freshet/sql"
)

// checkLookups refuses a lookup for rows that can be retracted, since the
// retraction would find another answer than its row did.
func checkLookups(compiled *plan.Plan) error {
	for _, n := range compiled.Nodes {
		if n.LookupJoin != nil && !compiled.Nodes[n.Inputs[0]].AppendOnly {
			return sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "a join FOR SYSTEM_TIME AS OF PROCTIME() needs an append-only left side").
				WithHint("Declare the table APPEND ONLY, or use an ordinary join, which follows the changes of both sides.")
		}
	}
	return nil
}
