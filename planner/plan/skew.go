package plan

// SkewTable is the audit table in which an IntervalJoin looks for missed matches.
const SkewTable = "skew"

// CanMiss reports whether j has keys, and bounds that could be too narrow for
// them. Equal times, as in a join per window, are no such bounds.
func (j *IntervalJoin) CanMiss() bool {
	return len(j.LeftKey) > 0 && (j.LowerMicros == nil || j.UpperMicros == nil || *j.LowerMicros != *j.UpperMicros)
}
