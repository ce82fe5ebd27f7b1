package exec

import (
	"maps"
	"sync"

	"freshet/exec/machine"
	"freshet/sql/catalog"
)

// serials hands out the values of serial columns. As in PostgreSQL, a value is
// used up even if its row is never committed. Each epoch that changes a table
// journals its counters, so after a crash they go on above every stored row.
type serials struct {
	mu   sync.Mutex
	last map[catalog.ID]map[int]int64 // by table and column
}

// counter returns the function that draws the next value for a column of a table.
// The version is any that this server has published.
func (s *serials) counter(v *machine.Version, id catalog.ID) func(column int) int64 {
	table := v.Relation(id) // the function must not keep the version alive
	return func(column int) int64 {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.last == nil {
			s.last = map[catalog.ID]map[int]int64{}
		}
		if s.last[id] == nil {
			s.last[id] = map[int]int64{}
			if table != nil {
				maps.Copy(s.last[id], table.Serials)
			}
		}
		s.last[id][column]++
		return s.last[id][column]
	}
}

// drawn returns the counters of a table, or nil if this server has not moved them.
func (s *serials) drawn(id catalog.ID) map[int]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.last[id])
}

func (s *serials) forget(ids []catalog.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range ids {
		delete(s.last, id)
	}
}
