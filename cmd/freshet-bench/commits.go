package main

import (
	"context"
	"fmt"
	"time"

	"freshet/cmd/blackbox/rig"
)

// reportCommits times single-row commits below an aggregate whose groups are on all nodes.
func (b *bench) reportCommits(ctx context.Context) error {
	t := table{{"From INSERT to its acknowledgement, when idle", "Median, ms", "99th percentile, ms"}}
	schema := []string{"CREATE TABLE t (k int)", createView("v", "SELECT k, count(*) FROM t GROUP BY k")}
	measure := func(name string, s *server, first ...string) error {
		if err := s.run(ctx, first...); err != nil {
			return err
		}
		delays := make([]time.Duration, min(idleCommits, b.events/pieceRows))
		for i := range delays {
			time.Sleep(2 * time.Millisecond)
			began := time.Now()
			if err := s.run(ctx, fmt.Sprintf("INSERT INTO t VALUES (%d)", i)); err != nil {
				return err
			}
			delays[i] = time.Since(began)
		}
		t = append(t, percentiles(name, delays))
		return nil
	}
	if err := b.withServer(ctx, b.scratch, false, func(s *server) error { return measure("A single server", s, schema...) }); err != nil {
		return err
	}
	err := b.withCluster(ctx, 3, rig.Config{}, func(c *cluster) error {
		if err := measure("Three nodes, through the leader", c.server, schema...); err != nil {
			return err
		}
		follower, err := dial(ctx, c.followers()[0].Process())
		if err != nil {
			return err
		}
		defer follower.conn.Close(ctx)
		return measure("Three nodes, through a follower", follower)
	})
	if err == nil {
		t.write(b.out)
	}
	return err
}
