package exec

import (
	"math"
	"slices"

	"freshet/exec/audit"
	"freshet/exec/flow"
	"freshet/exec/machine"
	"freshet/exec/stored"
	"freshet/planner/plan"
	"freshet/sql/types"
)

func init() {
	defineSystem(23, "advice", "relation text, cause text, setting text, observed int8, sampled bool, "+
		"present interval, keeps_99 interval, keeps_all interval", fillAdvice)
}

// advice is a setting, with the evidence of how far it fell short.
type advice struct {
	cause, setting string
	presentMicros  int64
	direction      int64 // in which the setting has to move
	shortfalls     audit.Histogram
	sampled        bool
}

func fillAdvice(r *reading, out *systemRows) error {
	for _, relation := range r.version.Relations {
		for _, a := range advise(relation, r.version.Own(relation)) {
			if a.shortfalls.Count == 0 {
				continue
			}
			out.text(relation.DisplayName()).text(a.cause).text(a.setting).number(a.shortfalls.Count).flag(a.sampled).interval(a.presentMicros)
			for _, percent := range []int64{99, 100} {
				out.interval(int64(types.EventTime(a.presentMicros).Shift(a.direction * a.shortfalls.Covering(percent))))
			}
		}
	}
	return nil
}

func advise(r *machine.Relation, own machine.Counts) []advice {
	revived := own.Revived.WithoutZeros()
	all := []advice{{"revived_keys", "TTL", r.TTL.Micros, 1, revived, own.Sampled || revived.Count < own.Revived.Count}}
	if r.Watermark != nil {
		all = append(all, advice{"late_rows", "watermark delay", r.Watermark.Delay.Microseconds(), 1, own.Lateness, false})
	}
	for _, missed := range own.Missed {
		join := auditedJoin(r, missed.Table)
		if join == nil {
			continue
		}
		if join.LowerMicros != nil {
			all = append(all, advice{"missed_matches", "lower bound", *join.LowerMicros, -1, missed.Below, missed.Sampled})
		}
		if join.UpperMicros != nil {
			all = append(all, advice{"missed_matches", "upper bound", *join.UpperMicros, 1, missed.Above, missed.Sampled})
		}
	}
	return all
}

// auditedJoin returns the interval join of a view that has a table.
func auditedJoin(r *machine.Relation, table uint32) *plan.IntervalJoin {
	id := stored.FirstOperatorID(r.Relation)
	tables := flow.Tables(r.Plan, id)
	id.Index = table
	for n, node := range r.Plan.Nodes {
		if slices.Contains(tables[n], id) {
			return node.IntervalJoin
		}
	}
	return nil
}

// interval adds a length in hours and less, since a day's length depends on the
// zone. It adds NULL for an endless one.
func (s *systemRows) interval(micros int64) *systemRows {
	if micros == math.MaxInt64 || micros == math.MinInt64 {
		return s.null()
	}
	v := s.next()
	v.Spans = append(v.Spans, types.Span{Micros: micros})
	return s
}
