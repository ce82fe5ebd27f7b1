package keyset

// Truncate forgets the keys from number n on, in time that follows their count.
func (s *Set) Truncate(n int) {
	if n < s.Len()/2 { // this gives the memory back too
		var kept Set
		for id := range n {
			kept.Add(s.Key(uint32(id)))
		}
		*s = kept
	}
	for id := s.Len() - 1; id >= n; id-- {
		key := s.Key(uint32(id))
		s.vacate(uint32(Hash(key)), uint32(id))
		s.ends, s.data = s.ends[:id], s.data[:len(s.data)-len(key)]
	}
}

// vacate empties the slot of a key, and moves back those that had probed past it.
func (s *Set) vacate(hash, id uint32) {
	mask := uint32(len(s.slots) - 1)
	hole := hash & mask
	for uint32(s.slots[hole]) != id+1 {
		hole = (hole + 1) & mask
	}
	for i := (hole + 1) & mask; s.slots[i] != 0; i = (i + 1) & mask {
		if home := uint32(s.slots[i] >> 32); (i-home)&mask >= (i-hole)&mask {
			s.slots[hole], hole = s.slots[i], i
		}
	}
	s.slots[hole] = 0
}
