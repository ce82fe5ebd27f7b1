// Package audit holds the evidence that a bound has cost accuracy: which keys
// have left an operator's state, and by how much the bound fell short.
//
// Everything here is small, and the same for any number of workers and on replay.
package audit

import (
	"encoding/binary"
	"math"
	"sort"
	"sync"

	"freshet/state"
	"freshet/state/keyset"
)

// Fingerprint stands for a key. Its first byte is the shard that keeps it.
type Fingerprint uint64

// Of returns the fingerprint of a key that chooses its own shard.
func Of(key []byte) Fingerprint { return Fingerprint(keyset.Hash(key)) }

// In returns the fingerprint moved to a shard, for a key of which only a part
// chooses the shard.
func (f Fingerprint) In(shard int) Fingerprint { return f<<8>>8 | Fingerprint(shard)<<56 }

// The first bits of a fingerprint choose its page, so a page lies in one shard.
// A full set takes 4 MiB, and the first page fills at about 150,000 keys.
const (
	pageBits    = 12
	pages       = 1 << pageBits
	pageEntries = 64

	limitBytes = 8
	entryBytes = 16
)

func (f Fingerprint) page() int { return int(f >> (64 - pageBits)) }

// pageKeys holds, for each page, a key of the page's shard.
var pageKeys = sync.OnceValue(func() *[pages][2]byte {
	const perShard = pages / state.Shards
	var keys [pages][2]byte
	var found [state.Shards]int
	for n := range math.MaxUint16 {
		key := [2]byte{byte(n >> 8), byte(n)}
		if shard := state.ShardOf(key[:]); found[shard] < perShard {
			keys[shard*perShard+found[shard]] = key
			found[shard]++
		}
	}
	return &keys
})

// Departed is one worker's part of a bounded set of the keys that have left some
// state, each with a time. A full page keeps its least fingerprints, which are a
// sample by hash: a key that is found did leave, and a key outside the sample
// costs one comparison.
//
// Calls of Add commute, and so do calls of Take. An operator whose rows come in no
// fixed order must therefore do all of an epoch's Takes before its Adds.
//
// A page is stored as the greatest fingerprint that it admits, and then pairs of
// fingerprint and time in order, all in 8 little-endian bytes.
type Departed struct {
	table   *state.Keyed
	keys    *[pages][2]byte
	sampled *bool
	barred  [pages]Fingerprint // the complement of each page's limit, once it has been read
	scratch []byte
}

// OpenDeparted opens a table that the plan marks with Audit. It sets *sampled
// whenever a key falls outside the sample.
func OpenDeparted(store *state.Store, id state.TableID, owner state.Owner, sampled *bool) *Departed {
	return &Departed{table: store.Keyed(id, owner), keys: pageKeys(), sampled: sampled}
}

// Outside reports whether a key is known to be outside the sample, so that the
// other methods would do nothing with it.
func (d *Departed) Outside(f Fingerprint) bool {
	if f > ^d.barred[f.page()] {
		*d.sampled = true
		return true
	}
	return false
}

// seek returns the page of f, or nil if that does not admit f, and the offset at
// which f is or belongs.
func (d *Departed) seek(f Fingerprint) (page []byte, at int, found bool, err error) {
	if d.Outside(f) {
		return nil, 0, false, nil
	}
	page, ok, err := d.table.Get(d.keys[f.page()][:])
	if !ok {
		return emptyPage, limitBytes, false, err
	}
	if d.barred[f.page()] = ^fingerprintAt(page, 0); d.Outside(f) {
		return nil, 0, false, nil
	}
	at = limitBytes + entryBytes*sort.Search(len(page)/entryBytes, func(i int) bool { return fingerprintAt(page, limitBytes+i*entryBytes) >= f })
	return page, at, at < len(page) && fingerprintAt(page, at) == f, nil
}

var emptyPage = binary.LittleEndian.AppendUint64(nil, math.MaxUint64)

func fingerprintAt(page []byte, at int) Fingerprint {
	return Fingerprint(binary.LittleEndian.Uint64(page[at:]))
}

func timeAt(page []byte, at int) int64 { return int64(binary.LittleEndian.Uint64(page[at+8:])) }

func (d *Departed) write(f Fingerprint, page []byte) error {
	d.scratch = page
	entry, err := d.table.Find(d.keys[f.page()][:])
	if err == nil {
		d.table.Set(entry, page)
	}
	return err
}

// Add notes that a key left at a time. Of several times it keeps the latest.
func (d *Departed) Add(f Fingerprint, micros int64) error {
	old, at, found, err := d.seek(f)
	if old == nil || err != nil || found && timeAt(old, at) >= micros {
		return err
	}
	page := binary.LittleEndian.AppendUint64(append(d.scratch[:0], old[:at]...), uint64(f))
	page = binary.LittleEndian.AppendUint64(page, uint64(micros))
	if found {
		at += entryBytes
	}
	page = append(page, old[at:]...)
	if last := len(page) - entryBytes; last == limitBytes+pageEntries*entryBytes {
		limit := fingerprintAt(page, last) - 1
		binary.LittleEndian.PutUint64(page, uint64(limit))
		page, d.barred[f.page()], *d.sampled = page[:last], ^limit, true
	}
	return d.write(f, page)
}

// Find returns the time at which a key left, if it did and is in the sample.
func (d *Departed) Find(f Fingerprint) (micros int64, ok bool, err error) {
	page, at, found, err := d.seek(f)
	if !found {
		return 0, false, err
	}
	return timeAt(page, at), true, nil
}

// Take is Find, and forgets the key.
func (d *Departed) Take(f Fingerprint) (micros int64, ok bool, err error) {
	page, at, found, err := d.seek(f)
	if !found {
		return 0, false, err
	}
	micros = timeAt(page, at)
	return micros, true, d.write(f, append(append(d.scratch[:0], page[:at]...), page[at+entryBytes:]...))
}
