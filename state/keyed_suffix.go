package state

// SuffixedKeyed is Keyed for keys whose last bytes do not choose the shard.
func (s *Store) SuffixedKeyed(id TableID, owner Owner, suffixBytes int) *Keyed {
	t := s.Keyed(id, owner)
	t.part.suffixBytes = suffixBytes
	return t
}

// Appended returns the name of the item that Append has just added.
func (t *Ordered) Appended() []byte { return t.part.key }
