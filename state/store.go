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
package state

import (
	"freshet/state/keyset"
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
	base    *base
	current generation // of the changes being made
	durable generation // the newest that base holds
	parts   []*part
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
	p := s.newPart(id, owner)
	t := &Keyed{part: p, prefix: id.prefix(dataSpace), count: p.readCount()}
	p.cache = t
	return t
}

// Ordered opens one worker's part of an ordered table.
func (s *Store) Ordered(id TableID, owner Owner) *Ordered {
	p := s.newPart(id, owner)
	t := &Ordered{part: p, prefix: id.prefix(dataSpace), count: p.readCount()}
	p.cache = t
	return t
}

// Buckets opens one worker's part of a table that is divided by time.
func (s *Store) Buckets(id TableID, owner Owner) *Buckets {
	p := s.newPart(id, owner)
	t := &Buckets{part: p, prefix: id.prefix(dataSpace)}
	p.readCensus(func(suffix []byte, entries int64) {
		table := t.insert(len(t.buckets), bucketTime(suffix))
		table.count, table.stored = entries, true
	})
	p.cache = t
	return t
}

// Rows opens a table that snapshots can read.
func (s *Store) Rows(id TableID) *Rows { panic("pending") }

// Log opens a log.
func (s *Store) Log(id TableID) *Log { panic("pending") }

// Drop deletes all tables of a group, open or not. The group is never used again.
func (s *Store) Drop(group uint32) { panic("pending") }

// Abandon closes the Keyed, Ordered and Buckets tables of a group and forgets
// their changes since the last checkpoint, because they may be half made.
func (s *Store) Abandon(group uint32) { panic("pending") }

// MemoryBytes returns the memory that all tables hold.
func (s *Store) MemoryBytes() int64 { return s.usage().memoryBytes }

func (s *Store) usage() (u usage) {
	for _, p := range s.parts {
		u = u.plus(p.cache.usage())
	}
	return u
}

// Stats describes a table, summed over its parts.
type Stats struct {
	Entries     int64 // live entries, exact also after a restart
	MemoryBytes int64
	DiskBytes   int64 // an estimate
}

// Stats returns the size of an open Keyed, Ordered or Buckets table.
func (s *Store) Stats(id TableID) Stats {
	var u usage
	for _, p := range s.parts {
		if p.id == id {
			u = u.plus(p.cache.usage())
		}
	}
	return Stats{Entries: u.entries, MemoryBytes: u.memoryBytes}
}

// Snapshot returns the present contents of all Rows and Logs. It is cheap
// enough to take in every epoch.
func (s *Store) Snapshot() *Snapshot { panic("pending") }
