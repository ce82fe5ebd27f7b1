package op

import (
	"math"
	"slices"

	"freshet/exec/op/agg"
	"freshet/planner/plan"
	"freshet/sql/types"
)

// paneSource is a set of panes, each with a partial state for some keys.
type paneSource interface {
	// next returns the start of the first pane at or after from.
	next(from int64) (pane int64, ok bool, err error)
	// scan visits the groups of a pane that exists.
	scan(pane int64, visit func(key, state []byte) error) error
}

// slider merges panes into successive windows, at a cost per pane and key that
// does not depend on how many windows share the pane.
//
// It is a queue made of two stacks, for all keys at once. The panes before
// middle are the front: they were merged backwards, noting after each step what
// a key's later panes add up to, so taking off the oldest pane restores a noted
// state. Later panes are merged into back. When the front is used up, the slider
// starts afresh from the source. So it holds nothing that a restart could lose.
type slider struct {
	grid   grid
	source paneSource

	window groups   // the states of the present window
	live   []uint32 // the slots that have rows in it
	widest int      // the most bytes of a key and its state in one pane, and at least 1

	middle, end int64 // a window that starts before middle can be slid to
	back        *agg.Set
	noted       []byte      // states, one after the other
	front       []int       // for each slot, where its state is in noted, or noFront
	undo        []frontStep // the oldest pane last

	panes []int64
	state []byte
}

// frontStep says what a key's front is once a pane has left the window.
type frontStep struct {
	pane  int64
	slot  uint32
	front int
}

const noFront = -1

// setMaker is agg.NewPartial or agg.NewTotal.
type setMaker func(*plan.Combine, []types.Type) (*agg.Set, error)

func newSlider(c Config, source paneSource, newSet setMaker) (*slider, error) {
	spec, key := c.Node.Aggregate, groupTypes(c.Node)
	s := &slider{grid: newGrid(spec.Window), source: source, middle: math.MinInt64}
	var err error
	if s.window.states, err = newSet(&spec.Combine, key); err != nil {
		return nil, err
	}
	s.back, err = newSet(&spec.Combine, key)
	return s, err
}

// each slides to every window that has rows and ends after closed but no later
// than through, in order, and calls visit with it. The panes of those
// windows must not change before the next reset. It returns the time before
// which no later window needs a pane.
func (s *slider) each(closed, through int64, visit func(period) error) (needed int64, err error) {
	for needed = math.MinInt64; ; {
		pane, ok, err := s.source.next(needed)
		if err != nil || !ok {
			s.reset()
			return needed, err
		}
		window, ok := s.grid.firstOpen(pane, closed)
		if !ok {
			needed = pane + 1
			continue
		}
		if closed = window.end; closed > through {
			return needed, nil
		}
		if err := s.moveTo(window); err != nil {
			return needed, err
		}
		if err := visit(window); err != nil {
			return needed, err
		}
		needed = s.grid.following(window)
	}
}

func (s *slider) reset() {
	if s.window.keys.Len() > 0 {
		s.window.reset()
		s.back.Reset()
	}
	s.live, s.noted, s.front, s.undo = s.live[:0], s.noted[:0], s.front[:0], s.undo[:0]
	s.middle, s.widest = math.MinInt64, 1
}

func (s *slider) moveTo(window period) error {
	if window.start >= s.middle {
		return s.rebuild(window)
	}
	s.evict(window.start)
	if err := s.listPanes(s.end, window.end); err != nil {
		return err
	}
	for _, pane := range s.panes {
		err := s.source.scan(pane, func(key, state []byte) error {
			slot := s.merge(key, state)
			s.back.Grow(int(slot) + 1)
			s.back.Merge(slot, state)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// rebuild makes all of a window's panes the front.
func (s *slider) rebuild(window period) error {
	s.reset()
	if err := s.listPanes(window.start, window.end); err != nil {
		return err
	}
	overlap, following := s.grid.slide < s.grid.size, s.grid.following(window)
	for _, pane := range slices.Backward(s.panes) {
		err := s.source.scan(pane, func(key, state []byte) error {
			slot := s.merge(key, state)
			if overlap {
				s.undo = append(s.undo, frontStep{pane, slot, s.front[slot]})
			}
			if overlap && pane >= following { // else it is gone before the front is next read
				s.front[slot] = len(s.noted)
				s.noted = s.window.states.AppendState(s.noted, slot)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	s.middle = s.end
	return nil
}

// listPanes sets s.panes to those in [from, end), and s.end to end.
func (s *slider) listPanes(from, end int64) error {
	s.panes, s.end = s.panes[:0], end
	for {
		pane, ok, err := s.source.next(from)
		if err != nil || !ok || pane >= end {
			return err
		}
		s.panes, from = append(s.panes, pane), pane+1
	}
}

// merge adds one pane's state of a key to the window.
func (s *slider) merge(key, state []byte) (slot uint32) {
	slot, added := s.window.slot(key)
	if added {
		s.front = append(s.front, noFront)
	}
	if s.window.states.Rows(slot) == 0 {
		s.live = append(s.live, slot)
	}
	s.window.states.Merge(slot, state)
	s.widest = max(s.widest, len(key)+len(state))
	return slot
}

// evict takes the panes before start out of the window.
func (s *slider) evict(start int64) {
	states, emptied := s.window.states, false
	s.back.Grow(len(s.front))
	for len(s.undo) > 0 && s.undo[len(s.undo)-1].pane < start {
		step := s.undo[len(s.undo)-1]
		s.undo = s.undo[:len(s.undo)-1]
		states.Clear(step.slot)
		if step.front != noFront {
			states.Merge(step.slot, s.noted[step.front:])
		}
		if s.back.Rows(step.slot) > 0 {
			s.state = s.back.AppendState(s.state[:0], step.slot)
			states.Merge(step.slot, s.state)
		}
		emptied = emptied || states.Rows(step.slot) == 0
	}
	if emptied {
		s.live = slices.DeleteFunc(s.live, func(slot uint32) bool { return states.Rows(slot) == 0 })
	}
}

func (s *slider) size() int { return s.window.size() + s.back.Size() + len(s.noted) + 24*len(s.undo) }
