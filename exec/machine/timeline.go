package machine

import (
	"slices"

	"freshet/sql/catalog"
)

// Gap is the epochs between two, which a restore has jumped over. If they ever
// happened, it was in a history that is not this one.
type Gap struct{ From, To uint64 }

// Lost returns the gap that holds an epoch, if there is one.
func (v *Version) Lost(epoch uint64) (Gap, bool) {
	for _, gap := range v.gaps {
		if gap.From < epoch && epoch < gap.To {
			return gap, true
		}
	}
	return Gap{}, false
}

// Leap starts a timeline with the epoch gap.To, which is in no journal. It pauses
// the sinks whose targets cannot tell whether they hold lost epochs.
func (m *Machine) Leap(gap Gap, clockMicros int64, r Recovery, blind func(sink *catalog.Relation) bool) error {
	m.gaps = append(slices.Clip(m.gaps), gap)
	for _, n := range m.byID {
		if n.Kind == catalog.Sink && n.Failure == "" && blind(n.Definition.Relation) {
			m.pause(n, "since a restore, because its target may hold changes that were lost or will be sent again")
		}
	}
	return m.Apply(&Record{Epoch: gap.To, ClockMicros: clockMicros, Recovery: &r})
}
