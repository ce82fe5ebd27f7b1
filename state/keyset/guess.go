package keyset

// Guess appends to dst the likely numbers of those keys that seem to be in s. It
// looks at one slot for each key, in a loop whose cache misses overlap.
func (s *Set) Guess(dst []uint32, keys [][]byte) []uint32 {
	const stride = 32
	var hashes [stride]uint32
	var slots [stride]uint64
	for ; len(keys) > 0 && len(s.ends) > 0; keys = keys[min(stride, len(keys)):] {
		n := min(stride, len(keys))
		for i := range n {
			hashes[i] = uint32(Hash(keys[i]))
		}
		for i := range n {
			slots[i] = s.slots[hashes[i]&uint32(len(s.slots)-1)]
		}
		for i, slot := range slots[:n] {
			if slot != 0 && uint32(slot>>32) == hashes[i] {
				dst = append(dst, uint32(slot)-1)
			}
		}
	}
	return dst
}
