package bag

import "cmp"

// Watcher hears what Add does to the items of a table, each a row or a block.
type Watcher interface {
	Stored(key, item []byte) error
	Removed(key, item []byte) error
	// Lacks says that a retraction was dropped, because its row is not there.
	Lacks(key []byte) error
}

// Watch gives the table a watcher.
func (t *Table) Watch(w Watcher) { t.watcher = w }

// Packed reports whether the items are blocks.
func (t *Table) Packed() bool { return t.packed }

// Forget deletes an item without a word to the watcher, and reports whether it was there.
func (t *Table) Forget(key, item []byte) (held bool, err error) {
	if _, held, err = t.items.Get(key, item); held {
		err = t.items.Delete(key, item)
	}
	return held, err
}

// tell announces the new weight of a row, and returns it, but no less than zero.
func (t *Table) tell(key []byte, r Row) (weight int64, err error) {
	if r.Weight > 0 {
		return r.Weight, t.watcher.Stored(key, r.Name)
	}
	if r.Weight < 0 {
		err = t.watcher.Lacks(key)
	}
	return 0, cmp.Or(err, t.watcher.Removed(key, r.Name))
}
