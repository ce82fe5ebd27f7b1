package state

// SameCheckpoint reports whether two snapshots lie on one checkpoint, and so
// share most of their memory.
func (s *Snapshot) SameCheckpoint(other *Snapshot) bool { return s.base == other.base }

// LayerBytes returns the memory that s holds above its checkpoint. Once the next
// checkpoint has landed, only snapshots keep it alive.
func (s *Snapshot) LayerBytes() int64 { return s.versions.layerBytes() }

func (t *versionTree) layerBytes() (bytes int64) {
	if t == nil {
		return 0
	}
	for _, l := range t.version.rows.layers {
		bytes += l.run.memoryBytes()
	}
	for _, e := range t.version.log.entries {
		bytes += e.memoryBytes
	}
	for _, child := range t.children {
		bytes += child.layerBytes()
	}
	return bytes
}
