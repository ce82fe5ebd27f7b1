package explain

import "freshet/planner/plan"

func expire(e *plan.Expire, in []string) string {
	switch {
	case e.Passive:
		return "Replace the rows of revived keys"
	case e.Time == nil:
		return "Expire rows: retract"
	case e.Waits:
		return "Expire rows: forget once the watermark has passed " + in[*e.Time]
	}
	return "Expire rows: forget if the watermark has passed " + in[*e.Time] + ", or else retract"
}
