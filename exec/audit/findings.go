package audit

import (
	"cmp"
	"slices"
)

// Findings is the evidence that the operators of a view have gathered.
type Findings struct {
	// Revived counts the keys that came back after a TTL had dropped them, by how
	// much longer the TTL would have had to be, or as zero if that is unknown.
	Revived Histogram `json:",omitzero"`
	// Echoes are those among them that a further operator has found again.
	Echoes int64 `json:",omitzero"`
	// ByOperator divides the count of one epoch. Merge leaves it out.
	ByOperator []int64 `json:"-"`
	// Sampled says that some key could have come back unnoticed.
	Sampled bool `json:",omitzero"`

	Missed []Misses `json:",omitzero"` // in the order of their tables
}

// Misses counts the rows that one interval join left unmatched although their key
// was on the other side, by how far the nearest such row was outside the bounds.
type Misses struct {
	Table        uint32    // the index of the join's audit table
	Below, Above Histogram `json:",omitzero"` // of the right time less the left time
	Sampled      bool      `json:",omitzero"` // there may have been more
}

// Revive notes a key that has come back to one of a view's expiring operators.
func (f *Findings) Revive(operator int, micros int64) {
	f.Revived.Observe(micros, 1)
	for len(f.ByOperator) <= operator {
		f.ByOperator = append(f.ByOperator, 0)
	}
	f.ByOperator[operator]++
}

// RevivedKeys returns the number of keys that have come back.
func (f *Findings) RevivedKeys() int64 { return f.Revived.Count - f.Echoes }

// AddMisses adds those of one join. Copies of f stay as they are.
func (f *Findings) AddMisses(m Misses) {
	if m.Below.Count+m.Above.Count == 0 && !m.Sampled {
		return
	}
	i, found := slices.BinarySearchFunc(f.Missed, m, func(a, b Misses) int { return cmp.Compare(a.Table, b.Table) })
	if f.Missed = slices.Clone(f.Missed); !found {
		f.Missed = slices.Insert(f.Missed, i, Misses{Table: m.Table})
	}
	sum := &f.Missed[i]
	sum.Below.Merge(m.Below)
	sum.Above.Merge(m.Above)
	sum.Sampled = sum.Sampled || m.Sampled
}

// MissedMatches returns the number of rows in Missed.
func (f *Findings) MissedMatches() (rows int64) {
	for _, m := range f.Missed {
		rows += m.Below.Count + m.Above.Count
	}
	return rows
}

// Merge adds other to f. Copies of either stay as they are.
func (f *Findings) Merge(other Findings) {
	f.Revived.Merge(other.Revived)
	f.Echoes, f.Sampled = f.Echoes+other.Echoes, f.Sampled || other.Sampled
	for _, m := range other.Missed {
		f.AddMisses(m)
	}
}
