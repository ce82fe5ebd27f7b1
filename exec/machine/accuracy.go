package machine

import (
	"freshet/exec/audit"
	"freshet/exec/flow"
	"freshet/sql/catalog"
)

// InputOf returns the relation that feed i of r reads. A table's is itself.
func (v *Version) InputOf(r *Relation, i int) *Relation {
	if r.Kind == catalog.Index {
		return v.Relation(r.Indexed())
	}
	if r.Plan == nil {
		return r
	}
	return v.Relation(flow.Scans(r.Plan)[i].Scan.Relation)
}

// Accuracy returns what was left out of a relation and of its ancestors. Each
// reader of a source finds the source's faults for itself, so a source counts
// once, by the reader that has found most.
func (v *Version) Accuracy(r *Relation) (total Counts) {
	inputs := map[catalog.ID]Counts{}
	for _, other := range v.Relations {
		related := r.Reads(other.ID)
		if related {
			total.Add(other.Counts)
		}
		for i, feed := range other.Feeds {
			if id := v.InputOf(other, i).ID; (related || id == r.ID) && feed.Counts.faults() > inputs[id].faults() {
				inputs[id] = feed.Counts
			}
		}
	}
	for _, counts := range inputs {
		total.Add(counts)
	}
	return total
}

// Counts says what was left out.
type Counts struct {
	LateRows         int64 `json:",omitzero"`
	BadRows          int64 `json:",omitzero"`
	ErrorRows        int64 `json:",omitzero"`
	LostRanges       int64 `json:",omitzero"`
	ReplayMismatches int64 `json:",omitzero"`
	PartialHistory   bool  `json:",omitzero"`
	LastCauseMicros  int64 `json:",omitzero"`
	audit.Findings
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.LateRows += other.LateRows
	c.BadRows += other.BadRows
	c.ErrorRows += other.ErrorRows
	c.LostRanges += other.LostRanges
	c.ReplayMismatches += other.ReplayMismatches
	c.PartialHistory = c.PartialHistory || other.PartialHistory
	c.LastCauseMicros = max(c.LastCauseMicros, other.LastCauseMicros)
	c.Merge(other.Findings)
}

// book adds what an epoch has found.
func (c *Counts) book(found Counts, clockMicros int64) {
	if !found.Exact() {
		found.LastCauseMicros = clockMicros
	}
	c.Add(found)
}

func (c Counts) faults() int64 {
	return c.LateRows + c.BadRows + c.ErrorRows + c.Revived.Count + c.LostRanges + c.ReplayMismatches
}

// Verdict returns the status in freshet.accuracy.
func (c Counts) Verdict() string {
	switch {
	case !c.Exact():
		return "inexact"
	case c.Sampled:
		return "unverified"
	}
	return "exact"
}

// Exact reports whether nothing is known to be left out.
func (c Counts) Exact() bool { return c.faults() == 0 && !c.PartialHistory }
