package state

// Buckets is a keyed table for each of many points in time, such as the starts
// of panes. Dropping a bucket costs the same whatever it holds, and one that is
// born and dropped between two checkpoints never reaches the disk.
type Buckets struct{}

// Bucket returns the table of a time, and makes it exist. The table is valid
// until it is dropped.
func (t *Buckets) Bucket(time int64) (*Keyed, error) { panic("pending") }

// Next returns the least time at or after from whose bucket exists.
func (t *Buckets) Next(from int64) (time int64, ok bool, err error) { panic("pending") }

// DropBefore removes all buckets of earlier times.
func (t *Buckets) DropBefore(time int64) error { panic("pending") }
