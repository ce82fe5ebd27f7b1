package catalog

import "slices"

// TTL says how long a relation keeps what no change has touched. The zero value
// means for ever.
type TTL struct {
	Micros    int64
	EventTime bool `json:",omitzero"` // or else processing time

	// Forgets says that final rows leave the relation without a change. Its key
	// then holds only among the rows that are left.
	Forgets bool `json:",omitzero"`
	// Renews says that an append-only view keeps a row while duplicates touch it.
	Renews bool `json:",omitzero"`
}

// IsLog reports whether the changes of r are also its contents.
func (r *Relation) IsLog() bool { return r.AppendOnly && !r.TTL.Renews }

// PromisesKey reports whether r's key holds among all rows that it ever emits.
func (r *Relation) PromisesKey() bool { return r.Keyed && !r.TTL.Forgets }

// HasEventTime reports whether r declares a watermark or passes one on.
func (r *Relation) HasEventTime() bool {
	return r.Watermark != nil || slices.ContainsFunc(r.Columns, func(c Column) bool { return c.Watermarked })
}
