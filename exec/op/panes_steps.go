package op

import (
	"math"
	"slices"

	"freshet/exec/op/agg"
)

// stepSums serves provisional windows with the steps of an epoch, as
// plan.Distinct describes them. A value's steps come in pairs within one epoch, so
// their sum up to a window's end is that epoch's change to the window.
type stepSums struct {
	steps *paneChanges
	next  int64  // the first pane that is not in sums
	sums  groups // of the earlier steps

	changes         groups // of the present window
	slots, to, from []uint32
}

func newStepSums(w *windowAggregate) (s *stepSums, err error) {
	s = &stepSums{steps: w.steps, next: math.MinInt64}
	spec, key := &w.Node.Aggregate.Combine, groupTypes(w.Node)
	if s.sums.states, err = agg.NewPartial(spec, key); err == nil {
		s.changes.states, err = agg.NewPartial(spec, key)
	}
	return s, err
}

// addTo returns some groups of a window, and their slots, with the steps before
// its end added. Ends must rise until the next reset.
func (s *stepSums) addTo(window *groups, live []uint32, end int64) (*groups, []uint32) {
	if s.next == math.MinInt64 {
		slices.Sort(s.steps.panes)
	}
	for pane, ok, _ := s.steps.next(s.next); ok && pane < end; pane, ok, _ = s.steps.next(pane + 1) {
		s.to = s.to[:0]
		for _, from := range s.steps.slots[pane] {
			to, _ := s.sums.slot(s.steps.key(from))
			s.to = append(s.to, to)
		}
		s.sums.states.MergeSlots(s.to, s.steps.states, s.steps.slots[pane])
	}
	s.changes.reset()
	s.next, s.slots, s.to, s.from = end, s.slots[:0], s.to[:0], s.from[:0]
	for _, slot := range live {
		key := window.keys.Key(slot)
		to, _ := s.changes.slot(key)
		if from, ok := s.sums.keys.Find(key); ok {
			s.to, s.from = append(s.to, to), append(s.from, from)
		}
		s.slots = append(s.slots, to)
	}
	s.changes.states.MergeSlots(s.slots, window.states, live)
	s.changes.states.MergeSlots(s.to, s.sums.states, s.from)
	return &s.changes, s.slots
}

func (s *stepSums) reset() {
	s.steps.reset()
	s.sums.reset()
	s.next = math.MinInt64
}
