package state

import (
	"cmp"
	"math"
	"slices"
	"sync/atomic"

	"freshet/state/scratch"
)

// budget divides a store's memory. A quarter is for Pebble's block cache, and a
// half for the tables. The rest is for what an epoch reads, computes and journals,
// and for the tables to overdraw. With L for their half:
//
//	7/8 L  own memory is frozen, so that what is in use can leave the rest behind
//	L      durable segments are evicted, and the others ask for a checkpoint
//	9/8 L  epochs wait for the running checkpoint
//	5/4 L  a table that grows within an epoch spills
type budget struct {
	totalBytes int64
	lentBytes  int64 // see Lend
	blocked    bool  // eviction needs a checkpoint to begin

	used    atomic.Int64 // as of the last Tidy, plus the growth that parts have reported
	freezes atomic.Int64

	evictedBytes, spilledBytes atomic.Int64
	diskReads                  int64 // by parts whose own count was cleared
}

// BlockCacheBytes returns the part of a budget that is for Pebble.
func BlockCacheBytes(budget int64) int64 { return budget / 4 }

func (b *budget) tableBytes() int64  { return max(b.totalBytes/2-b.lentBytes, b.totalBytes/8) }
func (b *budget) freezeBytes() int64 { return b.tableBytes() - b.tableBytes()/8 }
func (b *budget) spillBytes() int64  { return b.tableBytes() + b.tableBytes()/4 }
func (b *budget) pieceBytes() int64  { return max(b.tableBytes()/8, 4<<10) }
func (b *budget) prefetchBytes() int { return int(max(b.tableBytes()/32, 1<<10)) }

// Lend says how much of the budget others hold now. The tables make room for it
// at the next Tidy, down to a quarter of their own.
func (s *Store) Lend(bytes int64) { s.budget.lentBytes = bytes }

// SetBudget replaces Config.MemoryBytes from the next Tidy on.
func (s *Store) SetBudget(bytes int64) { s.budget.totalBytes = bytes }

// ScratchDir returns the place for what does not fit in memory. Any goroutine may
// call it on a store that has a disk.
func (s *Store) ScratchDir() *scratch.Dir { return s.disk.scratch }

// MemoryBytes returns the memory that all tables hold.
func (s *Store) MemoryBytes() int64 { return s.usage().memoryBytes + s.copiedBytes() }

func (s *Store) copiedBytes() (bytes int64) {
	for _, c := range s.inFlight {
		bytes += c.copiedBytes
	}
	return bytes
}

func (s *Store) usage() (u usage) {
	for _, t := range s.tables {
		u = u.plus(t.usage())
	}
	return u
}

// Pressing reports whether so much memory is dirty that a checkpoint should begin.
func (s *Store) Pressing() bool {
	return s.budget.blocked || s.spills.files[s.current] != nil || s.usage().dirtyBytes > s.budget.tableBytes()/3
}

// Overloaded reports whether what is dirty or in flight, and so cannot be
// evicted, leaves too little of the budget.
func (s *Store) Overloaded() bool {
	u, limit := s.usage(), s.budget.tableBytes()
	for _, c := range s.inFlight {
		u.dirtyBytes += c.dirtyBytes
	}
	return u.dirtyBytes > limit-limit/4 || u.memoryBytes+s.copiedBytes() > limit+limit/8
}

// Tidy reclaims the memory of dead entries, and evicts clean ones if the store is
// over its budget. Entries and values that tables have returned become invalid.
func (s *Store) Tidy() {
	for _, p := range s.parts {
		p.cache.reclaim()
	}
	if s.disk == nil {
		return
	}
	all := s.tally()
	if all.memoryBytes <= s.budget.freezeBytes() {
		return
	}
	s.freezeDownTo(s.budget.tableBytes() / 3)
	if all.memoryBytes > s.budget.tableBytes() {
		s.evictSegments(all.memoryBytes - s.budget.tableBytes())
	}
	s.tally()
}

// tally measures all memory, as the start from which parts report their growth.
func (s *Store) tally() usage {
	all := usage{memoryBytes: s.copiedBytes()}
	for _, p := range s.parts {
		p.reported = p.cache.usage()
		all = all.plus(p.reported)
	}
	for _, t := range s.shared {
		all = all.plus(t.usage())
	}
	s.budget.used.Store(all.memoryBytes)
	return all
}

// freezeDownTo freezes the largest parts until the own memory of all is within target.
func (s *Store) freezeDownTo(target int64) {
	var own int64
	for _, p := range s.parts {
		own += p.reported.ownBytes()
	}
	if own <= target {
		return
	}
	largestFirst := func(a, b *part) int { return cmp.Compare(b.reported.ownBytes(), a.reported.ownBytes()) }
	for _, p := range slices.SortedFunc(slices.Values(s.parts), largestFirst) {
		p.freeze()
		if own -= p.reported.ownBytes(); own <= target {
			return
		}
	}
}

// evictSegments frees some bytes if it can, from the oldest segments that are durable.
func (s *Store) evictSegments(bytes int64) {
	dirty := false
	for _, t := range byAge(s.parts...) {
		if bytes <= 0 {
			return
		}
		if layers := t.layers(); layers.oldestIsDurable() {
			t.wake()
			bytes -= layers.evictOldest()
		} else {
			dirty = dirty || layers.segments()[0].written == s.current
		}
	}
	s.budget.blocked = dirty && bytes > 0
}

// byAge lists the table of each segment of some parts, oldest segment first.
func byAge(parts ...*part) (tables []layered) {
	type aged struct {
		age   int64
		table layered
	}
	var all []aged
	for _, p := range parts {
		for t := range p.cache.eachTable {
			for _, s := range t.layers().segments() {
				all = append(all, aged{s.age, t})
			}
		}
	}
	slices.SortFunc(all, func(a, b aged) int { return cmp.Compare(a.age, b.age) })
	for _, s := range all {
		tables = append(tables, s.table)
	}
	return tables
}

func (p *part) freeze() {
	for t := range p.cache.eachTable {
		t.freeze()
	}
}

// report adds the part's growth to the store's memory, and returns that.
func (p *part) report() int64 {
	before := p.reported
	p.reported = p.cache.usage()
	return p.store.budget.used.Add(p.reported.memoryBytes - before.memoryBytes)
}

// review keeps the budget within an epoch. It runs on the part's worker, which
// can free no memory but the part's own.
func (p *part) review() {
	s, b := p.store, &p.store.budget
	if s.disk == nil {
		p.credit = math.MaxInt
		return
	}
	share := b.tableBytes() / 8 / int64(max(len(s.parts), 1)) // so that all together stay within an eighth
	p.credit = int(min(max(share/2, 256), 1<<20))
	used := p.report()
	if p.spillFailed == s.current || p.scans > 0 {
		return
	}
	if used > b.spillBytes() {
		if !p.shed() {
			return
		}
		used = p.report()
	}
	if own := p.reported.ownBytes(); used > b.spillBytes() && own > share || used > b.freezeBytes() && own > b.tableBytes()/4 {
		p.freeze()
		p.shed()
		p.report()
	}
}

// shed frees the part's oldest segments while the store is far over its budget.
// If the disk takes none, they stay in memory, and the next checkpoint has them.
func (p *part) shed() (ok bool) {
	b := &p.store.budget
	excess := p.report() - b.spillBytes()
	for _, t := range byAge(p) {
		if excess <= 0 {
			break
		}
		t.wake()
		layers := t.layers()
		excess -= layers.segments()[0].table.ownUsage().memoryBytes
		if layers.oldestIsDurable() {
			layers.evictOldest()
		} else if err := layers.spillOldest(); err != nil {
			p.spillFailed = p.store.current
			p.store.disk.config.Log.Warn().Err(err).Msg("state stays in memory beyond the budget")
			return false
		}
	}
	return true
}
