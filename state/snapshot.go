package state

// Snapshot is one version of all Rows and Logs: a Pebble snapshot and the
// layers above it. Reading it never blocks an epoch or waits for one. It is safe
// for concurrent use, and starts with one reference.
type Snapshot struct{}

// Retain adds a reference.
func (s *Snapshot) Retain() { panic("pending") }

// Release drops a reference. The last one frees the snapshot.
func (s *Snapshot) Release() { panic("pending") }

// Rows returns a reader of a table, to be closed before the last Release.
func (s *Snapshot) Rows(id TableID) *RowReader { panic("pending") }

// ScanLog is Log.Scan as of the snapshot.
func (s *Snapshot) ScanLog(id TableID, after uint64, visit func(epoch uint64, record []byte) bool) error {
	panic("pending")
}
