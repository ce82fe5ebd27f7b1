package op

import (
	"bytes"
	"math"
	"slices"

	"freshet/exec/op/timed"
	"freshet/planner/plan"
	"freshet/sql/types"
	"freshet/state"
)

// history holds the versions of each key: an item for each time at which it
// changed, whose value is a byte of flags and the payload.
type history struct {
	items      *state.Ordered
	superseded *timed.Agenda  // a key, at each time from which it needs no older version
	keys       *state.Ordered // by shard, so that the last watermark can find them
	owner      state.Owner

	missed func(key []byte) error // if set, hears that a key has no version at a time

	name, value []byte
	stale       []int64
}

// The flags of a version. The last two stay when a version replaces another.
const (
	versionAbsent  = 1 << iota // the key has no row
	versionDeleted             // the key was deleted at this time
	versionFound               // what came before is unknown
)

type historyEntry struct {
	time    int64
	flags   byte
	payload []byte // valid until the next use of the table
}

func entryOf(name, value []byte) historyEntry {
	return historyEntry{timed.TimeOf(name), value[0], value[1:]}
}

// backFrom visits the versions at or before a time, newest first.
func (t *history) backFrom(key []byte, time int64, visit func(historyEntry) bool) error {
	t.name = append(timed.AppendTime(t.name[:0], time), 0)
	return t.items.Descend(key, t.name, func(name, value []byte) bool { return visit(entryOf(name, value)) })
}

// at returns the newest version at or before a time.
func (t *history) at(key []byte, time int64) (found historyEntry, ok bool, err error) {
	err = t.backFrom(key, time, func(v historyEntry) bool {
		found, ok = v, true
		return false
	})
	if !ok && err == nil && t.missed != nil {
		err = t.missed(key)
	}
	return found, ok, err
}

func (t *history) first(key []byte) (found historyEntry, ok bool, err error) {
	err = t.items.Ascend(key, nil, func(name, value []byte) bool {
		found, ok = entryOf(name, value), true
		return false
	})
	return found, ok, err
}

// put adds a version, no earlier than its key's last delete. It replaces one of
// the same time.
func (t *history) put(key []byte, time int64, change plan.Change, payload []byte) error {
	var flags byte
	known, successor := false, time
	err := t.backFrom(key, math.MaxInt64, func(v historyEntry) bool {
		known = true
		if v.time == time || v.time > time && v.flags&versionDeleted != 0 {
			time, flags = v.time, v.flags&^versionAbsent
		}
		if v.time > time {
			successor = v.time
		}
		return v.time > time
	})
	if err != nil {
		return err
	}
	switch change {
	case plan.Deleted:
		flags, payload = flags|versionAbsent|versionDeleted, nil
	case plan.Found:
		flags |= versionFound
	case plan.Written:
	}
	shard := state.ShardOf(key)
	if !known {
		err = t.keys.Put(timed.ShardKeys()[shard], key, nil)
	}
	// The version makes an older one stale, and may be older than one itself.
	for _, at := range slices.Compact([]int64{time, max(time, successor)}) {
		if err == nil && (known || change == plan.Deleted) {
			err = t.superseded.Add(shard, &timed.Row{Time: at, Weight: 1, Payload: key})
		}
	}
	if err != nil {
		return err
	}
	t.name, t.value = timed.AppendTime(t.name[:0], time), append(append(t.value[:0], flags), payload...)
	return t.items.Put(key, t.name, t.value)
}

// free deletes the versions that no row at or above a watermark can need.
func (t *history) free(watermark types.EventTime) error {
	err := takePassed(t.superseded, watermark, func(r *timed.Row) error { return t.trim(r.Payload, r.Time, false) })
	if err != nil || watermark != types.EndOfTime {
		return err
	}
	for _, shard := range timed.OwnShards(t.owner) {
		var keys [][]byte
		err := t.keys.Ascend(timed.ShardKeys()[shard], nil, func(key, _ []byte) bool {
			keys = append(keys, bytes.Clone(key))
			return true
		})
		for i := 0; i < len(keys) && err == nil; i++ {
			err = t.trim(keys[i], math.MaxInt64, true)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// trim deletes the versions of a key up to a time. Unless all are to go, it
// keeps the newest of them if that has a row.
func (t *history) trim(key []byte, through int64, all bool) error {
	t.stale = t.stale[:0]
	err := t.backFrom(key, through, func(v historyEntry) bool {
		if all || v.flags&versionAbsent != 0 {
			t.stale = append(t.stale, v.time)
		}
		all = true
		return true
	})
	for i := 0; i < len(t.stale) && err == nil; i++ {
		t.name = timed.AppendTime(t.name[:0], t.stale[i])
		err = t.items.Delete(key, t.name)
	}
	if err != nil || len(t.stale) == 0 {
		return err
	}
	if _, left, err := t.first(key); left || err != nil {
		return err
	}
	return t.keys.Delete(timed.ShardKeys()[state.ShardOf(key)], key)
}
