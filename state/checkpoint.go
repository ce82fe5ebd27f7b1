package state

// Checkpoint is a copy of all that changed in one generation.
type Checkpoint struct {
	changes []*change
}

// change is what one worker did to a Keyed or Ordered table, or to a bucket.
type change struct {
	prefix []byte
	shards shardRange
	drop   bool    // all earlier entries are gone
	run    Run     // its keys start with their shard
	added  []int32 // entries gained, for each of the shards
}

func (c *Checkpoint) change(prefix []byte, shards shardRange) *change {
	ch := &change{prefix: prefix, shards: shards}
	c.changes = append(c.changes, ch)
	return ch
}

// add records a write to a key, which the disk side has if stored is set.
func (ch *change) add(key, value []byte, live, stored bool) {
	if ch.added == nil {
		ch.added = make([]int32, Shards)
	}
	if !live {
		ch.run.Delete(key)
		ch.added[key[0]]--
		return
	}
	ch.run.Put(key, value)
	if !stored {
		ch.added[key[0]]++
	}
}
