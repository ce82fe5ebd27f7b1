package explain

import (
	"fmt"
	"strings"

	"freshet/planner/plan"
	"freshet/sql/catalog"
	"freshet/sql/expr"
)

// title names an operator and what it does.
func (pr *printer) title(n *plan.Node) string {
	switch {
	case pr.feeds[n] != "":
		return pr.feeds[n]
	case n.Recursive != nil:
		return recursive(n.Recursive)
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
	case n.Distinct != nil:
		return distinct(n)
	case n.Sort != nil:
		return sort(n.Sort, in)
	case n.Join != nil:
		return join(n.Join, in, names(pr.plan.Nodes[n.Inputs[1]]))
	case n.IntervalJoin != nil, n.TemporalJoin != nil, n.LookupJoin != nil:
		return pr.timeJoin(n)
	case n.TemporalFilter != nil:
		return temporalFilter(n.TemporalFilter, in)
	case n.TopN != nil:
		return topN(n.TopN, in) + closing(n.TopN.Closing, n.TopN.InOrder, in)
	case n.Over != nil:
		return over(n.Over, in) + closing(n.Over.Closing, n.Over.InOrder, in)
	case n.Sessions != nil:
		return sessions(n.Sessions, in)
	case n.Hold != nil:
		return "Hold until the watermark passes " + in[n.Hold.TimeColumn]
	case n.Arrival != nil:
		return "Number by arrival"
	case n.First != nil:
		return "First to arrive" + per(n.First.Partition, in) + closing(n.First.Closing, false, in)
	case n.Expire != nil:
		return expire(n, in)
	case n.Series != nil:
		return series(n.Series, in)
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
	if s.Versions != nil {
		what = "versions of " + what
	} else if r.Kind == catalog.LookupTable {
		what = "answers of " + what
	}
	for _, c := range r.Columns {
		columns = append(columns, c.Name)
	}
	title := fmt.Sprintf("Scan %s %s (%s)", what, r.DisplayName(), pick(columns, s.Columns))
	switch {
	case s.Filter != nil:
		title += " where " + expr.Format(s.Filter, columns)
	case s.Seek != nil:
		title += pr.seek(r, s.Seek)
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

func window(w *plan.Window, in []string) string {
	time, offset := in[w.TimeColumn], ""
	if w.OffsetMicros != 0 {
		offset = ", offset " + length(w.OffsetMicros)
	}
	switch {
	case w.Session:
		return fmt.Sprintf("SESSION(%s, gap %s)", time, length(w.SizeMicros))
	case w.Calendar != nil && w.StepMicros != 0:
		return fmt.Sprintf("CUMULATE(%s, step %s, size %s%s)", time, step(w), calendar(w.Calendar), offset)
	case w.Calendar != nil:
		return fmt.Sprintf("TUMBLE(%s, size %s%s)", time, calendar(w.Calendar), offset)
	case w.StepMicros != 0:
		return fmt.Sprintf("CUMULATE(%s, step %s, size %s%s)", time, length(w.StepMicros), length(w.SizeMicros), offset)
	case w.SlideMicros != w.SizeMicros:
		return fmt.Sprintf("HOP(%s, slide %s, size %s%s)", time, length(w.SlideMicros), length(w.SizeMicros), offset)
	case w.SizeMicros == 1:
		return "instant of " + time
	}
	return fmt.Sprintf("TUMBLE(%s, size %s%s)", time, length(w.SizeMicros), offset)
}

// length prints a time other than zero in the largest unit that divides it.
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

func sortKeys(by []plan.SortKey, in []string) string {
	keys := make([]string, len(by))
	for i, key := range by {
		if keys[i] = in[key.Column]; key.Desc {
			keys[i] += " DESC"
		}
		if key.NullsFirst && !key.Desc {
			keys[i] += " NULLS FIRST"
		} else if !key.NullsFirst && key.Desc {
			keys[i] += " NULLS LAST"
		}
	}
	return strings.Join(keys, ", ")
}

func sort(s *plan.Sort, in []string) string {
	title := "Cut"
	if len(s.By) > 0 {
		title = "Sort by " + sortKeys(s.By, in)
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

func series(s *plan.Series, in []string) string {
	calls := make([]string, len(s.Calls))
	for i, c := range s.Calls {
		calls[i] = c.Func + "(" + list(c.Args, in) + ")"
	}
	title := "Series " + strings.Join(calls, ", ")
	if s.Ordinality {
		title += " with ordinality"
	}
	return title
}
