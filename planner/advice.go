package planner

import (
	"fmt"
	"slices"

	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/catalog"
)

// maxProvisionalRatio is the size / slide above which revising every window of
// a row is worth a warning.
const maxProvisionalRatio = 100

// adviseOnState warns of what will make a view or sink grow or slow down. Under
// unbounded_state = 'error' it refuses unbounded operator state.
func (p *planner) adviseOnState(r *catalog.Relation, compiled *plan.Plan) error {
	subject := fmt.Sprintf("%s %q", r.Kind, r.DisplayName())
	if keeps(compiled, plan.Unbounded) {
		const detail = "Its input is append-only, so nothing ever frees the groups, distinct values or rows that it keeps."
		if p.RefuseUnbounded {
			return sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "%s would keep unbounded state", subject).WithDetail(detail).
				WithHint("Group by a window over a watermarked column, or SET unbounded_state = 'warn'.")
		}
		p.warn(subject+" keeps unbounded state: no watermark or TTL frees it", detail, "Group by a window over a watermarked column.")
	} else if r.Kind == catalog.MaterializedView && onlyGrows(compiled) {
		p.warn(subject+" stores an unbounded number of rows: it has no TTL", "Its rows become final, and nothing removes them.",
			"If the rows are only passed on, CREATE SINK ... AS stores none of them.")
	}
	for _, n := range compiled.Nodes {
		if a := n.Aggregate; a != nil && a.Window != nil && !a.OnClose && a.Window.PerRow() > maxProvisionalRatio {
			p.warn(fmt.Sprintf("%s revises %d provisional windows for each row", subject, a.Window.PerRow()), "",
				"With EMIT ON WINDOW CLOSE a row updates one pane, and each window appears once.")
		}
	}
	return nil
}

func keeps(compiled *plan.Plan, retention plan.Retention) bool {
	return slices.ContainsFunc(compiled.Nodes, func(n *plan.Node) bool {
		return slices.ContainsFunc(n.State, func(s plan.State) bool { return s.Retention == retention })
	})
}

// onlyGrows reports whether the rows of a result pile up as its inputs go on:
// they are never retracted, or no longer once a watermark has passed.
func onlyGrows(compiled *plan.Plan) bool {
	root := compiled.Root()
	reads := slices.ContainsFunc(compiled.Nodes, func(n *plan.Node) bool { return n.Scan != nil })
	single := root.Keyed && len(root.Key) == 0
	return reads && !single && (root.AppendOnly || len(root.Marks) > 0 || keeps(compiled, plan.ByWatermark) && !keeps(compiled, plan.ByInput))
}

func (p *planner) warn(message, detail, hint string) {
	p.notices = append(p.notices, sql.Notice{Warning: true, Code: sql.Warning, Message: message, Detail: detail, Hint: hint})
}
