package explain

import (
	"slices"
	"strings"

	"freshet/planner/plan"
	"freshet/sql/expr"
)

func combine(c *plan.Combine, in []string) string {
	title := "Combine" + groups(c, in)
	if c.Window != nil && c.Window.Calendar != nil && c.Window.StepMicros != 0 {
		title += " in panes of " + step(c.Window)
	} else if c.Window != nil && c.Window.Calendar != nil {
		title += " in panes of " + calendar(c.Window.Calendar)
	} else if c.Window != nil {
		title += " in panes of " + length(c.Window.PaneMicros())
	}
	return title
}

func aggregate(a *plan.Aggregate, in []string) string {
	calls := make([]string, len(a.Calls))
	for i, c := range a.Calls {
		c.Distinct = c.Distinct || a.Split != nil && !slices.Contains(a.Split[0], i)
		calls[i] = call(c, in)
	}
	title := strings.TrimSpace("Aggregate "+strings.Join(calls, ", ")) + groups(&a.Combine, in)
	switch {
	case a.OnClose:
		title += " per " + window(a.Window, in) + ", emitted on window close"
	case a.Window != nil:
		title += " per " + window(a.Window, in) + ", provisional"
	case a.Closing != nil:
		title += closing(&plan.Closing{Column: a.Group[a.Closing.Column]}, false, in)
	}
	return title
}

func groups(c *plan.Combine, in []string) string {
	if len(c.Group) == 0 {
		return ""
	}
	return " by " + pick(in, c.Group)
}

func call(c plan.AggregateCall, in []string) string {
	args := pick(in, c.Args)
	if len(c.Args) == 0 {
		args = "*"
	} else if c.Distinct {
		args = "DISTINCT " + args
	}
	if c.Fraction != nil {
		args += ", " + expr.Format(c.Fraction, nil)
	}
	if len(c.OrderBy) > 0 {
		args += " ORDER BY " + sortKeys(c.OrderBy, in)
	}
	text := c.Func + "(" + args + ")"
	if c.Filter != nil {
		text += " FILTER (WHERE " + in[*c.Filter] + ")"
	}
	return text
}

func distinct(n *plan.Node) string {
	d, columns := n.Distinct, names(n)
	title := "Distinct " + columns[d.Keys-1]
	if d.Keys > 1 {
		title += " by " + strings.Join(columns[:d.Keys-1], ", ")
	}
	if d.WindowMicros > 0 {
		title += " per pane"
	} else if d.Overlapping != nil {
		title += " per span of windows"
	}
	if filters := columns[len(columns)-d.Filters:]; !slices.Equal(filters, []string{"true"}) {
		title += " for each of (" + strings.Join(filters, ", ") + ")"
	}
	return title
}
