package codec

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"freshet/exec/format"
	"freshet/sql/option"
	"freshet/sql/vec"
)

const benchColumns, benchRows = "id int8, bidder int8, price int8, channel text, url text, at timestamp", 50 * vec.BatchRows

func benchHistory(b *testing.B, formatName, encode string, options option.Set) history {
	h := history{Relation: table(b, formatName, encode, benchColumns, options)}
	rows := vec.NewBatch(h.Types())
	for i := range int64(benchRows) {
		for column, n := range map[int]int64{0: i, 1: i % 9000, 2: i * 7919 % 100000, 5: 1.7e15 + 1000*i} {
			rows.Cols[column].Ints = append(rows.Cols[column].Ints, n)
		}
		rows.Cols[3].AppendString(fmt.Sprint("channel-", i%100))
		rows.Cols[4].AppendString(fmt.Sprint("https://example.com/auctions/item.htm?query=", i))
		rows.Weights = append(rows.Weights, 1)
	}
	h.epochs = []*vec.Batch{rows}
	return h
}

func BenchmarkReadFile(b *testing.B) {
	for _, encode := range []string{"json", "csv", "avro", "parquet"} {
		b.Run(encode, func(b *testing.B) {
			h := benchHistory(b, "plain", encode, nil)
			data, out := h.file(b, time.UTC), &format.Decoded{Rows: vec.NewBatch(h.Types())}
			in, err := NewFileInput(h.Relation, option.Read(nil), time.UTC)
			must(b, err)
			for b.Loop() {
				reader, err := in.Open(format.File{ReaderAt: bytes.NewReader(data), Size: int64(len(data)), Final: true}, allOf(h.Relation), format.Cursor{})
				for rows := 0; rows < benchRows; rows += out.Rows.Len() {
					must(b, err)
					out.Reset()
					_, err = reader.Next(1<<20, out)
				}
				reader.Close()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*benchRows), "ns/row")
		})
	}
}

func BenchmarkReadMessages(b *testing.B) {
	for _, c := range []struct {
		format, encode string
		options        option.Set
	}{{"plain", "json", nil}, {"debezium", "json", nil}, {"plain", "avro", startRegistry(b).options()}} {
		b.Run(c.format+"/"+c.encode, func(b *testing.B) {
			h := benchHistory(b, c.format, c.encode, c.options)
			writer, err := NewMessageOutput(h.Relation, "topic", option.Read(c.options), time.UTC)
			must(b, err)
			must(b, writer.Prepare(b.Context()))
			var values [][]byte
			must(b, writer.Encode(1, h.epochs[0], func(_, value []byte) error {
				values = append(values, bytes.Clone(value))
				return nil
			}))
			in, err := NewMessageInput(h.Relation, "topic", option.Read(c.options), time.UTC)
			must(b, err)
			d, out, ctx := in.NewDecoder(allOf(h.Relation)), &format.Decoded{Rows: vec.NewBatch(h.Types())}, b.Context()
			for b.Loop() {
				for _, value := range values {
					if err := d.Decode(ctx, nil, value, format.Extent{}, out); err != nil || len(out.Malformed) > 0 {
						b.Fatal(err, out.Malformed)
					} else if out.Rows.Len() == vec.BatchRows {
						out.Reset()
					}
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*benchRows), "ns/row")
		})
	}
}
