package op

import (
	"math"

	"freshet/exec/audit"
	"freshet/planner/plan"
	"freshet/sql/types"
)

// skewAudit counts the missed matches of an intervalJoin. One without a table
// does nothing.
type skewAudit struct {
	*audit.Skew
	table uint32
}

func newSkewAudit(c *Config, spec *plan.IntervalJoin) skewAudit {
	id, err := c.table(plan.SkewTable)
	if err != nil {
		return skewAudit{}
	}
	join := audit.Join{LowerMicros: math.MinInt64, UpperMicros: math.MaxInt64}
	join.LeftOnly = spec.Kind == plan.SemiJoin || spec.Kind == plan.AntiJoin || spec.Kind == plan.MarkJoin
	if spec.LowerMicros != nil {
		join.LowerMicros = *spec.LowerMicros
	}
	if spec.UpperMicros != nil {
		join.UpperMicros = *spec.UpperMicros
	}
	return skewAudit{audit.OpenSkew(c.Store, id, c.Owner, join), id.Index}
}

// auditBatch shows the audit the batch at hand, which has been grouped.
func (j *intervalJoin) auditBatch() error {
	if j.skew.Skew == nil {
		return nil
	}
	if err := j.skew.Load(); err != nil {
		return err
	}
	groups, times := &j.sides[j.probing].groups, j.batch.Cols[j.stores[j.probing].time].Ints
	for i, key := range groups.keys {
		j.skew.Add(j.probing, key, groups.members[i], times, j.batch.Weights, j.Epoch.Clock)
	}
	return nil
}

func (j *intervalJoin) auditEpoch() error {
	if j.skew.Skew == nil {
		return nil
	}
	found, err := j.skew.End([2]types.EventTime{j.horizon(leftSide, j.Epoch.After), j.horizon(rightSide, j.Epoch.After)}, j.Epoch.Clock)
	found.Table = j.skew.table
	j.Findings.AddMisses(found)
	return err
}
