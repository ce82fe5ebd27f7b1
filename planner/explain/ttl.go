package explain

import "freshet/planner/plan"

func expire(n *plan.Node, in []string) string {
	e := n.Expire
	switch {
	case n.AppendOnly:
		return "Expire rows: forget, unless a duplicate has touched them"
	case e.Passive:
		return "Replace the rows of revived keys"
	case e.Time == nil:
		return "Expire rows: retract"
	case e.Waits:
		return "Expire rows: forget once the watermark has passed " + in[*e.Time]
	}
	return "Expire rows: forget if the watermark has passed " + in[*e.Time] + ", or else retract"
}
