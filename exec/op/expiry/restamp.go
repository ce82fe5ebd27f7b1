package expiry

import (
	"math"

	"freshet/exec/op/sorted"
	"freshet/exec/op/timed"
	"freshet/state"
)

// Restamp is what an epoch does to all entries, because the view's TTL has changed.
type Restamp int

// A longer TTL on the same clock needs neither: Time.First serves.
const (
	Unstamped  Restamp = 1 + iota // they have no stamps yet
	Misstamped                    // their stamps are on another clock, or too coarse
)

// AllTables returns a table with those that a Set may have beside it.
func AllTables(of state.TableID) []state.TableID {
	return []state.TableID{of, beside(of, stampsTable), beside(of, agendaTable), beside(of, departedTable)}
}

// restamp gives every entry the stamp of the running epoch, and one record.
func (s *Set) restamp() error {
	var records sorted.List
	_, err := s.agenda.Take(math.MaxInt64, func(r *timed.Row) error {
		records.Add(r.Payload, 0)
		return nil
	})
	visit := s.stampAnew
	if s.Time.Restamp == Unstamped { // the records are only those of this epoch
		visit = s.unstamp
	}
	for i := 0; i < len(records.Rows) && err == nil; i++ {
		err = visit(s.split(records.Rows[i].Name))
	}
	if err != nil || s.Time.Restamp != Unstamped {
		return err
	}
	return s.Store.Each(s.Table, s.Owner, s.Kind != Keys, s.stampAnew)
}

func (s *Set) unstamp(key, name []byte) error {
	if s.stamps == nil {
		return nil
	}
	entry, err := s.find(key, name)
	if err == nil {
		s.stamps.Delete(entry)
	}
	return err
}

func (s *Set) stampAnew(key, name []byte) error {
	shard := state.ShardOf(key)
	filed := s.turn(s.now(), shard)
	if s.stamps != nil {
		entry, err := s.find(key, name)
		if err != nil {
			return err
		}
		s.write(entry, s.now(), filed)
	}
	return s.file(shard, key, name, filed, 1)
}
