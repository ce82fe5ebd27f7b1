package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"freshet/cmd/blackbox/launch"
	"freshet/cmd/blackbox/rig"
)

const (
	wideRowBytes = 1000
	// The writer commits this many rows at this pace, or as fast as it can if that is slower.
	probeRows = 20
	probePace = 10 * time.Millisecond
)

// withState is withCluster with a join that holds some gigabytes of random letters,
// and stores one row. Each row of the table probes meets one of its keys.
func (b *bench) withState(ctx context.Context, nodes int, gigabytes float64, work func(c *cluster, keys int) error) error {
	keys := max(1, int(gigabytes*1e9/wideRowBytes))
	return b.withCluster(ctx, nodes, rig.Config{}, func(c *cluster) error {
		began := time.Now()
		err := c.run(ctx, fmt.Sprintf(`CREATE SOURCE wide (k int8, letters text) WITH (connector = 'generator', rows = %d, partitions = 6,
			fields.k.kind = 'sequence', fields.k.min = 1, fields.k.max = %[1]d, fields.letters.length = %d)`, keys, wideRowBytes),
			"CREATE TABLE probes (k int8, letter text)",
			createView("met", "SELECT count(*) AS n, sum(strpos(letters, letter)) FROM wide JOIN probes USING (k)"), "FLUSH", "CHECKPOINT")
		if err != nil {
			return err
		}
		fmt.Fprintf(b.progress, "%g GB of state on %d nodes: built in %s s\n", gigabytes, nodes, seconds(time.Since(began)))
		return work(c, keys)
	})
}

// writer inserts probes for random keys through one node, and connects again after an error.
type writer struct {
	stop func() // waits for the commit under way

	mu       sync.Mutex
	commits  []commit
	doubtful int   // commits that ended in an error
	err      error // the last
}

type commit struct{ sent, acknowledged time.Time }

func startWriter(ctx context.Context, through *rig.Node, keys int) *writer {
	running, cancel := context.WithCancel(ctx)
	var done sync.WaitGroup
	w := &writer{stop: func() {
		cancel()
		done.Wait()
	}}
	process := through.Process()
	done.Go(func() {
		for ; running.Err() == nil; time.Sleep(probePace) {
			if s, err := dial(running, process); err == nil {
				w.write(ctx, running, s, keys)
				_ = s.conn.Close(ctx) // it may be broken
			}
		}
	})
	return w
}

func (w *writer) write(ctx, running context.Context, s *server, keys int) {
	for rows := make([]string, probeRows); running.Err() == nil; {
		for i := range rows {
			rows[i] = fmt.Sprintf("(%d, 'a')", 1+rand.IntN(keys))
		}
		patient, cancel := context.WithTimeout(ctx, movePatience)
		sent := time.Now()
		err := s.run(patient, "INSERT INTO probes VALUES "+strings.Join(rows, ", "))
		cancel()
		w.mu.Lock()
		if err == nil {
			w.commits = append(w.commits, commit{sent, time.Now()})
		} else {
			w.doubtful, w.err = w.doubtful+1, err
		}
		if w.mu.Unlock(); err != nil {
			return
		}
		time.Sleep(probePace - time.Since(sent))
	}
}

// await returns the commits so far, up to the first that was sent after a time.
func (w *writer) await(ctx context.Context, after time.Time, patience time.Duration) ([]commit, error) {
	for ; ctx.Err() == nil; time.Sleep(probePace) {
		w.mu.Lock()
		commits, err := w.commits, w.err
		w.mu.Unlock()
		if i := slices.IndexFunc(commits, func(c commit) bool { return c.sent.After(after) }); i >= 0 {
			return commits[:i+1], nil
		}
		if time.Since(after) > patience {
			return nil, fmt.Errorf("no commit for %v; the last error was: %w", patience, err)
		}
	}
	return nil, ctx.Err()
}

// longestGap returns the longest time between two acknowledgements while work runs.
func (w *writer) longestGap(ctx context.Context, work func() error) (longest time.Duration, err error) {
	before, err := w.await(ctx, time.Now(), launch.Patience)
	if err != nil {
		return 0, err
	}
	if err := work(); err != nil {
		return 0, err
	}
	commits, err := w.await(ctx, time.Now(), launch.Patience)
	for i := len(before); i < len(commits); i++ {
		longest = max(longest, commits[i].acknowledged.Sub(commits[i-1].acknowledged))
	}
	return longest, err
}

// checkProbes fails unless the join has met each row of the table once, and that has
// all that some stopped writers were told it has.
func (c *cluster) checkProbes(ctx context.Context, writers ...*writer) error {
	var least, most int
	for _, w := range writers {
		least, most = least+len(w.commits)*probeRows, most+(len(w.commits)+w.doubtful)*probeRows
	}
	var met, stored float64
	err := c.scan(ctx, "SELECT n, (SELECT count(*) FROM probes) FROM met", &met, &stored)
	if err == nil && (met != stored || int(stored) < least || int(stored) > most) {
		err = fmt.Errorf("of %d rows sent and %d acknowledged, the table has %.0f and the join has met %.0f", most, least, stored, met)
	}
	return err
}
