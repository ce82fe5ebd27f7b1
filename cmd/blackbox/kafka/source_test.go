//go:build integration

package kafka

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestMetadataAndBadRecords(t *testing.T) {
	r := newRig(t, kfake.SeedTopics(2, "in"))
	r.kcat("a:{\"n\": 1}\nb:{\"n\": \"many\"}\n", "-P", "-t", "in", "-p", "1", "-K", ":", "-H", "trace=t1", "-z", "gzip")
	r.kcat(`{"n": 3, "k": "a field is no key"}`, "-P", "-t", "in", "-p", "0")
	r.Must(`CREATE TABLE t (n int) INCLUDE key text AS k INCLUDE partition AS p INCLUDE offset AS o INCLUDE timestamp AS at
		INCLUDE header 'trace' text AS trace` + r.with("in") + "; FLUSH")
	r.expect("SELECT n, k, p, o, trace, at > now() - INTERVAL '1 hour' FROM t ORDER BY n", "1 a 1 0 t1 t", "3 NULL 0 0 NULL t")
	r.expect("SELECT reason, data, position FROM freshet.rejected_rows", `malformed {"n": "many"} in/1:1`)
	r.expect("SELECT state, position, lag, retention_headroom FROM freshet.sources", "running 3 0 1")
}

func TestUpsertsAndTombstones(t *testing.T) {
	r := newRig(t, kfake.SeedTopics(3, "in"))
	r.Must("CREATE TABLE t (id int PRIMARY KEY, v text NOT NULL)" + r.with("in") + "FORMAT UPSERT ENCODE JSON")
	r.kcat(`{"id":1}|{"id":1,"v":"a"}
{"id":2}|{"id":2,"v":"b"}
{"id":1}|{"id":1,"v":"c"}
{"id":2}|
{"id":9}|
`, "-P", "-t", "in", "-K", "|", "-Z")
	r.expect("FLUSH; SELECT * FROM t", "1 c")
	r.expect("SELECT status FROM freshet.accuracy WHERE relation = 't'", "exact")
}

func TestStartsAndNewPartitions(t *testing.T) {
	r := newRig(t, kfake.SeedTopics(1, "in"))
	client := r.client()
	for n := range 3 {
		record := &kgo.Record{Topic: "in", Value: fmt.Appendf(nil, `{"n": %d}`, n+1), Timestamp: time.Date(2025, 1, n+1, 0, 0, 0, 0, time.UTC)}
		r.check(client.ProduceSync(t.Context(), record).FirstErr())
	}
	r.Must("CREATE TABLE whole (n int)" + r.with("in"))
	r.Must("CREATE TABLE timed (n int)" + r.with("in", "start = '2025-01-02'"))
	r.Must("CREATE TABLE bounded (n int)" + r.with("in", "follow = false"))
	r.Must("CREATE TABLE recent (n int)" + r.with("in", "scan.startup.mode = 'latest'"))
	r.server.Crash()
	r.produce("in", 0, numbers(4, 4)...)
	_, err := kadm.NewClient(client).CreatePartitions(t.Context(), 1, "in")
	r.check(err)
	r.produce("in", 1, numbers(5, 5)...)
	r.server.Start()
	r.Conn = r.server.Connect()
	r.Must("FLUSH")
	for table, want := range map[string]string{"whole": "{1,2,3,4,5}", "timed": "{2,3,4,5}", "bounded": "{1,2,3}", "recent": "{4,5}"} {
		r.expect("SELECT array_agg(n ORDER BY n) FROM "+table, want)
	}
	r.expect("SELECT relation FROM freshet.sources WHERE state = 'finished'", "bounded")
}

func TestEachPartitionHasAWatermark(t *testing.T) {
	r := newRig(t, kfake.SeedTopics(2, "in"))
	r.produce("in", 0, `{"ts": "2025-01-01 00:10:00"}`)
	r.produce("in", 1, `{"ts": "2025-01-01 00:00:10"}`, `{"ts": "2025-01-01 00:01:10"}`, `{"ts": "2025-01-01 00:00:20"}`)
	r.Must("CREATE SOURCE s (ts timestamp, WATERMARK FOR ts AS ts)" + r.with("in"))
	r.Must("CREATE MATERIALIZED VIEW v AS SELECT window_start, count(*) FROM TUMBLE(s, ts, INTERVAL '1 minute') GROUP BY 1 EMIT ON WINDOW CLOSE; FLUSH")
	r.expect("SELECT * FROM v", "2025-01-01 00:00:00 1")
	r.expect("SELECT reason, position FROM freshet.rejected_rows", "late in/1:2")
}

func TestOnlyCommittedRecordsAreRead(t *testing.T) {
	r := newRig(t, kfake.SeedTopics(1, "in"))
	r.Must("CREATE TABLE t (n int)" + r.with("in"))
	client := r.client(kgo.TransactionalID("writer"))
	for n, commit := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		r.check(client.BeginTransaction())
		r.produceWith(client, "in", 0, numbers(n, n)...)
		r.expect(fmt.Sprintf("FLUSH; SELECT count(*) FROM t WHERE n = %d", n), "0")
		r.check(client.EndTransaction(t.Context(), commit))
	}
	r.expect("FLUSH; SELECT n FROM t", "1")
	r.expect("SELECT lag FROM freshet.sources", "0")
}

func TestLostRecordsStopTheSource(t *testing.T) {
	r := newRig(t, kfake.SeedTopics(2, "in"))
	r.produce("in", 0, numbers(0, 1)...)
	r.Must("CREATE SOURCE s (n int)" + r.with("in") + "; CREATE MATERIALIZED VIEW v AS SELECT n FROM s; FLUSH")
	r.server.Stop()
	r.produce("in", 0, numbers(2, 6)...)
	r.check(r.cluster.DeleteRecords("in", 0, 5))
	r.server.Start()
	for range 2 {
		r.crash()
		r.refused("FLUSH", "55000", "offsets 2 to 4 were deleted")
		r.eventually("SELECT status, lost_ranges FROM freshet.accuracy WHERE relation = 'v'", "inexact 1")
		r.expect("SELECT state, retention_headroom FROM freshet.sources", "failing -3")
	}
	r.Must("ALTER SOURCE s SKIP LOST; FLUSH")
	r.expect("SELECT array_agg(n ORDER BY n) FROM v", "{0,1,5,6}")
	r.refused("ALTER SOURCE s SKIP LOST", "55000", "no lost")

	// The permission does not reach the next loss.
	r.server.Stop()
	r.check(r.cluster.DeleteTopic("in"))
	r.check(r.cluster.CreateTopic("in", 1, nil))
	r.produce("in", 0, numbers(10, 19)...)
	r.server.Start()
	r.Conn = r.server.Connect()
	r.refused("FLUSH", "55000", "created again")
	r.eventually("SELECT lost_ranges FROM freshet.accuracy WHERE relation = 'v'", "3")
	r.expect("ALTER SOURCE s SKIP LOST; FLUSH; SELECT count(*) FROM v", "14")
}

func TestCreateSaysWhatIsWrong(t *testing.T) {
	r := newRig(t, kfake.SeedTopics(1, "in"))
	r.refused("CREATE SOURCE s (n int)"+r.with("absent"), "42704", "Create the topic")
	r.refused("CREATE SOURCE s (n int)"+r.with("a,b"), "22023", "one topic")
	r.refused("CREATE SOURCE s (n int)"+r.with("in", "start = 'soon'"), "22023", "earliest")
	r.refused("CREATE SOURCE s (n int)"+r.with("in", "stard = 'latest'"), "22023", `"start"`)
	r.refused("CREATE SOURCE s (n int)"+r.with("in", "tls_ca_file = '../outside.pem'"), "42501", "")
	r.refused("CREATE SOURCE s (n int) INCLUDE color AS c"+r.with("in"), "22023", "timestamp")
	r.refused("CREATE SOURCE s (n int) INCLUDE key AS k WITH (connector = 'generator')", "0A000", "Kafka")
	r.refused("CREATE SINK k AS SELECT 1 AS n"+r.with("absent"), "42704", "Create the topic")
	r.cluster.Close()
	r.refused("CREATE SOURCE s (n int)"+r.with("in"), "08006", "Check brokers")
}
