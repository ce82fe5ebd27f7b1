//go:build integration

package postgres

import (
	"bytes"
	"fmt"
	"testing"
	"time"
)

const (
	benchRows    = 500_000
	benchColumns = "id bigint %s, account int, price numeric(10,2), at timestamp, note text"
	benchValues  = "SELECT i, i %% 1000, i %% 9973 / 100.0, '2024-01-01'::timestamp + i * interval '1s', md5(i::text) FROM generate_series(1, %d) i"
)

// BenchmarkSink times CREATE SINK and FLUSH beside a COPY of the same rows, whose text is ready.
func BenchmarkSink(b *testing.B) {
	for _, c := range [][3]string{{"keyed", "PRIMARY KEY", ""}, {"append-only", "", "APPEND ONLY"}} {
		b.Run(c[0], func(b *testing.B) {
			r, columns, values := newRig(b), fmt.Sprintf(benchColumns, c[1]), fmt.Sprintf(benchValues, benchRows)
			r.local("CREATE TABLE t (" + columns + ") " + c[2] + "; INSERT INTO t " + values)
			r.remote("CREATE TABLE t (" + columns + "); INSERT INTO t " + values)
			var text bytes.Buffer
			if _, err := r.there.CopyTo(b.Context(), &text, "COPY t TO STDOUT"); err != nil {
				b.Fatal(err)
			}
			var plain, sink time.Duration
			for b.Loop() {
				r.remote("TRUNCATE t; CHECKPOINT")
				began := time.Now()
				if _, err := r.there.CopyFrom(b.Context(), bytes.NewReader(text.Bytes()), "COPY t FROM STDIN"); err != nil {
					b.Fatal(err)
				}
				plain += time.Since(began)
				r.remote("TRUNCATE t; CHECKPOINT")
				began = time.Now()
				r.local("CREATE SINK k FROM t @sink('t'); FLUSH")
				sink += time.Since(began)
				r.same("SELECT count(*), sum(price) FROM t")
				r.local("DROP SINK k")
			}
			b.ReportMetric(float64(b.N)*benchRows/sink.Seconds(), "rows/s")
			b.ReportMetric(plain.Seconds()/sink.Seconds(), "of-COPY")
		})
	}
}

// BenchmarkCapture times the load of a table, and the stream of updates to all of its rows.
func BenchmarkCapture(b *testing.B) {
	r, columns := newRig(b), fmt.Sprintf(benchColumns, "PRIMARY KEY")
	r.remote("CREATE TABLE t (" + columns + "); INSERT INTO t " + fmt.Sprintf(benchValues, benchRows))
	var load, stream time.Duration
	for b.Loop() {
		r.remote("VACUUM ANALYZE t")
		began := time.Now()
		r.local("CREATE TABLE t (" + columns + ") @cdc('t')")
		load += time.Since(began)
		r.local("ALTER TABLE t PAUSE")
		for from := 0; from < benchRows; from += 1000 {
			r.remote(fmt.Sprintf("UPDATE t SET account = account + 1 WHERE id BETWEEN %d + 1 AND %[1]d + 1000", from))
		}
		began = time.Now()
		r.local("ALTER TABLE t RESUME; FLUSH")
		stream += time.Since(began)
		r.same("SELECT count(*), sum(account) FROM t")
		r.local("DROP TABLE t")
	}
	b.ReportMetric(float64(b.N)*benchRows/load.Seconds(), "loaded/s")
	b.ReportMetric(float64(b.N)*benchRows/stream.Seconds(), "streamed/s")
}
