package intake

import (
	"maps"

	"freshet/sql/types"
)

// Progress is how far a reader has come. It is stored as JSON.
type Progress struct {
	Watermark  types.EventTime
	Finished   bool                 `json:",omitzero"` // a bounded source has ended
	Idle       bool                 `json:",omitzero"` // all has been silent for the idle timeout
	Partitions map[string]Partition `json:",omitzero"` // by the connector's ID
}

// Partition is how far one partition has been read.
type Partition struct {
	Name      string // for people
	Position  []byte // the connector's
	Offset    int64  // for people: bytes or records read
	Watermark types.EventTime
	Newest    types.EventTime
	Idle      bool `json:",omitzero"` // it does not hold the watermark back
	Gone      bool `json:",omitzero"` // in a change: forget the partition
}

// NewProgress returns the progress of a reader that has read nothing.
func NewProgress() Progress { return Progress{Watermark: types.NoWatermark} }

// Apply moves p on by a change, which names only the partitions that moved.
func (p *Progress) Apply(change Progress) {
	p.merge(change)
	for id, partition := range change.Partitions {
		if partition.Gone {
			delete(p.Partitions, id)
		}
	}
}

// merge makes one change of p and a later one.
func (p *Progress) merge(change Progress) {
	p.Watermark, p.Finished, p.Idle = change.Watermark, change.Finished, change.Idle
	if p.Partitions == nil {
		p.Partitions = map[string]Partition{}
	}
	maps.Copy(p.Partitions, change.Partitions)
}
