package exec

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// BenchmarkIntervalJoinState reports the most state that an interval join holds
// between two epochs while it works off backlogs of different lengths. One input
// has a fifteenth of the other's rows, so it would run far ahead if it could.
func BenchmarkIntervalJoinState(b *testing.B) {
	for _, events := range []int{1_000_000, 10_000_000} {
		b.Run(fmt.Sprint(events, " events"), func(b *testing.B) {
			peak := 0
			for b.Loop() {
				db := newDB(b, func(c *Config) { c.FS, c.DataDir = vfs.Default, b.TempDir() })
				for name, share := range map[string]int{"sparse": 1, "dense": 15} {
					db.run(fmt.Sprintf(`CREATE SOURCE %s (k int, ts timestamptz, WATERMARK FOR ts AS ts - INTERVAL '4 seconds')
						WITH (connector = 'generator', rows = %d, rows_per_second = %d, start_time = '2024-01-01', fields.k.max = 100000)`,
						name, events/16*share, 625*share))
				}
				db.run(`CREATE SINK k AS SELECT s.k FROM sparse s JOIN dense d ON d.k = s.k AND d.ts BETWEEN s.ts AND s.ts + INTERVAL '10 seconds'
					WITH (connector = 'blackhole')`)
				for db.run("SELECT bool_and(state = 'finished') FROM freshet.sources")[0] != "t" {
					entries, err := strconv.Atoi(db.run("SELECT sum(entries) FROM freshet.state_tables")[0])
					db.check(err)
					peak = max(peak, entries)
				}
				db.close()
			}
			b.ReportMetric(float64(peak), "peak-entries")
		})
	}
}

// BenchmarkHopDistinct counts the distinct values of 20 keys over 1,000 slides.
func BenchmarkHopDistinct(b *testing.B) {
	const events = 2_000_000
	for name, emit := range map[string]string{"provisional": "", "closing": onClose} {
		for _, ratio := range []int{1, 10, 600} {
			b.Run(fmt.Sprint(name, "/", ratio), func(b *testing.B) {
				for b.Loop() {
					db := newDB(b, func(c *Config) { c.FS, c.DataDir = vfs.Default, b.TempDir() })
					db.run(fmt.Sprintf(`CREATE SOURCE s (k int, v int, ts timestamptz, WATERMARK FOR ts AS ts - INTERVAL '4 seconds') WITH (connector = 'generator',
						rows = %d, rows_per_second = %d, start_time = '2024-01-01', fields.k.max = 19, fields.v.max = 10000)`, events, events/1000),
						fmt.Sprintf(`CREATE SINK k AS SELECT k, window_end, count(DISTINCT v) FROM HOP(s, ts, INTERVAL '1 second', INTERVAL '%d seconds')
						GROUP BY 1, 2 %s WITH (connector = 'blackhole')`, ratio, emit))
					db.check(db.Flush(b.Context(), nil))
					db.close()
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*events), "ns/row")
			})
		}
	}
}
