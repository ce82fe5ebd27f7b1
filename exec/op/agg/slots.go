package agg

// columnar is a folder that works on many slots at once, without their encoding.
type columnar interface {
	clearSlots(slots []uint32)
	// mergeSlots takes a source of its own type.
	mergeSlots(to []uint32, source folder, from []uint32)
}

// ClearSlots empties some slots.
func (s *Set) ClearSlots(slots []uint32) {
	for _, p := range s.parts {
		if c, ok := p.(columnar); ok {
			c.clearSlots(slots)
			continue
		}
		for _, slot := range slots {
			p.Clear(slot)
		}
	}
}

// MergeSlots folds slot from[i] of source into slot to[i], for each i in turn. The
// source was made like s, and may be s.
func (s *Set) MergeSlots(to []uint32, source *Set, from []uint32) {
	for part, p := range s.parts {
		if c, ok := p.(columnar); ok {
			c.mergeSlots(to, source.parts[part], from)
			continue
		}
		for i, slot := range to {
			s.state = source.parts[part].AppendState(s.state[:0], from[i])
			p.Merge(slot, s.state)
		}
	}
}

func (c *cells[T]) clearSlots(slots []uint32) {
	var empty T
	for _, slot := range slots {
		c.of[slot] = empty
	}
}

func (c *count) mergeSlots(to []uint32, source folder, from []uint32) {
	counts := source.(*count).of
	for i, slot := range to {
		c.of[slot] += counts[from[i]]
	}
}

func (s *intSum) mergeSlots(to []uint32, source folder, from []uint32) {
	totals := source.(*intSum).of
	for i, slot := range to {
		t := &totals[from[i]]
		s.of[slot].add(t.lo, t.hi, t.count)
	}
}

func (e *wordExtreme) mergeSlots(to []uint32, source folder, from []uint32) {
	best := source.(*wordExtreme).of
	for i, slot := range to {
		if b := best[from[i]]; b.seen {
			e.of[slot].offer(b.word)
		}
	}
}
