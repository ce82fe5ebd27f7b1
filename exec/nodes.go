package exec

import (
	"context"
	"os"

	"freshet/exec/system"
	"freshet/sql"
	"freshet/state"
)

func init() {
	defineSystem(111, "nodes", "name text, role text, state text, address text, version text, workers int8, parcels int8, shards int8, "+
		"started_at timestamptz, memory_bytes int8, disk_bytes int8, unfetched_bytes int8, sent_bytes int8, received_bytes int8, "+
		"heartbeat_gap_p50_ms float8, heartbeat_gap_p99_ms float8, heartbeat_gap_p999_ms float8, heartbeat_gap_max_ms float8, "+
		"lease_timeout_ms float8", fillNodes)
}

// Drain moves all shards off a node and waits for that, or else lets it have some
// again. The end of ctx ends only the waiting.
func (e *Engine) Drain(ctx context.Context, node string, drained bool) error {
	if e.config.Cluster == nil {
		return sql.Errorf(sql.ObjectNotInPrerequisiteState, sql.NoPos, "this server is not part of a cluster").
			WithHint("Only the nodes of freshet serve --cluster can be drained and resumed.")
	}
	return e.config.Cluster.Drain(ctx, node, drained)
}

func fillNodes(r *reading, out *system.Rows) error {
	cluster := r.engine.config.Cluster
	if cluster == nil {
		return fillSingleNode(r, out)
	}
	for _, n := range cluster.Nodes(r.ctx) {
		role := "follower"
		if n.Leader {
			role = "leader"
		}
		out.Add().Text("name", n.Name).Text("role", role).Text("state", string(n.State)).Text("address", n.Address).Text("version", n.Version).
			Int("workers", int64(n.Workers)).Int("parcels", int64(n.Parcels)).Int("shards", int64(n.Shards)).Time("started_at", n.StartedAt)
		f := n.Figures
		if f == nil {
			continue
		}
		out.Int("memory_bytes", f.MemoryBytes).Int("disk_bytes", f.DiskBytes).Int("unfetched_bytes", f.UnfetchedBytes).
			Int("sent_bytes", f.SentBytes).Int("received_bytes", f.ReceivedBytes).Millis("lease_timeout_ms", f.LeaseTimeout)
		if f.GapMax > 0 { // or else its lease has not been renewed yet
			out.Millis("heartbeat_gap_p50_ms", f.GapP50).Millis("heartbeat_gap_p99_ms", f.GapP99).
				Millis("heartbeat_gap_p999_ms", f.GapP999).Millis("heartbeat_gap_max_ms", f.GapMax)
		}
	}
	return context.Cause(r.ctx)
}

func fillSingleNode(r *reading, out *system.Rows) error {
	host, _ := os.Hostname() // NULL if it has none
	return r.inspect(func(l *loop) {
		s := l.dir.Store().Stats()
		out.Add().Text("name", host).Text("role", "single").Text("state", string(NodeActive)).Text("version", l.config.Version).
			Int("workers", int64(l.config.Workers)).Int("shards", state.Shards).Time("started_at", l.openedAt).
			Int("memory_bytes", s.MemoryBytes).Int("disk_bytes", s.DiskBytes)
	})
}
