package machine

import (
	"slices"

	"freshet/exec/stored"
)

// Lingering is the epochs whose rows an append-only relation has forgotten, and
// that its changelog still keeps. It is never changed in place.
type Lingering struct {
	After    uint64
	Segments []Segment // by the clock, oldest first
	Bytes    int64
}

// ChangesAfter returns the epoch after which the changelog is whole.
func (s *Status) ChangesAfter() uint64 {
	if len(s.Lingering.Segments) > 0 {
		return s.Lingering.After
	}
	return s.Trimmed
}

// linger hands the segment after Trimmed from the contents to the changelog.
func (m *Machine) linger(n *node, s Segment) {
	if n.forgotten == nil {
		n.forgotten = m.store.Log(stored.ForgottenID(n.Definition.Relation))
	}
	stored.Forget(n.forgotten, s.Through)
	kept := slices.Clone(n.Lingering.Segments)
	if len(kept) == 0 || m.segmentIsFull(n, kept[len(kept)-1], s.WrittenMicros, s.Bytes) {
		kept = append(kept, Segment{FirstMicros: s.WrittenMicros})
	}
	last := &kept[len(kept)-1]
	last.Through, last.LastMicros, last.Bytes = s.Through, max(last.LastMicros, s.WrittenMicros), last.Bytes+s.Bytes
	n.Lingering = Lingering{n.ChangesAfter(), kept, n.Lingering.Bytes + s.Bytes}
}

// lingered reports whether the oldest lingering segment should go.
func (m *Machine) lingered(n *node, clockMicros int64) bool {
	return m.pastRetention(n, n.Lingering.Segments, n.Lingering.Bytes, clockMicros)
}

// rest returns l without its oldest segment.
func (l Lingering) rest() Lingering {
	if len(l.Segments) == 1 {
		return Lingering{}
	}
	return Lingering{l.Segments[0].Through, l.Segments[1:], l.Bytes - l.Segments[0].Bytes}
}
