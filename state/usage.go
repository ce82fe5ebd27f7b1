package state

// Usage is the size of all open tables at one moment, taken in one pass.
type Usage struct {
	disk   *disk
	tables map[TableID]usage
	memory map[uint32]int64 // by group

	elsewhere map[TableID]int64 // disk bytes in other stores
}

// Usage measures all open tables.
func (s *Store) Usage() Usage {
	all := Usage{s.disk, map[TableID]usage{}, map[uint32]int64{}, map[TableID]int64{}}
	for id, t := range s.tables {
		u := t.usage()
		all.tables[id] = all.tables[id].plus(u)
		all.memory[id.Group] += u.memoryBytes
	}
	return all
}

// Entries returns a table's live entries, which is exact also after a restart.
// Rows and Logs do not count theirs.
func (u Usage) Entries(id TableID) int64 { return u.tables[id].entries }

// TableBytes returns what a table takes in memory, and about what it takes in the
// last checkpoint.
func (u Usage) TableBytes(id TableID) (memory, disk int64) {
	return u.tables[id].memoryBytes, u.diskBytes(id.data()) + u.elsewhere[id]
}

// Bytes is TableBytes for all the tables of a group.
func (u Usage) Bytes(group uint32) (memory, disk int64) {
	for id, bytes := range u.elsewhere {
		if id.Group == group {
			disk += bytes
		}
	}
	return u.memory[group], disk + u.diskBytes(groupSpan(group))
}

// TableSize is the size of one store's part of a table.
type TableSize struct {
	ID                              TableID
	Entries, MemoryBytes, DiskBytes int64
}

// Sizes lists the tables.
func (u Usage) Sizes() (all []TableSize) {
	for id, t := range u.tables {
		memory, disk := u.TableBytes(id)
		all = append(all, TableSize{id, t.entries, memory, disk})
	}
	return all
}

// Include adds what other stores hold.
func (u Usage) Include(sizes []TableSize) {
	for _, s := range sizes {
		u.tables[s.ID] = u.tables[s.ID].plus(usage{entries: s.Entries, memoryBytes: s.MemoryBytes})
		u.memory[s.ID.Group] += s.MemoryBytes
		u.elsewhere[s.ID] += s.DiskBytes
	}
}

func (u Usage) diskBytes(s span) int64 {
	if u.disk == nil {
		return 0
	}
	return u.disk.estimateBytes(s)
}
