package expiry

import (
	"encoding/binary"

	"freshet/exec/op/timed"
	"freshet/sql/types"
	"freshet/state"
)

// Fate is what has become of an entry that was due.
type Fate struct {
	Lost bool // it was there, and is gone

	// WaitMicros, if positive, is how long it must stay before it is visited again.
	WaitMicros int64
}

// Visitor frees an entry that is due, unless it must wait. It must not use the Set.
type Visitor func(key, name []byte) (Fate, error)

// sweptTogether is how many entries share their cache misses.
const sweptTogether = 64

// Expire visits the entries that are due, in no order, and returns the Now at
// which the next may be.
func (s *Set) Expire(visit Visitor) (due types.EventTime, err error) {
	if s.Time.Restamp != 0 {
		if err := s.restamp(); err != nil {
			return 0, err
		}
	}
	if s.fresh.Reset(); s.Time.Now == types.NoWatermark {
		return types.EndOfTime, s.agenda.Flush()
	}
	var next int64
	for took := true; took && err == nil; {
		took = false
		next, err = s.agenda.Take(int64(s.through()), func(r *timed.Row) error {
			took = true
			if s.taken.Add(r.Payload, r.Time); len(s.taken.Rows) < sweptTogether {
				return nil
			}
			return s.sweep(visit)
		})
		if err == nil && took {
			err = s.sweep(visit)
		}
	}
	return types.EventTime(next).Shift(s.Micros), err
}

// through returns the last time in the agenda that is due.
func (s *Set) through() types.EventTime { return s.Time.Now.Shift(-s.Micros) }

func (s *Set) split(record []byte) (key, name []byte) {
	if s.Kind == Keys {
		return record, nil
	}
	size, n := binary.Uvarint(record)
	return record[n:][:size], record[n:][size:]
}

// sweep deals with the records that have left the agenda.
func (s *Set) sweep(visit Visitor) error {
	defer s.taken.Reset()
	s.keys = s.keys[:0]
	for _, r := range s.taken.Rows {
		key, _ := s.split(r.Name)
		s.keys = append(s.keys, key)
	}
	if s.Kind == Keys {
		s.Warm(s.keys)
	}
	if s.Ahead != nil {
		s.Ahead(s.keys)
	}
	first := s.round(s.Time.First)
	for _, r := range s.taken.Rows {
		key, name := s.split(r.Name)
		if err := s.settle(key, name, r.Weight, first, visit); err != nil {
			return err
		}
	}
	return nil
}

// settle frees an entry whose record has come up, or files it again.
func (s *Set) settle(key, name []byte, filed, first int64, visit Visitor) error {
	shard, through, stamp := state.ShardOf(key), s.through(), filed
	implied, err := s.implied(key)
	if err != nil {
		return err
	}
	var entry state.Entry
	stamped := s.stamps != nil && !implied
	if stamped {
		if entry, err = s.find(key, name); err != nil {
			return err
		}
		stamp, _, _ = s.read(entry)
		filed = s.turn(stamp, shard)
	}
	if stamp < first {
		stamp, filed = first, s.turn(first, shard)
	}
	var fate Fate
	if filed <= int64(through) {
		if fate, err = visit(key, name); err != nil {
			return err
		}
		filed = int64(through.Shift(fate.WaitMicros))
	}
	if filed > int64(through) {
		if stamped {
			s.write(entry, stamp, filed)
		}
		return s.file(shard, key, name, filed, 1)
	}
	if stamped {
		s.stamps.Delete(entry)
	}
	if !fate.Lost {
		return nil
	}
	return s.departed.Add(s.fingerprint(key, name), stamp)
}
