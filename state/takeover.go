package state

import (
	"cmp"
	"fmt"
	"slices"
)

type partID struct {
	table  TableID
	shards shardRange
}

// Reopening runs open, during which asking for a part that is open returns it as
// it is. Whoever held it before must not use it again.
func (s *Store) Reopening(group uint32, open func() error) error {
	s.reopenable = map[partID]cache{}
	defer func() { s.reopenable = nil }()
	for _, p := range s.parts {
		if p.id.Group != group {
			continue
		}
		id := partID{p.id, p.shards}
		if s.reopenable[id] != nil { // one of them is stale
			return fmt.Errorf("internal error: table %v is open twice", p.id)
		}
		s.reopenable[id] = p.cache
	}
	return open()
}

func reopened[T cache](s *Store, id TableID, owner Owner) (T, bool) {
	t, ok := s.reopenable[partID{id, owner.shards()}].(T)
	return t, ok
}

// DropTables deletes some Keyed, Ordered and Buckets tables, open or not. Their
// IDs are never used again.
func (s *Store) DropTables(ids []TableID) {
	s.parts = slices.DeleteFunc(s.parts, func(p *part) bool {
		gone := slices.Contains(ids, p.id)
		if gone {
			p.closeIter()
		}
		return gone
	})
	for _, id := range ids {
		s.droppedTables = append(s.droppedTables, prefixSpan(id.prefix(dataSpace)[:tableKeyBytes]))
	}
}

// Each calls visit for each key of a worker's open Keyed or Ordered table, or with
// items for each item of an Ordered one. Workers may call it at once. A visit of
// an Ordered table's key may read the table.
func (s *Store) Each(id TableID, owner Owner, items bool, visit func(key, name []byte) error) error {
	at := slices.IndexFunc(s.parts, func(p *part) bool { return p.id == id && p.shards == owner.shards() })
	t, ordered := s.parts[at].cache.(*Ordered)
	if !ordered {
		return s.parts[at].cache.(*Keyed).Scan(func(key, _ []byte) error { return visit(key, nil) })
	}
	return t.eachKey(func(key []byte) error {
		var stop error
		filled := false
		err := t.Ascend(key, nil, func(name, _ []byte) bool {
			if filled = true; items {
				stop = visit(key, name)
			}
			return items && stop == nil
		})
		if filled && !items && err == nil {
			return visit(key, nil)
		}
		return cmp.Or(stop, err)
	})
}
