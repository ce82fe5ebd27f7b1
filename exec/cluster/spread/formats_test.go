package spread

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"freshet/exec/format/codec"
	"freshet/exec/intake"
	"freshet/sql/catalog"
	"freshet/sql/option"
	"freshet/sql/types"
	"freshet/sql/vec"
)

func withNote(r *catalog.Relation) *catalog.Relation {
	r.Columns = append(r.Columns, catalog.Column{Name: "note", Type: types.Of(types.Text)})
	return r
}

// encode returns a file as a sink writes it. Some rows are late, and some notes are not UTF-8.
func (r *rig) encode(encoding, compression string, partition, rows int) []byte {
	sink := withNote(source("file", option.Set{"compression": compression}))
	sink.Kind, sink.Connector.Format, sink.Connector.Encode = catalog.Sink, "plain", encoding
	out, err := codec.NewFileOutput(sink, option.Read(sink.Connector.Options), time.UTC)
	r.must(err)
	data, b := out.AppendHeader(nil), vec.NewBatch(sink.Types())
	for i := range rows {
		second, note := 1000+i, fmt.Sprintf("%d, \"é\"\n%s", i, strings.Repeat("x", 1000))
		switch i % 97 {
		case 30:
			second -= 20
		case 60:
			note = "\xff\xc3<\x00>"
		}
		b.Cols[0].Ints, b.Cols[1].Ints = append(b.Cols[0].Ints, int64(partition*perPartition+i)), append(b.Cols[1].Ints, int64(second)*1e6)
		b.Cols[2].AppendString(note)
		if b.Weights = append(b.Weights, 1); b.Len() == 200 || i == rows-1 {
			data, err = out.AppendChanges(data, 1, b)
			r.must(err)
			b.Reset()
		}
	}
	data, err = out.EndEpoch(data, 1)
	r.must(err)
	data, err = out.AppendFooter(data)
	r.must(err)
	return data
}

// Each file has several pieces, and some change their node between those. One is cut at first.
func TestFormats(t *testing.T) {
	t.Parallel()
	const rows = 2500
	for _, name := range []string{"csv none", "csv gzip", "json zstd", "avro deflate", "parquet snappy"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			encoding, compression, _ := strings.Cut(name, " ")
			r := newRig(t, "").run()
			last := r.encode(encoding, compression, 2, rows)
			r.appendTo(r.dir, "f0", r.encode(encoding, compression, 0, rows))
			r.appendTo(r.dir, "f1 \xff*", r.encode(encoding, compression, 1, rows))
			r.appendTo(r.dir, "f2", last[:len(last)*2/3])
			relation := withNote(source("file", option.Set{"path": "."}))
			relation.Connector.Encode = encoding
			relation.Kind = catalog.Table
			spread, local := r.consume(relation, r), r.consume(relation, nil)
			r.await("a piece from b", func() bool {
				spread.take()
				return r.sent("b") > 300
			})
			r.unlist("b")
			r.awaitHosts(2)
			spread.matches(local)
			r.unlist("a")
			r.awaitHosts(1)
			before := r.sent("c")
			r.appendTo(r.dir, "f2", last[len(last)*2/3:])
			spread.matches(local)
			if spread.Records != 3*rows || spread.Counts[intake.Late] == 0 || spread.Counts[intake.Malformed] == 0 {
				t.Errorf("of %d records, these are left out: %v", spread.Records, spread.Counts)
			}
			if spread.placed()["f2"] != "c" || r.sent("c") < before+1000 || len(r.lines("cannot read")) > 0 {
				t.Errorf("they are read by %q, and the log has %q", spread.shares(), r.lines(""))
			}
		})
	}
}

func TestRecordWithoutEnd(t *testing.T) {
	t.Parallel()
	r := newRig(t, "").run()
	r.appendTo(r.dir, "f0", []byte("n,ts\n1,2020-01-01\n2,\"2020-01-01\n3,2020-01-01\n"))
	r.must(os.Chtimes(filepath.Join(r.dir, "f0"), time.Time{}, time.Now().Add(-30*time.Second)))
	relation := source("file", option.Set{"path": "."})
	relation.Connector.Encode = "csv"
	got, want := r.consume(relation, r).flush(nil), r.consume(relation, nil).flush(nil)
	if got == nil || want == nil || got.Error() != want.Error() || r.sent("b") == 0 || len(r.lines("cannot read")) > 0 {
		t.Errorf("got %v, want %v; the log has %q", got, want, r.lines(""))
	}
}

// The changes of a key keep their order, and bring along what INCLUDE names.
func TestKafkaTableWithMetadata(t *testing.T) {
	t.Parallel()
	k := newTopic(newRig(t, "").run(), 1, 3)
	table := source("kafka", option.Set{"brokers": k.cluster.ListenAddrs()[0], "topic": topicName, "timestamp_unit": "seconds"})
	table.Kind, table.AppendOnly, table.Watermark, table.Keyed, table.Key, table.Connector.Format = catalog.Table, false, nil, true, []int{0}, "upsert"
	for kind, id := range map[string]types.ID{"key": types.Bytea, "header": types.Text, "partition": types.Int4, "offset": types.Int8, "timestamp": types.TimestampTZ} {
		table.Columns = append(table.Columns, catalog.Column{Name: kind, Type: types.Of(id), Metadata: &catalog.Metadata{Kind: kind, Header: "trace"}})
	}
	spread, local := k.consume(table, k.rig), k.consume(table, nil)
	for _, next := range []string{"b", "a"} {
		var records []*kgo.Record
		for i := range 300 {
			n := i%3*perPartition + k.IntN(10)
			m := &kgo.Record{Topic: topicName, Partition: int32(i % 3), Key: fmt.Appendf(nil, `{"n":%d}`, n), Value: fmt.Appendf(nil, `{"n":%d,"ts":%d}`, n, i)}
			switch m.Headers = []kgo.RecordHeader{{Key: "trace", Value: fmt.Append(nil, i)}}; i % 10 {
			case 1:
				m.Value = nil
			case 2:
				m.Value = []byte("{\"n\":\"\xff\x00")
			case 3:
				m.Headers[0].Value = []byte("\xc3")
			}
			records = append(records, m)
		}
		k.must(k.client.ProduceSync(t.Context(), records...).FirstErr())
		if spread.matches(local); !strings.Contains(spread.shares(), next) || !strings.Contains(spread.shares(), "c") {
			t.Fatalf("it is read by %q, and the log has %q", spread.shares(), k.rig.lines(""))
		}
		k.unlist("b")
		k.awaitHosts(2)
	}
	if changes := strings.Join(spread.Changes[1], " "); spread.Counts[intake.Malformed] != 120 || !strings.Contains(changes, "-1(") {
		t.Errorf("%v are left out of %.500s", spread.Counts, changes)
	}
}
