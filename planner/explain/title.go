package explain

import (
	"fmt"
	"strings"

	"freshet/planner/plan"
	"freshet/sql/expr"
)

// title names an operator and what it does.
func (pr *printer) title(n *plan.Node) string {
	switch {
	case n.Scan != nil:
		return pr.scan(n)
	case n.Values != nil && len(n.Values.Rows) == 1:
		return "Values (" + list(n.Values.Rows[0], nil) + ")"
	case n.Values != nil:
		return fmt.Sprintf("Values, %d rows", len(n.Values.Rows))
	case n.Union != nil:
		return "Union"
	}
	in := names(pr.input(n))
	switch {
	case n.Filter != nil:
		return "Filter " + expr.Format(n.Filter.Condition, in)
	case n.Project != nil:
		return project(n, in)
	case n.Exchange != nil && len(n.Exchange.Key) == 0:
		return "Exchange to one worker"
	case n.Exchange != nil:
		return "Exchange by " + pick(in, n.Exchange.Key)
	case n.Windows != nil:
		return "Windows " + window(&n.Windows.Window, in)
	case n.Combine != nil:
		return combine(n.Combine, in)
	case n.Aggregate != nil:
		return aggregate(n.Aggregate, names(pr.input(pr.input(pr.input(n)))))
	case n.Sort != nil:
		return sort(n.Sort, in)
	case n.Series != nil:
		return "Series " + n.Series.Func + "(" + list(n.Series.Args, in) + ")"
	}
	panic("explain: node without an operator")
}

func (pr *printer) scan(n *plan.Node) string {
	s, r := n.Scan, pr.catalog.Relation(n.Scan.Relation)
	var columns []string
	what := string(r.Kind)
	if s.Changes != nil {
		columns, what = []string{"epoch", "diff"}, "changes of "+what
	}
	for _, c := range r.Columns {
		columns = append(columns, c.Name)
	}
	title := fmt.Sprintf("Scan %s %s (%s)", what, r.DisplayName(), pick(columns, s.Columns))
	switch {
	case s.Filter != nil:
		title += " where " + expr.Format(s.Filter, columns)
	case len(s.KeyPrefix) > 0:
		title += fmt.Sprintf(" at key (%s) = (%s)", pick(columns, r.Key[:len(s.KeyPrefix)]), list(s.KeyPrefix, nil))
	case s.Changes != nil && s.Changes.After != nil:
		title += " after epoch " + expr.Format(s.Changes.After, nil)
	}
	return title
}

func project(n *plan.Node, in []string) string {
	items := make([]string, len(n.Columns))
	for i, c := range n.Columns {
		if items[i] = expr.Format(n.Project.Exprs[i], in); items[i] != c.Name && c.Name != "?column?" {
			items[i] += " AS " + c.Name
		}
	}
	return strings.TrimSpace("Project " + strings.Join(items, ", "))
}

func combine(c *plan.Combine, in []string) string {
	title := "Combine" + groups(c, in)
	if c.Window != nil {
		title += " in panes of " + length(c.Window.PaneMicros())
	}
	return title
}

func aggregate(a *plan.Aggregate, in []string) string {
	calls := make([]string, len(a.Calls))
	for i, c := range a.Calls {
		calls[i] = call(c, in)
	}
	title := strings.TrimSpace("Aggregate "+strings.Join(calls, ", ")) + groups(&a.Combine, in)
	switch {
	case a.OnClose:
		title += " per " + window(a.Window, in) + ", emitted on window close"
	case a.Window != nil:
		title += " per " + window(a.Window, in) + ", provisional"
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
	text := c.Func + "(" + args + ")"
	if c.Filter != nil {
		text += " FILTER (WHERE " + in[*c.Filter] + ")"
	}
	return text
}

func window(w *plan.Window, in []string) string {
	time, offset := in[w.TimeColumn], ""
	if w.OffsetMicros != 0 {
		offset = ", offset " + length(w.OffsetMicros)
	}
	switch {
	case w.SlideMicros != w.SizeMicros:
		return fmt.Sprintf("HOP(%s, slide %s, size %s%s)", time, length(w.SlideMicros), length(w.SizeMicros), offset)
	case w.SizeMicros == 1:
		return "instant of " + time
	}
	return fmt.Sprintf("TUMBLE(%s, size %s%s)", time, length(w.SizeMicros), offset)
}

// length prints a positive time in the largest unit that divides it.
func length(micros int64) string {
	unit := "us"
	for _, larger := range []struct {
		name   string
		factor int64
	}{{"ms", 1000}, {"s", 1000}, {"min", 60}, {"h", 60}, {"d", 24}} {
		if micros%larger.factor != 0 {
			break
		}
		micros, unit = micros/larger.factor, larger.name
	}
	return fmt.Sprintf("%d%s", micros, unit)
}

func sort(s *plan.Sort, in []string) string {
	keys := make([]string, len(s.By))
	for i, key := range s.By {
		if keys[i] = in[key.Column]; key.Desc {
			keys[i] += " DESC"
		}
		if key.NullsFirst && !key.Desc {
			keys[i] += " NULLS FIRST"
		} else if !key.NullsFirst && key.Desc {
			keys[i] += " NULLS LAST"
		}
	}
	title := "Cut"
	if len(keys) > 0 {
		title = "Sort by " + strings.Join(keys, ", ")
	}
	if s.Offset != nil {
		title += " offset " + expr.Format(s.Offset, nil)
	}
	if s.Limit != nil {
		title += " limit " + expr.Format(s.Limit, nil)
	}
	if s.WithTies {
		title += " with ties"
	}
	return title
}

func list(exprs []*expr.Expr, names []string) string {
	items := make([]string, len(exprs))
	for i, e := range exprs {
		items[i] = expr.Format(e, names)
	}
	return strings.Join(items, ", ")
}
