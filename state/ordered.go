package state

// Ordered maps each key to a sorted set of items, each a name and a value. The
// key alone chooses the shard. An operation costs the logarithm of the key's
// size, and never reads all of a key's items unless it visits them.
type Ordered struct{}

// Get returns the value of an item.
func (t *Ordered) Get(key, name []byte) (value []byte, ok bool, err error) { panic("pending") }

// Put adds or replaces an item.
func (t *Ordered) Put(key, name, value []byte) error { panic("pending") }

// Delete removes an item, if it is there.
func (t *Ordered) Delete(key, name []byte) error { panic("pending") }

// Ascend calls visit for the items of key whose names are at least from, in
// order, until it returns false. Visit must not use the table.
func (t *Ordered) Ascend(key, from []byte, visit func(name, value []byte) bool) error {
	panic("pending")
}

// Descend is Ascend backwards, over the names less than below, or over all of
// them if below is nil.
func (t *Ordered) Descend(key, below []byte, visit func(name, value []byte) bool) error {
	panic("pending")
}
