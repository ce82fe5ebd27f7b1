package exec

import (
	"flag"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"freshet/exec/audit"
	"freshet/exec/stored"
	"freshet/sql/vec"
	"freshet/state"
)

var (
	ttlKeys      = flag.Int("ttl.keys", 50_000_000, "how many keys BenchmarkEverNewKeys streams")
	ttlLiveKeys  = flag.Int("ttl.live", 1_000_000, "how many of them one TTL holds")
	ttlMemoryMiB = flag.Int64("ttl.memory", 2048, "its memory budget in MiB")
)

// ttlSample is a view's size after some keys.
type ttlSample struct {
	keys, entries, memoryBytes, diskBytes float64
	wall, cpu                             time.Duration
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkEverNewKeys streams keys that never come back through a view with a TTL.
// It logs the peak sizes and the throughput of each tenth of the input, and compares
// the eighth and ninth with the second and third, since one alone may hold no
// checkpoint. The first fills the state, and the last empties it.
func BenchmarkEverNewKeys(b *testing.B) {
	for b.Loop() {
		db := newDB(b, func(c *Config) {
			c.FS, c.DataDir, c.Now, c.CheckpointInterval, c.MemoryBytes = vfs.Default, b.TempDir(), time.Now, 10*time.Second, *ttlMemoryMiB<<20
		})
		start, startCPU := time.Now(), cpuTime(b)
		db.run(fmt.Sprintf(`CREATE SOURCE g (k bigint, ts timestamptz, WATERMARK FOR ts AS ts - INTERVAL '1 second')
			WITH (connector = 'generator', rows = %d, rows_per_second = %d, start_time = '2000-01-01', fields.k.kind = 'sequence')`, *ttlKeys, *ttlLiveKeys/100),
			"CREATE MATERIALIZED VIEW v WITH (changelog_retention = '2 seconds') AS SELECT k, count(*) AS n FROM g GROUP BY k TTL INTERVAL '100 seconds'")
		var tenths []ttlSample
		var peak ttlSample
		for len(tenths) < 10 {
			time.Sleep(100 * time.Millisecond)
			s := sampleView(db)
			peak = ttlSample{s.keys, max(peak.entries, s.entries), max(peak.memoryBytes, s.memoryBytes), max(peak.diskBytes, s.diskBytes), time.Since(start), cpuTime(b) - startCPU}
			if s.keys >= float64((len(tenths)+1)*(*ttlKeys)/10) {
				tenths, peak = append(tenths, peak), ttlSample{}
			}
		}
		db.close()
		reportTenths(b, tenths)
		b.ReportMetric(100*float64(auditTime(b))/float64(tenths[9].cpu), "audit-%cpu")
	}
}

func sampleView(db *testDB) (s ttlSample) {
	db.check(db.submit(&request{run: func(d *draft) error {
		store, view := d.loop.dir.Store(), d.base.Relation(d.base.Catalog.Lookup("public", "v").ID)
		for _, partition := range view.Feeds[0].Progress.Partitions {
			s.keys += float64(partition.Offset)
		}
		s.entries = float64(store.Usage().Entries(stored.FirstOperatorID(view.Relation)))
		s.memoryBytes, s.diskBytes = float64(store.MemoryBytes()), float64(store.DiskBytes())
		return nil
	}}))
	return s
}

func reportTenths(b *testing.B, tenths []ttlSample) {
	bounds := slices.Concat([]ttlSample{{}}, tenths)
	perSecond := func(from, to int) float64 {
		return (bounds[to].keys - bounds[from].keys) / (bounds[to].wall - bounds[from].wall).Seconds()
	}
	for i, s := range tenths {
		b.Logf("%9.0f keys: %8.0f entries, %5.0f MiB in memory, %5.0f MiB on disk, %8.0f keys/s",
			s.keys, s.entries, s.memoryBytes/(1<<20), s.diskBytes/(1<<20), perSecond(i, i+1))
	}
	b.ReportMetric(tenths[9].keys/tenths[9].wall.Seconds(), "keys/s")
	b.ReportMetric(perSecond(7, 9)/perSecond(1, 3), "end/start")
}

// auditTime does the run's work on fingerprints again, alone: each key is sought
// when it comes, and added when it leaves.
func auditTime(b *testing.B) time.Duration {
	start := cpuTime(b)
	departed := audit.OpenDeparted(state.Scratch(), state.TableID{}, state.Owner{Workers: 1}, new(bool))
	var key []byte
	for k := range int64(*ttlKeys) {
		key = vec.AppendIntKey(key[:0], k)
		_, _, err := departed.Take(audit.Of(key))
		if key = vec.AppendIntKey(key[:0], k-int64(*ttlLiveKeys)); err == nil {
			err = departed.Add(audit.Of(key), k)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	return cpuTime(b) - start
}
