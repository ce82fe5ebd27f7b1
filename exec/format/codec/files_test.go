package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	pq "github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/schema"
	"golang.org/x/text/encoding/unicode"

	"freshet/exec/format"
	"freshet/sql/option"
	"freshet/sql/types"
	"freshet/sql/vec"
)

const groupRows = 1500

// foreignParquet has two row groups of types that a sink never writes.
func foreignParquet(t *testing.T) []byte {
	required := pq.Repetitions.Required
	root := schema.MustGroup(schema.NewGroupNode("root", required, schema.FieldList{
		schema.Must(schema.NewPrimitiveNodeLogical("N", required, schema.NewIntLogicalType(32, false), pq.Types.Int32, -1, -1)),
		schema.NewInt96Node("at", required, -1),
		schema.Must(schema.NewGroupNode("price", required, schema.FieldList{
			schema.Must(schema.NewPrimitiveNodeLogical("net", required, schema.NewDecimalLogicalType(9, 2), pq.Types.Int32, -1, -1)),
		}, -1)),
		schema.NewByteArrayNode("bulk", required, -1),
	}, -1))
	var data bytes.Buffer
	w := file.NewParquetWriter(&data, root)
	for first := 0; first < 2*groupRows; first += groupRows {
		numbers, times, bulk := make([]int32, groupRows), make([]pq.Int96, groupRows), make([]pq.ByteArray, groupRows)
		for i := range numbers {
			numbers[i], bulk[i] = int32(first+i-1), fmt.Appendf(nil, "%0200d", i)
			binary.LittleEndian.PutUint64(times[i][:], 1500e6)
			binary.LittleEndian.PutUint32(times[i][8:], types.UnixJulianDay-1)
		}
		group := w.AppendRowGroup()
		for range 4 {
			chunk, err := group.NextColumn()
			switch chunk := chunk.(type) {
			case *file.Int32ColumnChunkWriter:
				_, err = chunk.WriteBatch(numbers, nil, nil)
			case *file.Int96ColumnChunkWriter:
				_, err = chunk.WriteBatch(times, nil, nil)
			case *file.ByteArrayColumnChunkWriter:
				_, err = chunk.WriteBatch(bulk, nil, nil)
			}
			must(t, err)
		}
	}
	must(t, w.Close())
	return data.Bytes()
}

func TestForeignParquet(t *testing.T) {
	data := foreignParquet(t)
	got, err := readFile(table(t, "plain", "parquet", "n int4, at timestamp, price.net numeric, absent text", nil), time.UTC, data, nil, rand.New(rand.NewPCG(1, 1)))
	want := []string{`!column "n": integer out of range`}
	for n := range 2*groupRows - 1 {
		want = append(want, fmt.Sprintf(`+(%d,"1969-12-31 00:00:01.5",%d.%02d,)`, n, n/100, n%100))
	}
	must(t, err)
	expect(t, got, want...)
	for columns, cause := range map[string]string{"price jsonb": "struct", "other int4": "none of the declared"} {
		if _, err := readFile(table(t, "plain", "parquet", columns, nil), time.UTC, data, nil, nil); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v", columns, err)
		}
	}
}

type countingReader struct {
	io.ReaderAt
	bytes int
}

func (c *countingReader) ReadAt(p []byte, offset int64) (int, error) {
	c.bytes += len(p)
	return c.ReaderAt.ReadAt(p, offset)
}

func TestParquetReadsOnlyWhatIsUsed(t *testing.T) {
	data := foreignParquet(t)
	r := table(t, "plain", "parquet", "n int8, bulk text", nil)
	in, err := NewFileInput(r, option.Read(nil), time.UTC)
	must(t, err)
	counted := &countingReader{ReaderAt: bytes.NewReader(data)}
	reader, err := in.Open(format.File{ReaderAt: counted, Size: int64(len(data))}, []int{0}, format.Cursor{})
	rows := 0
	for err == nil {
		out := format.Decoded{Rows: vec.NewBatch(r.Types()[:1])}
		_, err = reader.Next(1<<20, &out)
		rows += out.Rows.Len()
	}
	if !errors.Is(err, io.EOF) || rows != 2*groupRows || counted.bytes > len(data)/10 {
		t.Errorf("%d rows from %d of %d bytes, %v", rows, counted.bytes, len(data), err)
	}
}

func TestCutFilesAreRefused(t *testing.T) {
	for _, encode := range []string{"json", "avro", "parquet"} {
		h := newHistory(t, rand.New(rand.NewPCG(1, 1)), "plain", encode, option.Set{"compression": "gzip"})
		data := h.file(t, time.UTC)
		if _, err := readFile(h.Relation, time.UTC, data[:len(data)-3], nil, nil); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Errorf("%s: got %v", encode, err)
		}
	}
}

func TestTextEncodings(t *testing.T) {
	const text = "n;straße\r\n1;é\r\n2;ü"
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		encoded, err := unicode.UTF16(order, mark).NewEncoder().String(text)
		must(t, err)
		return encoded
	}
	for data, name := range map[string]string{
		utf16(unicode.LittleEndian, unicode.UseBOM): "utf-8", utf16(unicode.BigEndian, unicode.UseBOM): "utf-8", utf16(unicode.LittleEndian, unicode.IgnoreBOM): "utf-8",
		"n;stra\xdfe\r\n1;\xe9\r\n2;\xfc": "latin1", "\ufeff" + text: "latin1",
	} {
		r := table(t, "plain", "csv", "n int4, straße text", option.Set{"encoding": name})
		for size := range len(data) {
			got, err := readFile(r, time.UTC, []byte(data), []int{size}, rand.New(rand.NewPCG(1, 1)))
			must(t, err)
			expect(t, got, "+(1,é)", "+(2,ü)")
		}
	}
}
