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
	if n, table := firstUnbounded(compiled); n != nil {
		what, fix := growthOf(n, r.TTL.Micros > 0)
		detail := fmt.Sprintf("Nothing frees table %q of its %s, which holds %s.", table, n.Operator(), what)
		if p.RefuseUnbounded {
			return sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "%s would keep unbounded state in its %s", subject, n.Operator()).
				WithDetail("%s", detail).WithHint("%s To allow it, SET unbounded_state = 'warn'.", fix)
		}
		p.warn(fmt.Sprintf("%s keeps unbounded state in its %s: no watermark or TTL frees it", subject, n.Operator()), detail, fix)
	} else if r.Kind == catalog.MaterializedView && r.TTL.Micros == 0 && onlyGrows(compiled) {
		p.warn(subject+" stores an unbounded number of rows: it has no TTL", "Its rows become final, and nothing removes them.",
			"Add "+ttlExample+". If the rows are only passed on, CREATE SINK ... AS stores none of them.")
	}
	for _, n := range compiled.Nodes {
		if a := n.Aggregate; a != nil && a.Window != nil && !a.OnClose && a.Window.PerRow() > maxProvisionalRatio {
			p.warn(fmt.Sprintf("%s revises %d provisional windows for each row", subject, a.Window.PerRow()), "",
				"With EMIT ON WINDOW CLOSE a row updates one pane, and each window appears once.")
		}
	}
	return nil
}

const ttlExample = "a TTL, as in TTL INTERVAL '1 day'"

func firstUnbounded(compiled *plan.Plan) (_ *plan.Node, table string) {
	for _, n := range compiled.Nodes {
		for _, s := range n.State {
			if s.Retention == plan.Unbounded && !s.Audit {
				return n, s.Name
			}
		}
	}
	return nil, ""
}

// growthOf says what piles up in an operator, and what would most likely stop it.
func growthOf(n *plan.Node, hasTTL bool) (what, fix string) {
	const window = "a window over a watermarked column"
	switch {
	case n.Aggregate != nil && len(n.Aggregate.Group) == 0:
		return "every value of its one group, which never expires", "Group by " + window + ", or use a sketch such as approx_percentile."
	case n.Aggregate != nil:
		what, fix = "every group", "Group by "+window
	case n.Distinct != nil:
		what, fix = "every distinct value", "Use approx_count_distinct, group by "+window
	case n.Join != nil:
		what, fix = "every row of that input", "Bound the inputs' watermarked times by an interval, as in b.ts BETWEEN a.ts AND a.ts + INTERVAL '1 hour'"
	case n.IntervalJoin != nil:
		what, fix = "every row of that input", "Bound the interval at both ends"
	case n.TemporalJoin != nil:
		what, fix = "every version", "Join AS OF a column that has a watermark"
	case n.LookupJoin != nil:
		what, fix = "every row of the right input", "Look rows up in a table with a primary key"
	default:
		what, fix = "every partition", "Partition by "+window
	}
	if hasTTL {
		return what, fix + "."
	}
	return what, fix + ", or add " + ttlExample + "."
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
