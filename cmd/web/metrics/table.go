package metrics

// A query gives a series of each of its metrics for each distinct value of its
// labels. Values are aggregates, since two rows can have the same labels: a
// source that one view reads twice, or s.t and public."s.t".
type query struct {
	from    string
	labels  []label
	metrics []metric
}

type label struct{ name, value string }

// A metric whose name ends in _total is a counter. NULL gives no series.
type metric struct{ name, value, help string }

var (
	byName     = label{"relation", "name"}
	byRelation = label{"relation", "relation"}
	byReader   = label{"reader", "reader"}
)

var queries = []query{
	{"freshet.server", nil, []metric{
		{"epoch", "max(epoch)", "The newest epoch."},
		{"workers", "max(workers)", "Workers that run views."},
		{"writes_refused", "max(writes_refused::int)", "1 while writes are refused and sources paused for want of room."},
		{"checkpoint_failing", "max(checkpoint_failing::int)", "1 if the last checkpoint has failed."},
		{"cache_budget_bytes", "max(budget_bytes)", "The share of --memory that tables may hold."},
		{"cache_bytes", "max(memory_bytes)", "What tables hold in memory."},
		{"cache_dirty_bytes", "max(dirty_bytes)", "Changes in memory that the next checkpoint will write."},
		{"cache_evicted_bytes_total", "max(evicted_bytes)", "Memory freed because the disk has the same."},
		{"cache_misses_total", "max(disk_reads)", "Keys that operators had to look for on disk."},
		{"spilled_bytes_total", "max(spilled_bytes)", "Changes written to scratch files."},
		{"scratch_bytes", "max(scratch_bytes)", "The size of the scratch files."},
		{"disk_bytes", "max(disk_bytes)", "The size of all state files."},
		{"block_cache_bytes", "max(block_cache_bytes)", "Blocks of state files in memory."},
		{"block_cache_hits_total", "max(block_cache_hits)", "Blocks found in memory."},
		{"block_cache_misses_total", "max(block_cache_misses)", "Blocks read from state files."},
		{"compaction_debt_bytes", "max(compaction_debt_bytes)", "What compactions have yet to rewrite."},
		{"compaction_wait_seconds_total", "max(throttled_ms) / 1000", "Time that checkpoints have waited for compactions, which slows intake."},
		{"compacted_bytes_total", "max(compacted_bytes)", "What compactions have written."},
	}},
	{"freshet.relations", []label{byName, {"kind", "kind"}}, []metric{
		{"changes_total", "max(changes)", "Rows that a relation has gained or lost; of a source, those that its furthest reader has read."},
		{"stored_rows", "max(stored_rows)", "Rows that a table or view holds."},
		{"watermark_timestamp_seconds", "min(date_part('epoch', watermark))", "The watermark, which is +Inf once all input has ended."},
		{"watermark_lag_seconds", "max(date_part('epoch', watermark_lag))", "How far the watermark is behind the clock."},
	}},
	{"freshet.operators", []label{byRelation}, []metric{
		{"busy_seconds_total", "sum(time_ms) / 1000", "Time that the operators of a view or sink have worked, over all workers."},
		{"state_entries", "coalesce(sum(entries) FILTER (WHERE operator <> 'Store'), 0)", "Entries of operator state."},
		{"state_memory_bytes", "sum(memory_bytes)", "Operator state, result and changelog of a view or sink, in memory."},
		{"state_disk_bytes", "sum(disk_bytes)", "The same on disk."},
	}},
	{"freshet.views", []label{byName}, []metric{
		{"view_failed", "max((state = 'failed')::int)", "1 if a view has stopped with an error."},
		{"view_backfill_ratio", "min(backfill_progress)", "How much of its stored inputs a view has read, from 0 to 1."},
	}},
	{"freshet.sources", []label{byRelation, byReader}, []metric{
		{"source_failing", "max((state = 'failing')::int)", "1 while a reader cannot read."},
		{"source_paused", "max((state = 'paused')::int)", "1 while a reader is paused, by hand or by a backlog."},
		{"source_lag", "sum(lag)", "Input that waits: bytes of files or of PostgreSQL's log, Kafka offsets, or rows."},
		{"source_retention_headroom", "min(retention_headroom)", "Offsets between a Kafka reader and the oldest record that is left."},
	}},
	{"freshet.sinks", []label{byName}, []metric{
		{"sink_failing", "max((state = 'failing')::int)", "1 while a sink cannot deliver."},
		{"sink_paused", "max((state = 'paused')::int)", "1 while a sink is paused."},
		{"sink_backlog_bytes", "max(lag)", "Changes that a sink has yet to deliver."},
		{"sink_epoch", "max(position)", "The last epoch that a sink has delivered."},
	}},
	// These fall at RESET ACCURACY, and not always to zero, so they are no counters.
	{"freshet.accuracy", []label{byRelation}, []metric{
		{"inexact", "max((status = 'inexact')::int)", "1 if something was left out of a relation or of its inputs."},
		{"late_rows", "max(late_rows)", "Rows rejected as late, there or upstream."},
		{"bad_rows", "max(bad_rows)", "Rows rejected as malformed, or for a missing or future time."},
		{"error_rows", "max(error_rows)", "Rows on which an expression fails."},
		{"revived_keys", "max(revived_keys)", "Keys that came back after a TTL had dropped them."},
		{"missed_matches", "max(missed_matches)", "Rows that an interval join's bounds left unmatched."},
		{"lost_ranges", "max(lost_ranges)", "Stretches of input that were gone before they were read."},
		{"replay_mismatches", "max(replay_mismatches)", "Epochs that recovery computed differently."},
		{"imported_changes", "max(imported_changes)", "Rows of state that an import has added or removed."},
	}},
	{"(SELECT * FROM freshet.checkpoints WHERE duration_ms IS NOT NULL ORDER BY epoch DESC LIMIT 1) newest", nil, []metric{
		{"checkpoint_timestamp_seconds", "max(date_part('epoch', finished_at))", "When the last checkpoint ended. An idle server takes none."},
		{"checkpoint_duration_seconds", "max(duration_ms) / 1000", "How long it took."},
		{"checkpoint_written_bytes", "max(new_bytes)", "What it wrote."},
		{"checkpoint_size_bytes", "max(total_bytes)", "Its size, with what earlier ones wrote."},
	}},
	{lastRecovery("kind <> 'rebalance'"), nil, []metric{
		{"recovery_timestamp_seconds", "max(date_part('epoch', started_at))", "When the last restart, restore or failover began."},
		{"recovery_duration_seconds", "max(duration_ms) / 1000", "How long it took."},
		{"recovery_replayed_epochs", "max(replayed_epochs)", "Epochs of the journal that it replayed."},
	}},
	{"freshet.backup", nil, []metric{
		{"backup_failing", "max((state IN ('failing', 'fenced'))::int)", "1 while the backup fails, or is fenced off."},
		{"backup_epoch", "max(uploaded_epoch)", "The last epoch that is in the backup."},
	}},
	{"freshet.nodes WHERE role <> 'single'", []label{{"node", "name"}}, []metric{
		{"node_leader", "max((role = 'leader')::int)", "1 for the node that leads the cluster."},
		{"node_active", "max((state = 'active')::int)", "1 if a node is connected and may have shards."},
		{"node_missing", "max((state = 'missing')::int)", "1 while the leader has lost a node whose lease still holds."},
		{"node_drained", "max((state IN ('draining', 'drained'))::int)", "1 from DRAIN NODE until RESUME NODE or a restart."},
		{"node_start_timestamp_seconds", "max(date_part('epoch', started_at))", "When a node's process started."},
		{"node_shards", "max(shards)", "How many of the 256 shards a node has."},
		{"node_memory_bytes", "max(memory_bytes)", "The state of its shards in memory."},
		{"node_disk_bytes", "max(disk_bytes)", "The state of its shards in files."},
		{"node_unfetched_bytes", "max(unfetched_bytes)", "What it has yet to fetch of those from the object store."},
		{"node_sent_bytes_total", "max(sent_bytes)", "What it has sent to other nodes."},
		{"node_received_bytes_total", "max(received_bytes)", "What it has received from other nodes."},
		{"node_heartbeat_gap_p50_seconds", "max(heartbeat_gap_p50_ms) / 1000", "The median time between two answered renewals of its lease."},
		{"node_heartbeat_gap_p99_seconds", "max(heartbeat_gap_p99_ms) / 1000", "The 99th percentile of that time."},
		{"node_heartbeat_gap_p999_seconds", "max(heartbeat_gap_p999_ms) / 1000", "The 99.9th percentile of that time."},
		{"node_heartbeat_gap_max_seconds", "max(heartbeat_gap_max_ms) / 1000", "The longest such time since the node started."},
		{"node_lease_timeout_seconds", "max(lease_timeout_ms) / 1000", "The gap at which a node loses its lease."},
	}},
	{lastRecovery("kind = 'failover'"), nil, []metric{
		{"failover_timestamp_seconds", "max(date_part('epoch', started_at))", "When the last failover began."},
		{"failover_duration_seconds", "max(duration_ms) / 1000", "How long it took."},
		{"failover_moved_shards", "max(shards)", "Shards that it gave to other nodes."},
		{"failover_moved_bytes", "max(bytes)", "The size of their files."},
	}},
	{lastRecovery("kind = 'rebalance'"), nil, []metric{
		{"rebalance_timestamp_seconds", "max(date_part('epoch', started_at))", "When the last finished rebalance began."},
		{"rebalance_duration_seconds", "max(duration_ms) / 1000", "How long it took."},
		{"rebalance_pause_seconds", "max(pause_ms) / 1000", "The longest time for which it held up epochs."},
		{"rebalance_moved_shards", "max(shards)", "Shards that it moved."},
		{"rebalance_moved_bytes", "max(bytes)", "The size of their files."},
	}},
}

func lastRecovery(condition string) string {
	return "(SELECT * FROM freshet.recoveries WHERE " + condition + " ORDER BY started_at DESC LIMIT 1) newest"
}
