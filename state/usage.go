package state

// Usage is the size of all open tables at one moment, taken in one pass.
type Usage struct {
	disk    *disk
	entries map[TableID]int64
	memory  map[uint32]int64 // by group
}

// Usage measures all open tables.
func (s *Store) Usage() Usage {
	all := Usage{s.disk, map[TableID]int64{}, map[uint32]int64{}}
	for id, t := range s.tables {
		u := t.usage()
		all.entries[id] += u.entries
		all.memory[id.Group] += u.memoryBytes
	}
	return all
}

// Entries returns a table's entries, as in Stats.
func (u Usage) Entries(id TableID) int64 { return u.entries[id] }

// Bytes returns what the tables of a group take in memory, and about what they
// take in the last checkpoint.
func (u Usage) Bytes(group uint32) (memory, disk int64) {
	if u.disk != nil {
		disk = u.disk.estimateBytes(groupSpan(group))
	}
	return u.memory[group], disk
}
