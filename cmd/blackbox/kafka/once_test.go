//go:build integration

package kafka

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// pipeline reads a topic, and writes it to another whole and to a third as
// groups that come and go.
func pipeline(t *testing.T) *rig {
	r := newRig(t, kfake.SeedTopics(4, "in", "copy", "groups"), kfake.DataDir(t.TempDir()))
	r.Must("CREATE TABLE t (n int)" + r.with("in"))
	r.Must("CREATE MATERIALIZED VIEW v AS SELECT n % 50 AS k, count(*) AS c FROM t GROUP BY 1 HAVING count(*) % 3 <> 0 OR n % 50 = 0")
	r.Must("CREATE SINK copy FROM t" + r.with("copy") + "FORMAT PLAIN")
	r.Must("CREATE SINK groups FROM v" + r.with("groups") + "FORMAT UPSERT")
	return r
}

// load produces 1, 2, ... until it is stopped, and then returns the last.
func (r *rig) load() (stop func() int) {
	client, last := r.client(kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond })), 0
	ctx, cancel := context.WithCancel(r.Context())
	var producer sync.WaitGroup
	producer.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
			for _, value := range numbers(last+1, last+13) {
				client.Produce(r.Context(), &kgo.Record{Topic: "in", Partition: rand.Int32N(4), Value: []byte(value)}, func(_ *kgo.Record, err error) {
					if err != nil {
						r.Error(err)
					}
				})
			}
			last += 13
		}
	})
	return func() int {
		cancel()
		producer.Wait()
		r.check(client.Flush(r.Context()))
		return last
	}
}

func (r *rig) expectOnce(last int) {
	r.flush()
	r.expect("SELECT count(*), count(DISTINCT n), max(n) FROM t", fmt.Sprint(last, last, last))
	copies := r.committed("copy")
	slices.Sort(copies)
	if all := len(copies); all != last || len(slices.Compact(copies)) != last {
		r.Errorf("%d rows came out as %d records", last, all)
	}
	groups := map[string]string{}
	for _, record := range r.committed("groups") {
		if key, value, _ := strings.Cut(record, "="); value == "NULL" {
			delete(groups, key)
		} else {
			groups[key] = value
		}
	}
	r.expect(`SELECT '{"k":' || k || ',"c":' || c || '}' AS j FROM v ORDER BY j`, slices.Sorted(maps.Values(groups))...)
}

func TestExactlyOnceAcrossKills(t *testing.T) {
	r := pipeline(t)
	stop := r.load()
	for i := range 12 {
		time.Sleep(rand.N(500 * time.Millisecond))
		if r.crash(); i%4 == 0 {
			r.cluster.ShufflePartitionLeaders()
		}
	}
	r.expectOnce(stop())
}

func TestExactlyOnceAcrossBrokerRestarts(t *testing.T) {
	r := pipeline(t)
	r.Must("CREATE TABLE other (n int); CREATE MATERIALIZED VIEW others AS SELECT count(*) FROM other")
	stop := r.load()
	for i := range 2 {
		time.Sleep(300*time.Millisecond + rand.N(200*time.Millisecond))
		r.cluster.Close()
		r.eventually("SELECT state FROM freshet.sources", "failing")
		r.Must("INSERT INTO other VALUES (1)")
		r.expect("CHECKPOINT; SELECT * FROM others", fmt.Sprint(i+1))
		r.startCluster()
		r.flush()
	}
	r.expectOnce(stop())
	r.expect("SELECT state FROM freshet.sources UNION SELECT state FROM freshet.sinks", "running")
}
