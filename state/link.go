package state

import "freshet/state/durable"

// Link makes a new directory a store that holds the last ingested checkpoint, and
// returns its epoch. The two share their tables through hard links. It may run on
// any goroutine while the store is in use.
func (s *Store) Link(path string) (epoch uint64, err error) {
	d := s.disk
	d.ingesting.Lock()
	defer d.ingesting.Unlock()
	if epoch, err = d.start(); err == nil {
		err = d.db.Checkpoint(path)
	}
	if err != nil {
		return 0, err
	}
	return epoch, durable.SyncDir(d.fs, path)
}
