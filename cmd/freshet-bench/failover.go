package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"freshet/cmd/blackbox/launch"
	"freshet/cmd/blackbox/rig"
)

// loss is a kill -9 of one of three nodes.
type loss struct {
	name              string
	leader, restarted bool
}

var losses = []loss{
	{"A follower, started again at once", false, true},
	{"The leader, started again at once", true, true},
	{"A follower, for good", false, false},
	{"The leader, for good", true, false},
}

// reportFailovers kills nodes of one cluster, which has the smallest size of state.
func (b *bench) reportFailovers(ctx context.Context) error {
	t := table{{"Killed", "To the first acknowledged commit, s", "Lease timeout, s", "Shards moved"}}
	err := b.withState(ctx, 3, slices.Min(b.sizes), func(c *cluster, keys int) error {
		var writers []*writer
		for _, l := range losses {
			if err := c.mend(ctx); err != nil {
				return err
			}
			victim, survivor := c.followers()[0], c.followers()[1]
			if l.leader {
				victim = c.leader
			}
			w := startWriter(ctx, survivor, keys)
			took, err := b.failOver(ctx, w, victim, l.restarted)
			if w.stop(); err != nil {
				return err
			}
			shards, err := c.afterFailover(ctx, l)
			if err != nil {
				return err
			}
			writers, t = append(writers, w), append(t, []string{l.name, seconds(took), number(b.leaseTimeout.Seconds()), fmt.Sprint(shards)})
			fmt.Fprintln(b.progress, t[len(t)-1])
			if err := c.checkProbes(ctx, writers...); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		t.write(b.out)
	}
	return err
}

// mend starts the nodes that are stopped, and waits until they have their share.
func (c *cluster) mend(ctx context.Context) error {
	if err := rig.Start(slices.DeleteFunc(c.Nodes(), (*rig.Node).Running)...); err != nil {
		return err
	}
	return c.settle(ctx, 3)
}

// failOver returns the time from a kill to the acknowledgement of a commit that was sent after it.
func (b *bench) failOver(ctx context.Context, w *writer, victim *rig.Node, restarted bool) (time.Duration, error) {
	// Then there is a journal to replay.
	if _, err := w.await(ctx, time.Now().Add(b.watch/5), launch.Patience); err != nil {
		return 0, err
	}
	killed := time.Now()
	if err := victim.Kill(); err != nil {
		return 0, err
	}
	dead := time.Now()
	if restarted {
		if err := rig.Start(victim); err != nil {
			return 0, err
		}
	}
	commits, err := w.await(ctx, dead, 2*b.leaseTimeout+launch.Patience)
	if err != nil {
		return 0, err
	}
	return commits[len(commits)-1].acknowledged.Sub(killed), nil
}

// afterFailover connects again, and returns how many shards the last one has moved.
func (c *cluster) afterFailover(ctx context.Context, l loss) (shards float64, err error) {
	nodes := 2
	if l.restarted {
		nodes = 3
	}
	if err := c.settle(ctx, nodes); err != nil {
		return 0, err
	}
	err = c.scan(ctx, "SELECT coalesce(shards, 0) FROM freshet.recoveries WHERE kind <> 'rebalance' ORDER BY started_at DESC LIMIT 1", &shards)
	return shards, err
}
