package state

import (
	"encoding/binary"
	"errors"
)

// census holds, for each shard of a table or bucket, its number of entries plus
// one. Zero says that the shard has no part in it, which is how a bucket can
// exist for one worker and not for another.
type census [Shards]int64

var errDamagedCensus = errors.New("a table's entry counts are damaged")

func (c *census) decode(record []byte) error {
	for shard := range c {
		n, size := binary.Uvarint(record)
		if size <= 0 {
			return errDamagedCensus
		}
		c[shard], record = int64(n), record[size:]
	}
	if len(record) > 0 {
		return errDamagedCensus
	}
	return nil
}

func (c *census) encode() []byte {
	record := make([]byte, 0, Shards)
	for _, n := range c {
		record = binary.AppendUvarint(record, uint64(n))
	}
	return record
}

func (c *census) add(shard int, entries int64) { c[shard] = max(c[shard], 1) + entries }

func (c *census) count(r shardRange) (entries int64, exists bool) {
	for _, n := range c[r.first:r.end] {
		if n > 0 {
			entries, exists = entries+n-1, true
		}
	}
	return entries, exists
}
