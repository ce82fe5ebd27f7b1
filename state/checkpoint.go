package state

import (
	"encoding/binary"
	"slices"
	"sync"
)

// Checkpoint is the changes that Pebble lacks, on their way there.
type Checkpoint struct {
	disk     *disk
	captures []*capture
	ingested int
}

// capture is all that changed in one generation. Each is a checkpoint in its own
// right, so one that failed is simply ingested before the next.
type capture struct {
	epoch     uint64
	changes   []*change
	sections  []section
	deletions []span

	pressed     bool // memory has asked for it
	dirtyBytes  int64
	copiedBytes int64 // memory beyond what the tables hold
	rushed      bool
}

// change is what one worker did to a Keyed or Ordered table, or to a bucket.
type change struct {
	prefix []byte
	shards shardRange
	drop   bool    // the bucket is gone
	run    Run     // its keys start with their shard, and its values refer to values
	values arena   // the table's own, in which it changes nothing that is in flight
	added  []int32 // entries gained, for each of shards

	noted notes // become run and added in the background

	valueBytes int
	warmed     byte // keeps the reads ahead from being compiled away

	spilled []*spilledRun // oldest first, in place of run
}

func (c *capture) change(prefix []byte, shards shardRange) *change {
	ch := &change{prefix: prefix, shards: shards, added: make([]int32, shards.end-shards.first)}
	c.changes = append(c.changes, ch)
	return ch
}

// referenceBytes is the size of a value in change.run: an address and a length.
// A shorter value stands for itself.
const referenceBytes = 12

// put records a write to a key, which earlier generations left with a value if
// stored is set. A key outside the owner's shards panics here.
func (ch *change) put(key []byte, value address, size uint32, stored bool) {
	var reference [referenceBytes]byte
	if size < referenceBytes {
		ch.run.Put(key, ch.values.at(value, size))
	} else {
		ch.run.Put(key, binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(reference[:0], uint64(value)), size))
		ch.valueBytes += int(size)
	}
	if added := &ch.added[int(key[0])-ch.shards.first]; !stored {
		*added++
	}
}

// delete records the removal of a key that earlier generations left with a value.
func (ch *change) delete(key []byte) {
	ch.run.Delete(key)
	ch.added[int(key[0])-ch.shards.first]--
}

// value returns nil for a deletion.
func (ch *change) value(w *write) []byte { return ch.resolve(ch.run.value(w)) }

func (ch *change) resolve(reference []byte) []byte {
	if len(reference) < referenceBytes {
		return reference
	}
	return ch.values.at(address(binary.LittleEndian.Uint64(reference)), binary.LittleEndian.Uint32(reference[8:]))
}

func (s *Store) isInFlight(written generation) bool {
	return written > s.durable && written != s.current
}

// Epoch returns the epoch of the checkpoint that the store reads, or 0.
func (s *Store) Epoch() uint64 { return s.epoch }

// Begin starts a checkpoint of the store as an epoch left it, by noting what is
// dirty. Finish must be called before the next Begin.
func (s *Store) Begin(epoch uint64) *Checkpoint {
	c := &capture{epoch: epoch, pressed: s.Pressing(), dirtyBytes: s.usage().dirtyBytes}
	c.rushed = s.rushes(c)
	s.captureParts(c)
	for _, t := range s.shared {
		t.capture(c)
	}
	for _, ch := range c.changes {
		c.copiedBytes += ch.run.memoryBytes() + ch.noted.runBytes()
	}
	for _, d := range s.dropped {
		if d.written == s.current {
			c.deletions = append(c.deletions, groupSpan(d.group))
		}
	}
	c.deletions, s.droppedTables = append(c.deletions, s.droppedTables...), nil
	c.sections, s.gathered = append(c.sections, s.gathered...), nil
	s.current++
	s.budget.blocked = false
	s.inFlight = append(s.inFlight, c)
	return &Checkpoint{disk: s.disk, captures: slices.Clone(s.inFlight)}
}

// minSharedCaptureBytes is the least that is worth a goroutine for each worker.
const minSharedCaptureBytes = 1 << 20

// captureParts is most of the pause in the epochs, so the workers' parts go side by side.
func (s *Store) captureParts(c *capture) {
	groups := map[int][]*part{}
	for _, p := range s.parts {
		group := 0
		if c.dirtyBytes >= minSharedCaptureBytes {
			group = p.shards.first
		}
		groups[group] = append(groups[group], p)
	}
	var all sync.WaitGroup
	var mu sync.Mutex
	for _, parts := range groups {
		all.Go(func() {
			var own capture
			for _, p := range parts {
				p.cache.capture(&own)
			}
			mu.Lock()
			defer mu.Unlock()
			c.changes = append(c.changes, own.changes...)
		})
	}
	all.Wait()
}

// Write sorts the changes into files, and ingests those atomically once ready
// has returned nil. It may run on any goroutine while the store is in use. It
// returns the size of the files. After an error, the next checkpoint writes what
// this one did not.
func (c *Checkpoint) Write(ready func() error) (newBytes int64, err error) {
	for _, capture := range c.captures[c.ingested:] {
		n, err := c.disk.ingest(capture, ready)
		if err != nil {
			return newBytes, err
		}
		newBytes += n
		c.ingested++
	}
	return newBytes, nil
}

// Skip takes the place of Write if nothing has changed, and reports whether that is so.
// The files then keep the epoch that they have.
func (c *Checkpoint) Skip() bool {
	for _, capture := range c.captures {
		if len(capture.changes)+len(capture.sections)+len(capture.deletions) > 0 {
			return false
		}
	}
	c.ingested = len(c.captures)
	return true
}

// Finish ends a checkpoint whose Write has returned. The store starts to read
// what was ingested, and frees what it no longer needs to hold.
func (s *Store) Finish(c *Checkpoint) {
	if c.ingested == 0 {
		return
	}
	s.closeBase()
	s.base, s.epoch = newBase(s.disk.db), c.captures[c.ingested-1].epoch
	s.durable += generation(c.ingested)
	s.inFlight = slices.Delete(s.inFlight, 0, c.ingested)
	s.dropped = slices.DeleteFunc(slices.Clone(s.dropped), func(d droppedGroup) bool { return d.written <= s.durable })
	for _, t := range s.tables {
		t.landed()
	}
	s.removeSpillFiles(s.durable)
	if excess := s.tally().memoryBytes - s.budget.tableBytes(); excess > 0 {
		s.evictSegments(excess)
		s.tally()
	}
}

func (s *Store) closeBase() {
	for _, p := range s.parts {
		p.closeIter()
	}
	s.base.release()
	s.base = nil
}
