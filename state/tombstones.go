package state

import "freshet/state/keyset"

// tombstones hides the deleted items of an Ordered table, by their keys in
// Pebble, until their deletion is durable. An item in memory overrides one.
type tombstones struct {
	keys       keyset.Set
	marks      []tombstone
	pending    int
	dirtyBytes int64
}

type tombstone struct {
	written generation
	pending bool // the next checkpoint must write it
}

func (t *tombstones) memoryBytes() int { return t.keys.Size() + 8*cap(t.marks) }

func (t *tombstones) masks(key []byte) bool {
	_, ok := t.keys.Find(key)
	return ok
}

func (t *tombstones) add(key []byte, now generation) {
	id, added := t.keys.Add(key)
	if added {
		t.marks = append(reserve(t.marks, 1), tombstone{})
	}
	t.marks[id] = tombstone{now, true}
	t.pending++
	t.dirtyBytes += int64(itemBytes + len(key))
}

// cancel keeps a tombstone from being written, and reports whether it would have been.
func (t *tombstones) cancel(key []byte) bool {
	id, ok := t.keys.Find(key)
	if !ok || !t.marks[id].pending {
		return false
	}
	t.marks[id].pending = false
	t.pending--
	t.dirtyBytes -= int64(itemBytes + len(key))
	return true
}

func (t *tombstones) capture(ch *change) {
	for id := range t.marks {
		if m := &t.marks[id]; m.pending {
			m.pending = false
			ch.delete(t.keys.Key(uint32(id))[len(ch.prefix):])
		}
	}
	t.pending, t.dirtyBytes = 0, 0
}

func (t *tombstones) forget(durable generation) {
	keys, marks := t.keys, t.marks
	t.keys, t.marks = keyset.Set{}, nil
	for id, m := range marks {
		if m.written > durable {
			t.keys.Add(keys.Key(uint32(id)))
			t.marks = append(t.marks, m)
		}
	}
}
