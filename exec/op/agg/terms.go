package agg

import (
	"encoding/binary"
	"iter"
)

// terms keeps a sum exact by keeping it in parts: for each slot, one integer sum
// and count per class of value, such as the scale of a numeric. Real data has
// few classes, so a slot's terms are a short list.
type terms struct {
	heads cells[uint32] // a position in all, from 1
	all   []term
}

type term struct {
	sum   int192
	count int64
	class int32
	next  uint32
}

// Values that are only counted have negative classes.
const (
	classNaN int32 = -1 - iota
	classInfinity
	classMinusInfinity
	classMinusZero
)

func (t *terms) Grow(n int) { t.heads.Grow(n) }

func (t *terms) Reset() {
	t.heads.Reset()
	t.all = t.all[:0]
}

func (t *terms) Clear(slot uint32) {
	for term := range t.live(slot) {
		term.sum, term.count = int192{}, 0
	}
}

func (t *terms) Size() int { return 4*len(t.heads.of) + 40*len(t.all) }

// find returns a slot's term of a class, which it adds if need be.
func (t *terms) find(slot uint32, class int32) *term {
	head := &t.heads.of[slot]
	for at := *head; at != 0; at = t.all[at-1].next {
		if t.all[at-1].class == class {
			return &t.all[at-1]
		}
	}
	t.all = append(t.all, term{class: class, next: *head})
	*head = uint32(len(t.all))
	return &t.all[*head-1]
}

func (t *terms) add(slot uint32, class int32, value int192, weight int64) {
	if weight != 1 {
		value.multiply(weight)
	}
	term := t.find(slot, class)
	term.sum.add(value)
	term.count += weight
}

// live yields the terms of a slot that are not empty. In a partial state a term
// can have a sum and no count: one value was retracted and another inserted.
func (t *terms) live(slot uint32) iter.Seq[*term] {
	return func(yield func(*term) bool) {
		for at := t.heads.of[slot]; at != 0; at = t.all[at-1].next {
			if term := &t.all[at-1]; (term.count != 0 || term.sum != int192{}) && !yield(term) {
				return
			}
		}
	}
}

// AppendState writes a 1 before each term, and a 0 after the last.
func (t *terms) AppendState(dst []byte, slot uint32) []byte {
	for term := range t.live(slot) {
		dst = binary.AppendVarint(append(dst, 1), int64(term.class))
		dst = term.sum.append(binary.AppendVarint(dst, term.count))
	}
	return append(dst, 0)
}

func (t *terms) Merge(slot uint32, src []byte) []byte {
	for src[0] != 0 {
		class, rest := takeVarint(src[1:])
		count, rest := takeVarint(rest)
		sum, rest := takeInt192(rest)
		term := t.find(slot, int32(class))
		term.sum.add(sum)
		term.count += count
		src = rest
	}
	return src[1:]
}

// survey is an overview of a slot's terms.
type survey struct {
	count           int64
	finite          int   // how many terms have a sum
	lowest, highest *term // of those, by class
	special         int32 // the class of a sum that is not finite, or 0
}

func (t *terms) survey(slot uint32) (s survey) {
	for term := range t.live(slot) {
		s.count += term.count
		switch {
		case term.class == classMinusZero:
		case term.class < 0 && s.special == 0:
			s.special = term.class
		case term.class < 0:
			s.special = classNaN
		default:
			if s.finite == 0 || term.class < s.lowest.class {
				s.lowest = term
			}
			if s.finite == 0 || term.class > s.highest.class {
				s.highest = term
			}
			s.finite++
		}
	}
	return s
}

// sums is several exact sums for each slot.
type sums []terms

func (s sums) Grow(n int) {
	for i := range s {
		s[i].Grow(n)
	}
}

func (s sums) Reset() {
	for i := range s {
		s[i].Reset()
	}
}

func (s sums) Clear(slot uint32) {
	for i := range s {
		s[i].Clear(slot)
	}
}

func (s sums) Size() (bytes int) {
	for i := range s {
		bytes += s[i].Size()
	}
	return bytes
}

func (s sums) AppendState(dst []byte, slot uint32) []byte {
	for i := range s {
		dst = s[i].AppendState(dst, slot)
	}
	return dst
}

func (s sums) Merge(slot uint32, src []byte) []byte {
	for i := range s {
		src = s[i].Merge(slot, src)
	}
	return src
}
