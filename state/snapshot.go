package state

import (
	"math"
	"slices"
	"sync/atomic"
)

// Snapshot is one version of all Rows and Logs: a Pebble snapshot and the
// layers above it. Reading it never blocks an epoch or waits for one. It is safe
// for concurrent use, and starts with one reference.
type Snapshot struct {
	base     *base
	versions *versionTree
	dropped  []droppedGroup
	refs     atomic.Int64
}

// Snapshot returns the present contents of all Rows and Logs. Its cost follows
// the number of tables that changed since the last one.
func (s *Store) Snapshot() *Snapshot {
	for _, t := range s.unpublished {
		p := t.published()
		s.versions, p.stale = s.versions.with(p.id, p.id.path(), t.version()), false
	}
	clear(s.unpublished)
	s.unpublished = s.unpublished[:0]
	snapshot := &Snapshot{base: s.base.retain(), versions: s.versions, dropped: s.dropped}
	snapshot.refs.Store(1)
	return snapshot
}

// Retain adds a reference.
func (s *Snapshot) Retain() { s.refs.Add(1) }

// Release drops a reference. The last one frees the snapshot.
func (s *Snapshot) Release() {
	switch refs := s.refs.Add(-1); {
	case refs == 0:
		s.base.release()
	case refs < 0:
		panic("state: snapshot released too often")
	}
}

// Rows returns a reader of a table, to be closed before the last Release.
func (s *Snapshot) Rows(id TableID) *RowReader { return newRowReader(id, s.version(id).rows, s.base) }

// ScanLog is Log.Scan as of the snapshot.
func (s *Snapshot) ScanLog(id TableID, after uint64, visit func(epoch uint64, record []byte) bool) error {
	return s.version(id).log.scan(id, s.base, after, visit)
}

func (s *Snapshot) version(id TableID) version {
	if v := s.versions.find(id); v != nil {
		return *v
	}
	if slices.ContainsFunc(s.dropped, func(d droppedGroup) bool { return d.group == id.Group }) {
		return version{}
	}
	// The table is not open, so it is whatever the checkpoint holds.
	return version{rowsVersion{onDisk: true}, logVersion{baseLast: math.MaxUint64}}
}

// version is an immutable view of a Rows table or of a Log.
type version struct {
	rows rowsVersion
	log  logVersion
}

// sharedTable is a table that snapshots can read.
type sharedTable interface {
	table
	version() version
	published() *publisher
}

// publisher tells the store when a shared table has a new version.
type publisher struct {
	store *Store
	id    TableID
	stale bool // the store knows
}

func (p *publisher) published() *publisher { return p }

func (p *publisher) touch(t sharedTable) {
	if !p.stale {
		p.stale = true
		p.store.unpublished = append(p.store.unpublished, t)
	}
}

// versionTree is an immutable map. Each level branches on two bits of a table's
// hash, and an update copies only the nodes on its way.
type versionTree struct {
	id       TableID
	version  *version
	children [4]*versionTree
}

func (id TableID) path() uint64 {
	return (uint64(id.Group)<<32 | uint64(id.Index)) * 0x9e3779b97f4a7c15
}

func (t *versionTree) find(id TableID) *version {
	for path := id.path(); t != nil; t, path = t.children[path>>62], path<<2 {
		if t.id == id {
			return t.version
		}
	}
	return nil
}

func (t *versionTree) with(id TableID, path uint64, v version) *versionTree {
	n := versionTree{id: id}
	if t != nil {
		n = *t
	}
	if n.id == id {
		n.version = new(v)
	} else {
		n.children[path>>62] = n.children[path>>62].with(id, path<<2, v)
	}
	return &n
}
