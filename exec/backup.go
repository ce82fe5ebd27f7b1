package exec

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"freshet/checkpoint"
	"freshet/checkpoint/backup"
	"freshet/exec/machine"
	"freshet/exec/system"
	"freshet/sql"
	"freshet/sql/catalog"
)

const maxCheckpointNameBytes = 256

func init() {
	defineSystem(60, "backup", "location text, state text, uploaded_epoch int8, uploaded_at timestamptz, unfetched_bytes int8, error text", fillBackup)
}

// Checkpoint takes a checkpoint, and waits until it is complete and in the backup.
func (e *Engine) Checkpoint(ctx context.Context) error {
	if err := e.takeCheckpoint(ctx); err != nil {
		return err
	}
	return e.upload(ctx, "the checkpoint is complete")
}

// KeepCheckpoint is Checkpoint for one that is kept under a name.
func (e *Engine) KeepCheckpoint(ctx context.Context, name string) error {
	if len(name) > maxCheckpointNameBytes {
		return sql.Errorf(sql.ProgramLimitExceeded, sql.NoPos, "the name of a checkpoint can have at most %d bytes", maxCheckpointNameBytes)
	}
	if err := e.takeCheckpoint(ctx); err != nil {
		return err
	}
	switch err := e.dir.Shelved().Keep(name, e.config.Now()); {
	case errors.Is(err, checkpoint.ErrNameTaken):
		return sql.Errorf(sql.DuplicateObject, sql.NoPos, "checkpoint %q already exists", name).
			WithHint("Choose another name, or use DROP CHECKPOINT first.")
	case errors.Is(err, checkpoint.ErrTooManyNames):
		return sql.Errorf(sql.ProgramLimitExceeded, sql.NoPos, "at most %d checkpoints can have names", checkpoint.MaxNames).
			WithHint("Use DROP CHECKPOINT on one that freshet.checkpoints lists.")
	case err != nil && e.config.Cluster != nil:
		return e.interrupted(err)
	case err != nil:
		return sql.Errorf(sql.IOError, sql.NoPos, "could not keep checkpoint %q: %v", name, err)
	}
	return e.upload(ctx, "the checkpoint is kept")
}

// DropCheckpoint removes a named checkpoint, from the backup too.
func (e *Engine) DropCheckpoint(ctx context.Context, name string, ifExists bool, notice func(sql.Notice)) error {
	err := e.dir.Shelved().Drop(name)
	switch missing := sql.Errorf(sql.UndefinedObject, sql.NoPos, "checkpoint %q does not exist", name); {
	case errors.Is(err, checkpoint.ErrNoSuchName) && ifExists:
		notice(sql.Notice{Code: sql.SuccessfulCompletion, Message: missing.Message + ", skipping"})
		return nil
	case errors.Is(err, checkpoint.ErrNoSuchName):
		return missing.WithHint("freshet.checkpoints lists the names.")
	case err != nil && e.config.Cluster != nil:
		return e.interrupted(err)
	case err != nil:
		return sql.Errorf(sql.IOError, sql.NoPos, "could not drop checkpoint %q: %v", name, err)
	}
	return e.upload(ctx, "the checkpoint is dropped")
}

// upload waits until the backup has what was done to the checkpoints.
func (e *Engine) upload(ctx context.Context, done string) error {
	if e.dir.Uploads() == nil {
		return nil
	}
	switch err := e.dir.Uploads().Sync(ctx); {
	case err == nil || ctx.Err() != nil:
		return err
	case backup.Refused(err):
		return sql.Errorf(sql.ObjectNotInPrerequisiteState, sql.NoPos, "%s on this server only: %v", done, err)
	default:
		return sql.Errorf(sql.IOError, sql.NoPos, "%s on this server, but the backup is failing: %v", done, err).
			WithHint("The upload is retried. freshet.backup shows how far it is.")
	}
}

// Restored reports whether this start was the first after a restore.
func (e *Engine) Restored() bool { return e.restored }

// New reports whether there was nothing to recover at this start.
func (e *Engine) New() bool { return e.new }

// HasCheckpoint reports whether one has a name.
func (e *Engine) HasCheckpoint(name string) bool {
	return slices.ContainsFunc(e.dir.Shelved().Images(), func(i backup.Image) bool { return i.Name == name })
}

// leap starts the timeline of a restored directory.
func (e *Engine) leap(m *machine.Machine, l checkpoint.Leap, r machine.Recovery, began time.Time) error {
	now := e.config.Now()
	r.Restore, r.Took, r.Workers, r.Mismatches = true, time.Since(began), e.config.Workers, m.Mismatches()
	r.StartedMicros, r.ReplayedEpochs = now.Add(-r.Took).UnixMicro(), int64(l.From-r.CheckpointEpoch)
	if err := m.Leap(machine.Gap(l), now.UnixMicro(), r, blind); err != nil {
		return err
	}
	e.restored = true
	e.config.Log.Info().Uint64("restored_epoch", l.From).Uint64("epoch", l.To).Msg("starting a new timeline")
	return m.Save()
}

// blind reports whether a sink's target cannot tell which epochs it holds.
func blind(sink *catalog.Relation) bool { return strings.EqualFold(sink.Connector.Name, "webhook") }

// checkNotLost refuses to continue a changelog after an epoch of another timeline.
func checkNotLost(v *machine.Version, epoch uint64) error {
	gap, lost := v.Lost(epoch)
	if !lost {
		return nil
	}
	return sql.Errorf(sql.ObjectNotInPrerequisiteState, sql.NoPos, "epoch %d was lost in a restore", epoch).
		WithDetail("The server went back to epoch %d, and continued with epoch %d.", gap.From, gap.To).
		WithHint("Start again with a snapshot.")
}

// uploadedPositions returns what gives the positions of a capture that the backup
// holds, or nil without a backup. Until it knows of any, it gives that of a new table.
func (e *Engine) uploadedPositions(owner *machine.Relation) func() [][]byte {
	if e.dir.Uploads() == nil {
		return nil
	}
	var mu sync.Mutex
	var epoch uint64 // of pending
	uploaded, pending := [][]byte{nil}, [][]byte{nil}
	return func() [][]byte {
		mu.Lock()
		defer mu.Unlock()
		if m := e.dir.Uploads().Status().Manifest; m.Epoch() >= epoch {
			v := e.versions.peek()
			uploaded, pending, epoch = pending, nil, v.Epoch
			for _, r := range mates(v, owner) {
				pending = append(pending, positionOf(r))
			}
			if m.Epoch() >= epoch {
				uploaded = pending
			}
		}
		return uploaded
	}
}

func fillBackup(r *reading, out *system.Rows) error {
	dir := r.engine.dir
	if dir.Uploads() == nil {
		return nil
	}
	status, state := dir.Uploads().Status(), "running"
	if backup.Refused(status.Err) {
		state = "fenced"
	} else if status.Err != nil {
		state = "failing"
	}
	out.Add().Text("location", status.Location).Text("state", state).Int("unfetched_bytes", dir.UnfetchedBytes()).Error("error", status.Err)
	if status.Manifest.Head != nil {
		out.Int("uploaded_epoch", int64(status.Manifest.Epoch())).Time("uploaded_at", status.CommittedAt)
	}
	return nil
}

// fillCheckpoints lists the recent checkpoints and the named ones, by epoch.
func fillCheckpoints(r *reading, out *system.Rows) error {
	recent, named := map[uint64]finishedCheckpoint{}, map[uint64][]backup.Image{}
	err := r.inspect(func(l *loop) {
		for _, c := range l.checkpoints.history {
			recent[c.Epoch] = c
		}
	})
	for _, image := range r.engine.dir.Shelved().Images() {
		named[image.Epoch] = append(named[image.Epoch], image)
	}
	var m backup.Manifest
	if w := r.engine.dir.Uploads(); w != nil {
		m = w.Status().Manifest
	}
	for _, epoch := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(recent)), maps.Keys(named))))) {
		c, measured := recent[epoch]
		row := func(name string, at time.Time, bytes int64, uploaded bool) {
			out.Add().Int("id", int64(epoch)).Int("epoch", int64(epoch)).Text("name", name).Time("finished_at", at).Bool("uploaded", uploaded)
			if measured {
				out.Millis("duration_ms", c.Duration).Int("new_bytes", c.NewBytes)
				bytes = c.TotalBytes
			}
			out.Int("total_bytes", bytes)
		}
		if len(named[epoch]) == 0 {
			row("", c.at, 0, m.Head != nil && m.Head.Epoch >= epoch)
		}
		for _, image := range named[epoch] {
			row(image.Name, image.TakenAt, image.Bytes(), slices.ContainsFunc(m.Named, func(i backup.Image) bool { return i.Name == image.Name && i.Epoch == epoch }))
		}
	}
	return err
}
