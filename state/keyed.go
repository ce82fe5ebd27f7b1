package state

// Keyed maps keys to values. A key must lie in one of its owner's shards.
type Keyed struct{}

// Entry is the place of one key in a Keyed table, so that a read and a write
// share one lookup. It is valid until the epoch ends.
type Entry uint32

// Find returns the entry of a key, whether or not the key has a value.
func (t *Keyed) Find(key []byte) (Entry, error) { panic("pending") }

// Get returns the value of a key. It is lighter than Find where many keys are
// absent and stay so.
func (t *Keyed) Get(key []byte) (value []byte, ok bool, err error) { panic("pending") }

// Value returns an entry's value, which is valid until the next write.
func (t *Keyed) Value(e Entry) (value []byte, ok bool) { panic("pending") }

// Set gives an entry a value, which may be empty.
func (t *Keyed) Set(e Entry, value []byte) { panic("pending") }

// Delete removes an entry's value.
func (t *Keyed) Delete(e Entry) { panic("pending") }

// Scan calls visit for every key with a value, in no order, and stops at its
// first error. Visit must not use the table.
func (t *Keyed) Scan(visit func(key, value []byte) error) error { panic("pending") }
