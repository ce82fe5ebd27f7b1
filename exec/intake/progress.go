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

	// Deletes says that a change deletes a key of a table with a watermark, and
	// LastDelete is a time by which all such deletes have taken effect.
	Deletes    bool             `json:",omitzero"`
	LastDelete *types.EventTime `json:",omitzero"`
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
	if p.merge(change); change.Deletes {
		last := p.Watermark
		for _, partition := range p.Partitions {
			last = max(last, partition.Newest)
		}
		if p.LastDelete == nil || last > *p.LastDelete {
			p.LastDelete = &last
		}
	}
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
