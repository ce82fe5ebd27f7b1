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
}

// PromisesKey reports whether r's key holds among all rows that it ever emits.
func (r *Relation) PromisesKey() bool { return r.Keyed && !r.TTL.Forgets }

// HasEventTime reports whether r declares a watermark or passes one on.
func (r *Relation) HasEventTime() bool {
	return r.Watermark != nil || slices.ContainsFunc(r.Columns, func(c Column) bool { return c.Watermarked })
}
