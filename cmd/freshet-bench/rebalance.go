package main

import (
	"context"
	"fmt"
	"time"

	"freshet/cmd/blackbox/rig"
)

// reportRebalances adds a third node and drains it again, while a client writes.
func (b *bench) reportRebalances(ctx context.Context) error {
	t := table{{
		"State on disk, MB", "Nodes", "Shards moved", "MB moved", "Duration, s",
		"Longest pause, ms", "Longest gap between a client's commits, ms", "The same without a rebalance, ms",
	}}
	for _, gigabytes := range b.sizes {
		err := b.withState(ctx, 2, gigabytes, func(c *cluster, keys int) error {
			rows, err := b.growAndShrink(ctx, c, keys)
			t = append(t, rows...)
			return err
		})
		if err != nil {
			return err
		}
	}
	t.write(b.out)
	return nil
}

func (b *bench) growAndShrink(ctx context.Context, c *cluster, keys int) (rows table, err error) {
	w := startWriter(ctx, c.leader, keys)
	defer w.stop()
	calm, err := w.longestGap(ctx, func() error {
		time.Sleep(b.watch)
		return nil
	})
	if err != nil {
		return nil, err
	}
	third, err := c.NewNode()
	if err != nil {
		return nil, err
	}
	measure := func(name string, change func(rebalances string) error) error {
		var stateBytes, since, shards, bytes, tookMillis, pauseMillis float64
		if err := c.scan(ctx, "SELECT sum(disk_bytes), date_part('epoch', now()) FROM freshet.nodes", &stateBytes, &since); err != nil {
			return err
		}
		rebalances := fmt.Sprintf("FROM freshet.recoveries WHERE kind = 'rebalance' AND date_part('epoch', started_at) > %f", since)
		gap, err := w.longestGap(ctx, func() error { return change(rebalances) })
		if err != nil {
			return err
		}
		err = c.scan(ctx, "SELECT sum(shards), sum(bytes), sum(duration_ms), max(pause_ms) "+rebalances, &shards, &bytes, &tookMillis, &pauseMillis)
		rows = append(rows, []string{
			number(stateBytes / 1e6), name, fmt.Sprint(shards), number(bytes / 1e6), number(tookMillis / 1000),
			number(pauseMillis), number(gap.Seconds() * 1000), number(calm.Seconds() * 1000),
		})
		fmt.Fprintln(b.progress, rows[len(rows)-1])
		return err
	}
	err = measure("2 to 3", func(rebalances string) error {
		if err := rig.Start(third); err != nil {
			return err
		}
		if err := c.settle(ctx, 3); err != nil {
			return err
		}
		return c.await(ctx, "SELECT sum(shards) >= (SELECT min(shards) FROM freshet.nodes) "+rebalances)
	})
	if err == nil {
		err = measure("3 to 2", func(string) error { return c.run(ctx, "ALTER SYSTEM DRAIN NODE '"+third.Name+"'") })
	}
	if err != nil {
		return nil, err
	}
	if w.stop(); w.err != nil {
		return nil, fmt.Errorf("a commit failed: %w", w.err)
	}
	return rows, c.checkProbes(ctx, w)
}
