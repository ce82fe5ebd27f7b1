package audit

// Findings is the evidence that the operators of a view have gathered.
type Findings struct {
	// Revived counts the keys that came back after a TTL had dropped them, by how
	// much longer the TTL would have had to be.
	Revived Histogram `json:",omitzero"`
	// Sampled says that some key could have come back unnoticed.
	Sampled bool `json:",omitzero"`

	// Missed counts the rows that an interval join left unmatched although their
	// key was on the other side, by how far outside the bounds it was.
	Missed Histogram `json:",omitzero"`
}

// Merge adds other to f. Copies of either stay as they are.
func (f *Findings) Merge(other Findings) {
	f.Revived.Merge(other.Revived)
	f.Missed.Merge(other.Missed)
	f.Sampled = f.Sampled || other.Sampled
}
