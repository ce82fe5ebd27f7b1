package exec

import (
	"cmp"
	"maps"
	"slices"

	"freshet/exec/flow"
	"freshet/exec/intake"
	"freshet/exec/machine"
	"freshet/exec/op/expiry"
	"freshet/exec/stored"
	"freshet/exec/system"
	"freshet/sql/catalog"
	"freshet/sql/types"
)

func init() {
	defineSystem(2, "accuracy", "relation text, status text, late_rows int8, bad_rows int8, error_rows int8, "+
		"revived_keys int8, missed_matches int8, lost_ranges int8, replay_mismatches int8, partial_history bool, last_cause_at timestamptz, "+
		"imports int8, imported_changes int8", fillAccuracy)
	defineSystem(3, "watermarks", "relation text, reader text, partition text, watermark timestamptz, "+
		"newest_event_time timestamptz, idle bool, node text", fillWatermarks)
	defineSystem(4, "views", "name text, state text, epoch int8, watermark timestamptz, held_back_by text, "+
		"backfill_progress float8, error text", fillViews)
	defineSystem(5, "state_tables", "relation text, operator text, name text, retention text, entries int8, "+
		"memory_bytes int8, disk_bytes int8", fillStateTables)
	defineSystem(6, "checkpoints", "id int8, epoch int8, name text, finished_at timestamptz, duration_ms float8, "+
		"new_bytes int8, total_bytes int8, uploaded bool", fillCheckpoints)
	defineSystem(7, "sources", "relation text, reader text, state text, position int8, lag int8, error text, retention_headroom int8, loading bool", fillSources)
	defineSystem(8, "sinks", "name text, state text, position int8, lag int8, error text", fillSinks)
}

func fillAccuracy(r *reading, out *system.Rows) error {
	for _, relation := range r.version.Relations {
		if relation.Born == 0 || relation.Kind == catalog.System || relation.Kind == catalog.Index {
			continue
		}
		counts := r.version.Accuracy(relation)
		out.Add().Text("relation", relation.DisplayName()).Text("status", counts.Verdict()).
			Int("late_rows", counts.LateRows).Int("bad_rows", counts.BadRows).Int("error_rows", counts.ErrorRows).
			Int("revived_keys", counts.RevivedKeys()).Int("missed_matches", counts.MissedMatches()).Int("lost_ranges", counts.LostRanges).
			Int("replay_mismatches", counts.ReplayMismatches).Bool("partial_history", counts.PartialHistory).
			EventTime("last_cause_at", cmp.Or(types.EventTime(counts.LastCauseMicros), types.NoWatermark)).
			Int("imports", counts.Imports).Int("imported_changes", counts.ImportedChanges)
	}
	return nil
}

// readerName is the view or sink that reads a source, and empty for a table.
func readerName(owner *machine.Relation) string {
	if owner.Plan == nil {
		return ""
	}
	return owner.DisplayName()
}

func fillWatermarks(r *reading, out *system.Rows) error {
	for _, owner := range r.version.Relations {
		for i, feed := range owner.Feeds {
			input := r.version.InputOf(owner, i)
			if feed.Progress == nil || input.Watermark == nil {
				continue
			}
			partitions, nodeOf := feed.Progress.Partitions, r.engine.nodesOf(owner.ID, i)
			if len(partitions) == 0 {
				partitions = map[string]intake.Partition{"": {Watermark: feed.Progress.Watermark, Newest: types.NoWatermark}}
			}
			for _, id := range slices.Sorted(maps.Keys(partitions)) {
				p := partitions[id]
				out.Add().Text("relation", input.DisplayName()).Text("reader", readerName(owner)).Text("partition", p.Name).
					EventTime("watermark", p.Watermark).EventTime("newest_event_time", p.Newest).Bool("idle", p.Idle).Text("node", nodeOf(id))
			}
		}
	}
	return nil
}

func fillViews(r *reading, out *system.Rows) error {
	for _, view := range r.version.Relations {
		if view.Kind != catalog.MaterializedView {
			continue
		}
		state := "running"
		if view.Failure != "" {
			state = "failed"
		} else if view.Born == 0 {
			state = "backfilling"
		}
		slowest, watermark := slowestInput(r.version, view)
		out.Add().Text("name", view.DisplayName()).Text("state", state).Int("epoch", int64(r.version.Epoch)).EventTime("watermark", watermark).
			Text("held_back_by", slowest).Float("backfill_progress", r.version.Filled(view)).Text("error", view.Failure)
	}
	return nil
}

// slowestInput returns the input with the least watermark that a view reads.
func slowestInput(v *machine.Version, view *machine.Relation) (name string, watermark types.EventTime) {
	watermark = types.NoWatermark
	for i, scan := range flow.Scans(view.Plan) {
		for _, mark := range scan.Marks {
			if at := view.Feeds[i].Marks[mark.Column]; name == "" || at < watermark {
				name, watermark = v.InputOf(view, i).DisplayName(), at
			}
		}
	}
	if table, held := view.HeldBack(); table != 0 && held <= watermark {
		return v.Relation(table).DisplayName(), held
	}
	return name, watermark
}

func fillStateTables(r *reading, out *system.Rows) error {
	return r.inspect(func(l *loop) {
		usage := l.machine.Usage()
		for _, view := range l.latest.Relations {
			if view.Plan == nil || view.Failure != "" {
				continue
			}
			for n, tables := range flow.Tables(view.Plan, stored.FirstOperatorID(view.Relation)) {
				for i, id := range tables {
					if view.Plan.Nodes[n].State[i].Audit || view.Plan.Nodes[n].Expire != nil {
						continue
					}
					node := view.Plan.Nodes[n]
					memory, disk := usage.TableBytes(id)
					for _, stamps := range expiry.Tables(id, node) {
						moreMemory, moreDisk := usage.TableBytes(stamps)
						memory, disk = memory+moreMemory, disk+moreDisk
					}
					out.Add().Text("relation", view.DisplayName()).Text("operator", node.Operator()).Text("name", node.State[i].Name).
						Text("retention", string(node.State[i].Retention)).Int("entries", usage.Entries(id)).Int("memory_bytes", memory).Int("disk_bytes", disk)
				}
			}
		}
	})
}

func fillSources(r *reading, out *system.Rows) error {
	readers, _ := r.engine.connectors.running()
	for _, reader := range readers {
		owner := r.version.Relation(reader.owner)
		if reader.progressIn(r.version) == nil {
			continue
		}
		status, progress, state := reader.Status(), owner.Feeds[reader.scan].Progress, "running"
		switch paused := pauseOf(r.version.Relation(reader.source.ID)); {
		case progress.Finished:
			state = "finished"
		case paused != nil:
			state, status.Err = "paused", paused
		case status.Err != nil:
			state = "failing"
		case r.engine.paused(r.version, reader), r.engine.refusing():
			state = "paused"
		}
		var position int64
		for _, p := range progress.Partitions {
			position += p.Offset
		}
		out.Add().Text("relation", r.version.InputOf(owner, reader.scan).DisplayName()).Text("reader", readerName(owner)).Text("state", state).
			Int("position", position).Int("lag", status.Lag).Error("error", status.Err).Bool("loading", loading(owner))
		if status.Expires {
			out.Int("retention_headroom", status.Headroom)
		}
	}
	fillLookups(r, out)
	return nil
}

func fillSinks(r *reading, out *system.Rows) error {
	_, deliveries := r.engine.connectors.running()
	for _, sink := range r.version.Relations {
		if deliveries[sink.ID] == nil || sink.Born == 0 {
			continue
		}
		status, state, lag := deliveries[sink.ID].Status(), "running", sink.LogBytes
		err, delivered := cmp.Or(sink.Err(), status.Err), max(status.Delivered, sink.Delivered)
		if paused := pauseOf(sink); paused != nil && sink.Failure == "" {
			state, err = "paused", paused
		} else if err != nil {
			state = "failing"
		}
		if delivered >= sink.End() {
			lag = 0
		}
		out.Add().Text("name", sink.DisplayName()).Text("state", state).Int("position", int64(delivered)).Int("lag", lag).Error("error", err)
	}
	return nil
}
