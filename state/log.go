package state

// Log is a sequence of records in epoch order. Records that are appended and
// trimmed between two checkpoints never reach the disk.
type Log struct{}

// Append adds the records of an epoch that is later than all before. It keeps
// the slices, which nobody may change afterwards.
func (l *Log) Append(epoch uint64, records [][]byte) { panic("pending") }

// Trim removes the records of all epochs up to and including through.
func (l *Log) Trim(through uint64) { panic("pending") }

// Scan calls visit for each record of the epochs later than after, in order,
// until it returns false. A record is valid during the call.
func (l *Log) Scan(after uint64, visit func(epoch uint64, record []byte) bool) error {
	panic("pending")
}
