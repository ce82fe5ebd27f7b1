package state

// Rows is a sorted table that is written a Run at a time. Its changes since the
// last checkpoint are immutable layers, which snapshots share.
type Rows struct{}

// Apply makes the writes of runs, which share no key, and takes the runs over.
func (t *Rows) Apply(runs ...*Run) { panic("pending") }

// Reader returns a reader of the present contents, to be closed before the next
// Apply and before the epoch ends. Any number of goroutines may call it at once.
func (t *Rows) Reader() *RowReader { panic("pending") }

// RowReader reads one version of a Rows table on one goroutine.
type RowReader struct{}

// Get returns the value of a key, or nil. It is valid until the next Get.
func (r *RowReader) Get(key []byte) ([]byte, error) { panic("pending") }

// Scan calls visit for the keys in [from, to) in order, until it returns false.
// A nil to means no end.
func (r *RowReader) Scan(from, to []byte, visit func(key, value []byte) bool) error {
	panic("pending")
}

// Close releases the reader.
func (r *RowReader) Close() { panic("pending") }
