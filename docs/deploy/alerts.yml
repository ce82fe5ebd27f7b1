# Example rules for a Prometheus job named freshet. Tune the bounds to your pipelines.
groups:
  - name: freshet
    rules:
      - alert: FreshetDown
        expr: up{job="freshet"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Freshet does not answer, or is still recovering"}

      - alert: FreshetRestarting
        expr: changes(freshet_recovery_timestamp_seconds[30m]) >= 3
        labels: {severity: warning}
        annotations: {summary: "Freshet keeps restarting; see its log"}

      - alert: FreshetWritesRefused
        expr: freshet_writes_refused == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "Writes are refused; check the disk"}

      - alert: FreshetCheckpointFailing
        expr: freshet_checkpoint_failing == 1
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Checkpoints fail; see the log"}

      - alert: FreshetBackupFailing
        expr: freshet_backup_failing == 1
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "New commits are not backed up; see freshet.backup"}

      - alert: FreshetViewFailed
        expr: freshet_view_failed == 1
        labels: {severity: critical}
        annotations: {summary: "View {{ $labels.relation }} has stopped; see freshet.views"}

      - alert: FreshetSourceFailing
        expr: max without (reader) (freshet_source_failing) == 1
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.relation }} cannot be read; see freshet.sources"}

      - alert: FreshetSinkFailing
        expr: freshet_sink_failing == 1
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Sink {{ $labels.relation }} cannot deliver; see freshet.sinks"}

      # At 256 MiB its sources pause.
      - alert: FreshetSinkBacklog
        expr: freshet_sink_backlog_bytes > 128 * 1024 * 1024
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Sink {{ $labels.relation }} is far behind"}

      # A view whose input has ended has no lag, and never fires this.
      - alert: FreshetViewStale
        expr: freshet_watermark_lag_seconds{kind=~"materialized view|sink"} > 900
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.relation }} is behind the clock; see held_back_by in freshet.views"}

      - alert: FreshetRowsLeftOut
        expr: delta(freshet_late_rows[15m]) > 0 or delta(freshet_bad_rows[15m]) > 0 or delta(freshet_error_rows[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "Rows are left out of {{ $labels.relation }}; see freshet.rejected_rows"}

      # It fires until ALTER ... RESET ACCURACY.
      - alert: FreshetDataLost
        expr: freshet_lost_ranges > 0 or freshet_replay_mismatches > 0
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.relation }} has lost input or was recovered differently; see freshet.accuracy"}

      - alert: FreshetStateGrowing
        expr: freshet_state_entries > 1e6 and freshet_state_entries > 1.5 * (freshet_state_entries offset 1d)
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "The state of {{ $labels.relation }} has grown by half in a day; see freshet.state_tables"}

      - alert: FreshetCompactionBehind
        expr: freshet_compaction_debt_bytes > 1e9 and freshet_compaction_debt_bytes > freshet_disk_bytes
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "Compaction does not keep up; the disk or the cores are too slow"}

  # A single server has none of these series.
  - name: freshet-cluster
    rules:
      - alert: FreshetFailover
        expr: time() - freshet_failover_timestamp_seconds < 900
        labels: {severity: warning}
        annotations: {summary: "The cluster has failed over; see cause in freshet.recoveries"}

      - alert: FreshetNodeMissing
        expr: freshet_node_missing == 1
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "Node {{ $labels.node }} reaches etcd, but the leader does not reach it"}

      # Raise the bound to the number of nodes that your load needs, plus one.
      - alert: FreshetNoSpareNode
        expr: sum without (node) (freshet_node_active) < 2
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "No node is left to take over; see freshet.nodes"}

      - alert: FreshetHeartbeatsLate
        expr: freshet_node_heartbeat_gap_p999_seconds > 0.5 * freshet_node_lease_timeout_seconds
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Node {{ $labels.node }} comes close to losing its lease; check its load and etcd, or raise --lease-timeout"}
