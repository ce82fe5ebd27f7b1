# Unit tests of the example rules, for `promtool test rules`. Series have a sample a minute.
rule_files: [../../../docs/deploy/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="freshet"}', values: '1x9 0x9'}
    alert_rule_test:
      - {alertname: FreshetDown, eval_time: 11m}
      - alertname: FreshetDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: freshet, severity: critical}
            exp_annotations: {summary: "Freshet does not answer, or is still recovering"}
  - interval: 1m
    input_series:
      - {series: 'freshet_recovery_timestamp_seconds', values: '1x4 2x4 3x4 4x40'}
    alert_rule_test:
      - {alertname: FreshetRestarting, eval_time: 14m}
      - {alertname: FreshetRestarting, eval_time: 50m}
      - alertname: FreshetRestarting
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Freshet keeps restarting; see its log"}
  - interval: 1m
    input_series:
      - {series: 'freshet_writes_refused', values: '0 1 0 1x9'}
    alert_rule_test:
      - {alertname: FreshetWritesRefused, eval_time: 2m}
      - alertname: FreshetWritesRefused
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Writes are refused; check the disk"}
  - interval: 1m
    input_series:
      - {series: 'freshet_checkpoint_failing', values: '1x3 0 1x9'}
    alert_rule_test:
      - {alertname: FreshetCheckpointFailing, eval_time: 6m}
      - alertname: FreshetCheckpointFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Checkpoints fail; see the log"}
  - interval: 1m
    input_series:
      - {series: 'freshet_backup_failing', values: '1x3 0 1x9'}
    alert_rule_test:
      - {alertname: FreshetBackupFailing, eval_time: 6m}
      - alertname: FreshetBackupFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "New commits are not backed up; see freshet.backup"}
  - interval: 1m
    input_series:
      - {series: 'freshet_view_failed{relation="r"}', values: '0 1'}
    alert_rule_test:
      - {alertname: FreshetViewFailed, eval_time: 0m}
      - alertname: FreshetViewFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {relation: r, severity: critical}
            exp_annotations: {summary: "View r has stopped; see freshet.views"}
  - interval: 1m
    input_series:
      - {series: 'freshet_source_failing{relation="r",reader="a"}', values: '0 1x9'}
      - {series: 'freshet_source_failing{relation="r",reader="b"}', values: '0 1x9'}
    alert_rule_test:
      - {alertname: FreshetSourceFailing, eval_time: 5m}
      - alertname: FreshetSourceFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {relation: r, severity: critical}
            exp_annotations: {summary: "r cannot be read; see freshet.sources"}
  - interval: 1m
    input_series:
      - {series: 'freshet_sink_failing{relation="r"}', values: '1x3 0 1x9'}
    alert_rule_test:
      - {alertname: FreshetSinkFailing, eval_time: 6m}
      - alertname: FreshetSinkFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {relation: r, severity: critical}
            exp_annotations: {summary: "Sink r cannot deliver; see freshet.sinks"}
  - interval: 1m
    input_series:
      - {series: 'freshet_sink_backlog_bytes{relation="r"}', values: '1e8x9 2e8x9'}
    alert_rule_test:
      - {alertname: FreshetSinkBacklog, eval_time: 14m}
      - alertname: FreshetSinkBacklog
        eval_time: 15m
        exp_alerts:
          - exp_labels: {relation: r, severity: warning}
            exp_annotations: {summary: "Sink r is far behind"}
  - interval: 1m
    input_series:
      - {series: 'freshet_watermark_lag_seconds{relation="r",kind="materialized view"}', values: '0+60x40'}
      - {series: 'freshet_watermark_lag_seconds{relation="t",kind="table"}', values: '0+60x40'}
    alert_rule_test:
      - {alertname: FreshetViewStale, eval_time: 25m}
      - alertname: FreshetViewStale
        eval_time: 26m
        exp_alerts:
          - exp_labels: {relation: r, kind: materialized view, severity: warning}
            exp_annotations: {summary: "r is behind the clock; see held_back_by in freshet.views"}
  - interval: 1m
    input_series:
      - {series: 'freshet_late_rows{relation="r"}', values: '9x19 3x19 4x29'}
    alert_rule_test:
      - {alertname: FreshetRowsLeftOut, eval_time: 19m}
      - {alertname: FreshetRowsLeftOut, eval_time: 21m}
      - {alertname: FreshetRowsLeftOut, eval_time: 60m}
      - alertname: FreshetRowsLeftOut
        eval_time: 41m
        exp_alerts:
          - exp_labels: {relation: r, severity: warning}
            exp_annotations: {summary: "Rows are left out of r; see freshet.rejected_rows"}
  - interval: 1m
    input_series:
      - {series: 'freshet_lost_ranges{relation="r"}', values: '0 1x29 0'}
    alert_rule_test:
      - {alertname: FreshetDataLost, eval_time: 0m}
      - {alertname: FreshetDataLost, eval_time: 31m}
      - alertname: FreshetDataLost
        eval_time: 30m
        exp_alerts:
          - exp_labels: {relation: r, severity: critical}
            exp_annotations: {summary: "r has lost input or was recovered differently; see freshet.accuracy"}
  - interval: 1m
    input_series:
      - {series: 'freshet_state_entries{relation="r"}', values: '2e6x1499 4e6x99'}
    alert_rule_test:
      - {alertname: FreshetStateGrowing, eval_time: 24h59m}
      - alertname: FreshetStateGrowing
        eval_time: 26h
        exp_alerts:
          - exp_labels: {relation: r, severity: warning}
            exp_annotations: {summary: "The state of r has grown by half in a day; see freshet.state_tables"}
  - interval: 1m
    input_series:
      - {series: 'freshet_compaction_debt_bytes', values: '2e9x59 9e9x59'}
      - {series: 'freshet_disk_bytes', values: '5e9x119'}
    alert_rule_test:
      - {alertname: FreshetCompactionBehind, eval_time: 59m}
      - {alertname: FreshetCompactionBehind, eval_time: 89m}
      - alertname: FreshetCompactionBehind
        eval_time: 90m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Compaction does not keep up; the disk or the cores are too slow"}
  - interval: 1m
    input_series:
      - {series: 'freshet_failover_timestamp_seconds', values: '_x5 270x30'}
    alert_rule_test:
      - {alertname: FreshetFailover, eval_time: 4m}
      - {alertname: FreshetFailover, eval_time: 20m}
      - alertname: FreshetFailover
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The cluster has failed over; see cause in freshet.recoveries"}
  - interval: 1m
    input_series:
      - {series: 'freshet_node_active{node="a"}', values: '1x30'}
      - {series: 'freshet_node_active{node="b"}', values: '1x14 0x15'}
      - {series: 'freshet_node_missing{node="b"}', values: '0x14 1x15'}
    alert_rule_test:
      - {alertname: FreshetNodeMissing, eval_time: 16m}
      - alertname: FreshetNodeMissing
        eval_time: 17m
        exp_alerts:
          - exp_labels: {node: b, severity: warning}
            exp_annotations: {summary: "Node b reaches etcd, but the leader does not reach it"}
      - {alertname: FreshetNoSpareNode, eval_time: 24m}
      - alertname: FreshetNoSpareNode
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "No node is left to take over; see freshet.nodes"}
  - interval: 1m
    input_series:
      - {series: 'freshet_node_heartbeat_gap_p999_seconds{node="a"}', values: '4x9 6x9'}
      - {series: 'freshet_node_lease_timeout_seconds{node="a"}', values: '10x19'}
    alert_rule_test:
      - {alertname: FreshetHeartbeatsLate, eval_time: 14m}
      - alertname: FreshetHeartbeatsLate
        eval_time: 15m
        exp_alerts:
          - exp_labels: {node: a, severity: warning}
            exp_annotations: {summary: "Node a comes close to losing its lease; check its load and etcd, or raise --lease-timeout"}
