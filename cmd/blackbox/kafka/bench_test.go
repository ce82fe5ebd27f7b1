//go:build integration

package kafka

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// BenchmarkBesideFiles reads the same JSON from two partitions and from two
// files. The brokers share the machine, which only Kafka's side pays for.
func BenchmarkBesideFiles(b *testing.B) {
	const rows = 2_000_000
	r := newRig(b, kfake.SeedTopics(2, "in"))
	client := r.client(kgo.ProducerBatchCompression(kgo.NoCompression()))
	var files [2]bytes.Buffer
	for n := range rows {
		value := fmt.Appendf(nil, `{"auction":%d,"bidder":%d,"price":%d,"channel":"channel-%d","url":"https://example.com/items/%d/bids?page=1","date_time":"2025-01-01 00:00:%02d.%03d","extra":"%080d"}`,
			n/50, n%9973, n*7919%1_000_000, n%100, n, n/1000%60, n%1000, n)
		files[n%2].Write(append(value, '\n'))
		client.Produce(b.Context(), &kgo.Record{Topic: "in", Partition: int32(n % 2), Value: value}, nil)
	}
	r.check(client.Flush(b.Context()))
	for i, file := range files {
		r.check(os.WriteFile(filepath.Join(r.server.Files, fmt.Sprint("part-", i)), file.Bytes(), 0o600))
	}
	const columns = " (auction bigint, bidder bigint, price bigint, channel text, url text, date_time timestamp, extra text)"
	r.Must("CREATE SOURCE files" + columns + "WITH (connector = 'file', path = 'part-*', follow = false)")
	r.Must("CREATE SOURCE topic" + columns + r.with("in", "follow = false"))
	for _, query := range []struct{ name, text string }{
		{"copy", "SELECT * FROM %s"},
		{"aggregate", "SELECT channel, count(*), max(price) FROM %s GROUP BY channel"},
	} {
		b.Run(query.name, func(b *testing.B) {
			took := map[string]time.Duration{}
			for b.Loop() {
				for _, source := range []string{"files", "topic"} {
					began := time.Now()
					r.Must("CREATE SINK k AS " + fmt.Sprintf(query.text, source) + " WITH (connector = 'blackhole'); FLUSH")
					took[source] += time.Since(began)
					r.Must("DROP SINK k; CHECKPOINT")
				}
			}
			for source, total := range took {
				b.ReportMetric(float64(rows*b.N)/total.Seconds(), source+"-rows/s")
			}
			b.ReportMetric(took["files"].Seconds()/took["topic"].Seconds(), "ratio")
		})
	}
}
