// Package state keeps keyed tables and logs: memory in front, Pebble behind.
//
// Pebble holds exactly the last checkpoint. Everything newer is in memory until
// the next one ingests it atomically, and caches fill on demand, so opening a
// store does not depend on its size.
//
// A Keyed, Ordered or Buckets table belongs to one worker. Rows and Log belong
// to the goroutine that runs epochs, and others read them through a Snapshot.
// The methods of Store are called between epochs, when no table is in use.
// Tables copy the keys and values that they are given, and what they return is
// valid until the next call on the same table, unless a method says otherwise.
//
// Memory is a budget. Tables that outgrow it are evicted between epochs, and spill
// to scratch files within one: see underlay and budget.
//
// A checkpoint has three steps: Store.Begin copies what is dirty, Checkpoint.Write
// ingests it on any goroutine while epochs go on, and Store.Finish lets the
// tables read it and free their copies. Package checkpoint drives them.
package state

import (
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"freshet/state/keyset"
	"freshet/state/scratch"
)

// Shards is the number of shards. It never changes.
const Shards = 256

// ShardOf returns the shard of a key.
func ShardOf(key []byte) int { return int(keyset.Hash(key) >> 56) }

// Owner says whose part of a table is meant.
type Owner struct{ Worker, Workers int }

// WorkerOf returns which of the workers owns a shard. Each owns one range.
func WorkerOf(shard, workers int) int { return shard * workers / Shards }

// TableID names a table or log. All tables of a group are dropped together.
type TableID struct {
	Group uint32
	Index uint32
}

// Store holds all tables. Asking for a table opens it, with whatever the last
// checkpoint holds for it. Each part is opened at most once.
type Store struct {
	disk  *disk // nil in a scratch store
	base  *base
	epoch uint64 // of base

	current  generation // of the changes being made
	durable  generation // the newest that base holds
	inFlight []*capture // the generations between; more than one after a failure

	parts   []*part
	shared  []sharedTable
	dropped []droppedGroup // until that is durable; never changed in place

	droppedTables []span           // since the last Begin
	gathered      []section        // likewise; see Gather
	reopenable    map[partID]cache // see Reopening

	versions    *versionTree
	unpublished []sharedTable // those whose version in the tree is out of date

	budget budget

	// Space, if set, takes what outgrows memory within one epoch.
	Space  *scratch.Space
	spills spillFiles
}

type droppedGroup struct {
	group   uint32
	written generation
}

// table is what the store needs of every shape, between epochs.
type table interface {
	usage() usage
	// capture hands over the dirty entries, which are then in flight.
	capture(c *capture)
	// landed says that more generations are durable.
	landed()
}

// Scratch returns a store that has no disk, for the state of a one-off query.
func Scratch() *Store { return &Store{current: 1} }

func (s *Store) newPart(id TableID, owner Owner) *part {
	p := &part{store: s, id: id, shards: owner.shards()}
	s.parts = append(s.parts, p)
	return p
}

// Keyed opens one worker's part of a keyed table.
func (s *Store) Keyed(id TableID, owner Owner) *Keyed {
	if t, ok := reopened[*Keyed](s, id, owner); ok {
		return t
	}
	p := s.newPart(id, owner)
	t := &Keyed{stratum: stratum{part: p, prefix: id.prefix(dataSpace)}, count: p.readCount()}
	p.cache = t
	return t
}

// Ordered opens one worker's part of an ordered table.
func (s *Store) Ordered(id TableID, owner Owner) *Ordered {
	if t, ok := reopened[*Ordered](s, id, owner); ok {
		return t
	}
	p := s.newPart(id, owner)
	t := &Ordered{stratum: stratum{part: p, prefix: id.prefix(itemSpace)}, count: p.readCount()}
	p.cache = t
	return t
}

// Buckets opens one worker's part of a table that is divided by time.
func (s *Store) Buckets(id TableID, owner Owner) *Buckets {
	if t, ok := reopened[*Buckets](s, id, owner); ok {
		return t
	}
	p := s.newPart(id, owner)
	t := &Buckets{part: p, prefix: id.prefix(dataSpace)}
	p.readCensus(func(suffix []byte, entries int64) {
		table := t.insert(len(t.buckets), bucketTime(suffix))
		table.count, table.stored, table.born = entries, true, 0
	})
	p.cache = t
	return t
}

// SuffixedBuckets is Buckets for keys whose last bytes do not choose the shard,
// so that what belongs to one key can take several entries.
func (s *Store) SuffixedBuckets(id TableID, owner Owner, suffixBytes int) *Buckets {
	t := s.Buckets(id, owner)
	t.part.suffixBytes = suffixBytes
	return t
}

// Rows opens a table that snapshots can read.
func (s *Store) Rows(id TableID) *Rows {
	t := &Rows{publisher: publisher{store: s, id: id}}
	s.inspect(prefixSpan(id.prefix(dataSpace)), func(iter *pebble.Iterator) {
		t.onDisk = iter.First() || iter.Error() != nil
	})
	s.shared = append(s.shared, t)
	t.touch(t)
	return t
}

// Log opens a log.
func (s *Store) Log(id TableID) *Log {
	l := &Log{publisher: publisher{store: s, id: id}}
	l.open()
	s.shared = append(s.shared, l)
	l.touch(l)
	return l
}

// inspect reads the checkpoint for a caller that has no way to return an error.
// Going on without the answer would be wrong, so an error fails the store.
func (s *Store) inspect(keys span, read func(*pebble.Iterator)) {
	if s.base == nil {
		return
	}
	iter, err := s.base.newIter(keys)
	if err == nil {
		read(iter)
		err = iter.Close()
	}
	if err != nil {
		s.disk.fail(err)
	}
}

// Drop deletes all tables of a group, open or not. The group is never used again.
func (s *Store) Drop(group uint32) {
	s.Abandon(group)
	s.dropped = append(slices.Clip(s.dropped), droppedGroup{group, s.current})
	s.shared = slices.DeleteFunc(s.shared, func(t sharedTable) bool {
		t.published().stale = true // which keeps a dropped table from coming back
		return t.published().id.Group == group
	})
	s.versions, s.unpublished = nil, slices.Clone(s.shared)
}

// Abandon closes the Keyed, Ordered and Buckets tables of a group and forgets
// their changes since the last checkpoint, because they may be half made. A
// checkpoint that has begun still writes what it copied.
func (s *Store) Abandon(group uint32) {
	s.parts = slices.DeleteFunc(s.parts, func(p *part) bool {
		if p.id.Group == group {
			p.closeIter()
		}
		return p.id.Group == group
	})
}

// tables yields every open table.
func (s *Store) tables(yield func(TableID, table) bool) {
	for _, p := range s.parts {
		if !yield(p.id, p.cache) {
			return
		}
	}
	for _, t := range s.shared {
		if !yield(t.published().id, t) {
			return
		}
	}
}
