package kafka

import (
	"encoding/json"
	"errors"
)

const positionVersion = 1

// position is how far a partition has been read. It is stored as JSON.
type position struct {
	Version int
	Topic   string `json:",omitzero"` // the topic's ID, which changes when it is created again
	Offset  int64  // of the next record
	Last    *mark  `json:",omitzero"` // the last record that was read
	Stop    *int64 `json:",omitzero"` // where a source that does not follow ends

	// Halted is set once a gap after Offset has been counted. It is how often
	// SKIP LOST had run by then.
	Halted *int `json:",omitzero"`
}

// mark names a record, so that a new leader can be asked whether it has it.
type mark struct {
	Offset      int64
	LeaderEpoch int32
}

func (p position) encode() []byte {
	p.Version = positionVersion
	data, _ := json.Marshal(p) // no field can fail
	return data
}

func decodePosition(data []byte) (p position, err error) {
	if json.Unmarshal(data, &p) != nil || p.Version != positionVersion || p.Offset < 0 {
		return position{}, errors.New("a stored Kafka position is damaged, or comes from a newer Freshet")
	}
	return p, nil
}
