package exec

import (
	"errors"
	"time"

	"freshet/checkpoint"
	"freshet/exec/machine"
	"freshet/exec/system"
)

func init() {
	defineSystem(21, "recoveries", "kind text, started_at timestamptz, duration_ms float8, checkpoint_epoch int8, "+
		"replayed_epochs int8, replay_mismatches int8, workers int8, cause text, shards int8, bytes int8, pause_ms float8", fillRecoveries)
	defineSystem(22, "state_history", "relation text, measured_at timestamptz, epoch int8, entries int8, stored_rows int8, "+
		"memory_bytes int8, disk_bytes int8", fillStateHistory)
}

// checkpointNow takes a checkpoint before the loop runs, and reports whether it
// could be written. If not, the loop will try again, and say why.
func checkpointNow(m *machine.Machine, dir checkpoint.Home) (written bool, err error) {
	if err := m.Save(); err != nil {
		return false, err
	}
	dir.Begin()
	return dir.Finish().Err == nil, nil
}

// noteRecovery journals a start, unless there was nothing to recover.
func (e *Engine) noteRecovery(r machine.Recovery, began time.Time) {
	if e.new || e.restored {
		return
	}
	r.Change = e.config.Change
	e.journalRecovery(r, began)
}

// NoteRebalance adds one that has just ended to freshet.recoveries.
func (e *Engine) NoteRebalance(began time.Time, c machine.Change) {
	e.journalRecovery(machine.Recovery{Change: c}, began)
}

func (e *Engine) journalRecovery(r machine.Recovery, began time.Time) {
	r.Took, r.Workers = time.Since(began), e.config.Workers
	r.StartedMicros = e.config.Now().Add(-r.Took).UnixMicro()
	err := e.submit(&request{alone: true, run: func(d *draft) error {
		d.record.Recovery = &r
		return nil
	}})
	if err != nil {
		e.config.Log.Warn().Err(err).Msg("could not add a row to freshet.recoveries")
	}
}

func fillRecoveries(r *reading, out *system.Rows) error {
	var all []machine.Recovery
	var unread error
	err := r.inspect(func(l *loop) { all, unread = l.machine.Recoveries() })
	for _, one := range all {
		out.Add().Text("kind", recoveryKind(one)).Int("started_at", one.StartedMicros).Millis("duration_ms", one.Took).
			Int("workers", int64(one.Workers)).Text("cause", one.Cause)
		if one.Failover || one.Rebalance {
			out.Int("shards", int64(one.Shards)).Int("bytes", one.Bytes)
		}
		if one.Rebalance {
			out.Millis("pause_ms", one.Pause)
			continue
		}
		if one.Failover { // no epoch runs until it is over
			out.Millis("pause_ms", one.Took)
		}
		out.Int("checkpoint_epoch", int64(one.CheckpointEpoch)).Int("replayed_epochs", one.ReplayedEpochs).Int("replay_mismatches", one.Mismatches)
	}
	return errors.Join(err, unread)
}

func recoveryKind(r machine.Recovery) string {
	switch {
	case r.Restore:
		return "restore"
	case r.Rebalance:
		return "rebalance"
	case r.Failover:
		return "failover"
	}
	return "restart"
}

func fillStateHistory(r *reading, out *system.Rows) error {
	var read func() ([]machine.Size, error)
	if err := r.inspect(func(l *loop) { read = l.machine.Sizes(r.clockMicros()) }); err != nil {
		return err
	}
	sizes, err := read()
	for _, size := range sizes {
		if relation := r.version.Relation(size.Relation); relation != nil {
			out.Add().Text("relation", relation.DisplayName()).Int("measured_at", size.Micros).Int("epoch", int64(size.Epoch)).Int("entries", size.Entries).
				Int("stored_rows", size.StoredRows).Int("memory_bytes", size.MemoryBytes).Int("disk_bytes", size.DiskBytes)
		}
	}
	return err
}
