package explain

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"freshet/planner/plan"
	"freshet/sql/expr"
)

func join(j *plan.Join, left, right []string) string {
	var terms []string
	for i, column := range j.LeftKey {
		op := " = "
		if slices.Contains(j.NullSafe, i) {
			op = " IS NOT DISTINCT FROM "
		}
		terms = append(terms, left[column]+op+right[j.RightKey[i]])
	}
	title := "Join " + string(j.Kind)
	if len(terms) > 0 {
		title += " on " + strings.Join(terms, ", ")
	}
	if b := j.Band; b != nil {
		word := "band"
		if j.Nearest {
			word = "nearest"
		}
		title += fmt.Sprintf(" %s %s %s %s", word, left[b.Left], b.Op, right[b.Right])
	}
	if j.Condition != nil {
		title += " where " + expr.Format(j.Condition, slices.Concat(left, right))
	}
	return title
}

func topN(t *plan.TopN, in []string) string {
	title := "TopN " + string(t.Ranking) + ordering(t.Partition, t.By, in)
	if t.Offset > 0 {
		title += fmt.Sprint(" offset ", t.Offset)
	}
	if t.Limit != math.MaxInt64 {
		title += fmt.Sprint(" limit ", t.Limit)
	}
	if t.WithTies {
		title += " with ties"
	}
	if t.Numbered {
		title += ", numbered"
	}
	return title
}

func over(o *plan.Over, in []string) string {
	calls := make([]string, len(o.Calls))
	for i, c := range o.Calls {
		if calls[i] = call(c.AggregateCall, in); c.Func != "count" {
			calls[i] = strings.Replace(calls[i], "(*)", "()", 1)
		}
		if c.Step != nil {
			calls[i] += " step " + expr.Format(c.Step, nil)
		}
		calls[i] += frame(c.Frame)
	}
	return "Over " + strings.Join(calls, ", ") + ordering(o.Partition, o.By, in)
}

func ordering(partition []int, by []plan.SortKey, in []string) (text string) {
	if len(partition) > 0 {
		text = " per " + pick(in, partition)
	}
	if len(by) > 0 {
		text += " by " + sortKeys(by, in)
	}
	return text
}

func frame(f plan.Frame) string {
	if f.Unit == "" {
		return ""
	}
	text := fmt.Sprintf(" %s from %s to %s", f.Unit, frameBound(f.Start, "first"), frameBound(f.End, "last"))
	if f.Exclude != "" {
		text += " without " + f.Exclude
	}
	return text
}

func frameBound(b plan.FrameBound, unbounded string) string {
	switch {
	case b.Unbounded:
		return unbounded
	case b.Offset == nil:
		return "current"
	case b.Following:
		return expr.Format(b.Offset, nil) + " following"
	}
	return expr.Format(b.Offset, nil) + " preceding"
}
