package format

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/form"
	"freshet/sql/option"
	"freshet/sql/types"
	"freshet/sql/vec"
)

var copyColumns = []plan.Column{{Name: "a", Type: types.Of(types.Int4)}, {Name: "b", Type: types.Of(types.Text)}}

func newCopyBatch() *vec.Batch {
	return vec.NewBatch([]types.Type{copyColumns[0].Type, copyColumns[1].Type})
}

func showCopied(b *vec.Batch) (text string) {
	for i := range b.Len() {
		text += string(form.AppendRecord(nil, b.Cols, i, time.UTC))
	}
	return text
}

// copyIn returns the rows, or the code and context of the error. They must not
// depend on how the data is cut into messages.
func copyIn(t *testing.T, options option.Set, data string) string {
	t.Helper()
	c, err := NewCopy(options, copyColumns, time.UTC)
	if err != nil {
		return string(sql.AsError(err).Code)
	}
	read := func(in io.Reader) (rows string) {
		err := c.Read("t", in, func(b *vec.Batch) error {
			rows += showCopied(b)
			return nil
		})
		if err != nil {
			return string(sql.AsError(err).Code) + " " + sql.AsError(err).Where
		}
		return rows
	}
	whole := read(strings.NewReader(data))
	if cut := read(iotest.OneByteReader(strings.NewReader(data))); cut != whole {
		t.Fatalf("%q gave %q at once and %q byte by byte", data, whole, cut)
	}
	return whole
}

func TestCopyIn(t *testing.T) {
	csv, binary := option.Set{"format": "csv"}, option.Set{"format": "binary"}
	const header = binarySignature + "\x00\x00\x00\x00\x00\x00\x00\x00"
	const tuple = "\x00\x02\x00\x00\x00\x04\x00\x00\x00\x07\xff\xff\xff\xff"
	for _, c := range []struct {
		options    option.Set
		data, want string
	}{
		{nil, "1\tx\n\\N\t\\\\N\n2\t", `(1,x)(,"\\N")(2,"")`},
		{nil, "1\t\\101\\x42\\q\\xg\\\t\\\n\r\n\\.\r\njunk", "(1,\"ABqxg\t\n\")"},
		{nil, "1\tx\n2\n", `22P04 COPY t, line 2: "2"`},
		{nil, "1\tx\ty\n", "22P04 COPY t, line 1: \"1\tx\ty\""},
		{nil, "1\tx\nmany\ty\n", `22P02 COPY t, line 2, column a: "many"`},
		{nil, "1\tx\n2\ty\r\n", "22P04 COPY t, line 2"},
		{nil, "1\t\\.x\n", "22P04 COPY t, line 1: \"1\t\\.x\""},
		{nil, "1\t\\0\n", `22021 COPY t, line 1, column b: ""`},
		{option.Set{"delimiter": "|", "null": "", "header": "on"}, "h\n|\n", "(,)"},
		{csv, "1,\"\"\n,\n2,x\"y,\"z\n\\.\n", `(1,"")(,)(2,"xy,z")`},
		{csv, "1,\"x\ny\"\nz,\n", `22P02 COPY t, line 3, column a: "z"`},
		{csv, "1,\"x", `22P04 COPY t, line 1: "1,"x"`},
		{option.Set{"format": "csv", "force_null": "b"}, "1,\"\"\n", "(1,)"},
		{option.Set{"format": "csv", "force_not_null": "b"}, ",\n", `(,"")`},
		{option.Set{"format": "csv", "header": "match"}, "a,b\n1,x\n", "(1,x)"},
		{option.Set{"format": "csv", "header": "match"}, "b,a\n", `22P04 COPY t, line 1: "b,a"`},
		{option.Set{"format": "csv", "force_quote": "*"}, "", "0A000 "},
		{binary, header + tuple + "\xff\xff", "(7,)"},
		{binary, header + tuple, "(7,)"},
		{binary, header + tuple + tuple[:7], "22P04 COPY t, line 2"},
		{binary, header + "\xff\xff" + tuple, "22P04 COPY t, line 2"},
		{binary, header + "\x00\x01", "22P04 COPY t, line 1"},
		{binary, header + "\x00\x02\x7f\xff\xff\xff", "54000 COPY t, line 1"},
		{binary, "1\tx\n", "22P04 COPY t, line 1"},
		{binary, "", "22P04 COPY t, line 1"},
		{option.Set{"fromat": "csv"}, "", "22023"},
		{option.Set{"quote": "'"}, "", "0A000"},
		{option.Set{"delimiter": "a"}, "", "22023"},
		{option.Set{"encoding": "latin1"}, "", "0A000"},
		{option.Set{"format": "binary", "null": ""}, "", "42601"},
		{option.Set{"format": "csv", "force_null": "c"}, "", "42P10"},
	} {
		if got := copyIn(t, c.options, c.data); got != c.want {
			t.Errorf("%v %q: got %q, want %q", c.options, c.data, got, c.want)
		}
	}
}

func TestCopyPassesOnTheClientsError(t *testing.T) {
	c, _ := NewCopy(nil, copyColumns, time.UTC)
	in := io.MultiReader(strings.NewReader("1\tx\n\\.\n"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if err := c.Read("t", in, func(*vec.Batch) error { return nil }); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}

func copyOut(options option.Set, b *vec.Batch) string {
	c, err := NewCopy(options, copyColumns, time.UTC)
	if err == nil {
		err = c.CheckOutput()
	}
	if err != nil {
		return string(sql.AsError(err).Code)
	}
	data := c.AppendHeader(nil)
	for i := range b.Len() {
		data = c.AppendRow(data, b, i)
	}
	return string(c.AppendTrailer(data))
}

func TestCopyOut(t *testing.T) {
	b := newCopyBatch()
	for _, text := range []string{"", "x\t\"y\"\\,"} {
		b.Cols[0].AppendNull()
		b.Cols[1].AppendString(text)
		b.Weights = append(b.Weights, 1)
	}
	for want, options := range map[string]option.Set{
		"\\N\t\n\\N\tx\\t\"y\"\\\\,\n":       nil,
		"a,b\n,\"\"\n,\"x\t\"\"y\"\"\\,\"\n": {"format": "csv", "header": "true"},
		"-;\"\"\n-;\"x\t\\\"y\\\"\\\\,\"\n":  {"format": "csv", "delimiter": ";", "null": "-", "escape": `\`, "force_quote": "*"},
		string(sql.FeatureNotSupported):      {"format": "csv", "force_null": "a"},
	} {
		if got := copyOut(options, b); got != want {
			t.Errorf("%v: got %q, want %q", options, got, want)
		}
	}
}

var copyDialects = []option.Set{
	nil, {"delimiter": ",", "header": "true"}, {"format": "binary"},
	{"format": "csv"}, {"format": "csv", "quote": "'", "escape": `\`, "null": "N", "header": "true"},
}

func TestCopyReadsWhatItWrites(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	b := newCopyBatch()
	for range vec.BatchRows + 100 {
		b.Weights, b.Cols[0].Ints = append(b.Weights, 1), append(b.Cols[0].Ints, int64(int32(random.Uint32())))
		for range random.IntN(5) {
			b.Cols[1].Data = append(b.Cols[1].Data, "\\.N\"',\t\r\n\vx "[random.IntN(12)])
		}
		if b.Cols[1].EndValue(); random.IntN(9) == 0 {
			b.Cols[random.IntN(2)].Nulls.Set(b.Len() - 1)
		}
	}
	for _, options := range copyDialects {
		if got, want := copyIn(t, options, copyOut(options, b)), showCopied(b); got != want {
			t.Errorf("%v: got %.300q, want %.300q", options, got, want)
		}
	}
}

func FuzzCopy(f *testing.F) {
	f.Add("1\tx\\n\n\\N\t\\x4\\\r\\.\n")
	f.Add("1,\"x\"\"\r\n\"\r\n2,'\\''")
	f.Add(binarySignature + "\x00\x00\x00\x00\x00\x00\x00\x01x\x00\x02\xff\xff\xff\xff\x00\x00\x00\x01x\xff\xff")
	f.Fuzz(func(t *testing.T, data string) {
		for _, options := range copyDialects {
			if got := copyIn(t, options, data); strings.HasPrefix(got, string(sql.InternalError)) {
				t.Errorf("%v %q: %s", options, data, got)
			}
		}
	})
}

func BenchmarkCopyIn(b *testing.B) {
	const count = 20000
	var columns []plan.Column
	for _, c := range declare(b, bidColumns) {
		columns = append(columns, plan.Column{Name: c.Name, Type: c.Type})
	}
	c, _ := NewCopy(nil, columns, time.UTC)
	data := bids("%d\t%d\t%d\t%s\t%s\t%s\t%s\t%s\n", count)
	for b.Loop() {
		if err := c.Read("bid", bytes.NewReader(data), func(*vec.Batch) error { return nil }); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*count), "ns/row")
}
