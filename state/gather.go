package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
)

// Parcel is one owner's part of the Keyed, Ordered and Buckets tables in the last
// checkpoint of a store.
type Parcel struct {
	Store *Store
	Owner Owner
}

// Gather has the next checkpoint copy parcels, which do not overlap, into a store that
// has no such tables. Their stores stay open, and take no checkpoint, until it has ended.
func (s *Store) Gather(parcels ...Parcel) error {
	sums := map[string]*census{}
	for _, p := range parcels {
		shards := p.Owner.shards()
		err := p.Store.eachCensus(func(key []byte, counts *census) {
			if _, exists := counts.count(shards); !exists {
				return
			}
			if sums[string(key)] == nil {
				sums[string(key)] = new(census)
			}
			copy(sums[string(key)][shards.first:shards.end], counts[shards.first:])
			s.gathered = append(s.gathered, copiedSection(p.Store.base, shards.under(inSpace(key, dataSpace))))
			if len(key) == prefixBytes { // it is no bucket, so it may have items
				s.gathered = append(s.gathered, copiedSection(p.Store.base, shards.under(inSpace(key, itemSpace))))
			}
		})
		if err != nil {
			return err
		}
	}
	for key, counts := range sums {
		s.gathered = append(s.gathered, recordSection([]byte(key), counts.encode()))
	}
	return nil
}

func copiedSection(from *base, keys span) section {
	return section{start: keys.from, write: func(w *fileWriter) (failed error) {
		err := from.scan(keys, func(key, value []byte) bool {
			if value == nil {
				value = []byte{}
			}
			failed = w.put(key, nil, value)
			return failed == nil
		})
		return cmp.Or(failed, err)
	}}
}

// Scatter drops all that a Parcel can hold, and leaves the Rows and Logs.
func (s *Store) Scatter() error {
	var ids []TableID
	err := s.eachCensus(func(key []byte, _ *census) {
		ids = append(ids, TableID{binary.BigEndian.Uint32(key), binary.BigEndian.Uint32(key[4:])})
	})
	s.DropTables(slices.Compact(ids))
	return err
}

// eachCensus visits those of the last checkpoint in order, skipping from table to table.
func (s *Store) eachCensus(visit func(key []byte, counts *census)) error {
	iter, err := s.base.newIter(span{})
	if err != nil {
		return err
	}
	var counts census
	for ok := iter.First(); ok && err == nil; {
		switch key := iter.Key(); {
		case len(key) < prefixBytes:
			ok = iter.Next()
		case key[tableKeyBytes] != censusSpace:
			ok = iter.SeekGE(prefixSpan(bytes.Clone(key[:tableKeyBytes])).to)
		default:
			var record []byte
			if record, err = iter.ValueAndErr(); err == nil {
				if err = counts.decode(record); err == nil {
					visit(key, &counts)
				}
			}
			ok = iter.Next()
		}
	}
	return cmp.Or(err, iter.Close())
}
