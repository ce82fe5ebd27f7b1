package format_test

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"freshet/exec/format"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/form"
	"freshet/sql/option"
	"freshet/sql/types"
	"freshet/sql/vec"
)

func totalsSink(formatName, encoding string, options option.Set) *catalog.Relation {
	return &catalog.Relation{
		Columns: []catalog.Column{{Name: "k", Type: types.Of(types.Text)}, {Name: "n", Type: types.Of(types.Numeric)}},
		Keyed:   true, Key: []int{0},
		Connector: &catalog.Connector{Format: formatName, Encode: encoding, Options: options},
	}
}

func openOutput(sink *catalog.Relation, zone *time.Location) (format.Output, error) {
	options := option.Read(sink.Connector.Options)
	out, err := format.NewOutput(sink, options, zone)
	if err != nil {
		return nil, err
	}
	return out, options.Finish()
}

func appendChange(t testing.TB, b *vec.Batch, weight int64, values ...string) {
	t.Helper()
	for i, value := range values {
		if value == "<null>" {
			b.Cols[i].AppendNull()
		} else if err := form.ParseText(b.Cols[i], []byte(value), time.UTC); err != nil {
			t.Fatal(err)
		}
	}
	b.Weights = append(b.Weights, weight)
}

// writeEpoch returns a file that holds epoch 7.
func writeEpoch(t testing.TB, sink *catalog.Relation, zone *time.Location, batches ...*vec.Batch) []byte {
	t.Helper()
	out, err := openOutput(sink, zone)
	if err != nil {
		t.Fatal(err)
	}
	data := out.AppendHeader(nil)
	for _, b := range batches {
		if data, err = out.AppendChanges(data, 7, b); err != nil {
			t.Fatal(err)
		}
	}
	if data, err = out.EndEpoch(data, 7); err != nil {
		t.Fatal(err)
	}
	return data
}

func TestOutputFormats(t *testing.T) {
	for _, c := range []struct {
		sink *catalog.Relation
		want string
	}{
		{totalsSink("", "", nil), `
{"epoch":7,"diff":-1,"row":{"k":"a","n":1.50}}
{"epoch":7,"diff":-1,"row":{"k":"","n":"NaN"}}
{"epoch":7,"diff":1,"row":{"k":"a","n":9007199254740993}}
{"epoch":7,"diff":1,"row":{"k":null,"n":null}}`},
		{totalsSink("changelog", "csv", nil), `
epoch,diff,k,n
7,-1,a,1.50
7,-1,"",NaN
7,1,a,9007199254740993
7,1,,`},
		{totalsSink("upsert", "json", nil), `
{"epoch":7,"key":{"k":"a"},"row":{"k":"a","n":9007199254740993}}
{"epoch":7,"key":{"k":null},"row":{"k":null,"n":null}}
{"epoch":7,"key":{"k":""},"row":null}`},
		{totalsSink("upsert", "json", option.Set{"primary_key": "N, k"}), `
{"epoch":7,"key":{"n":9007199254740993,"k":"a"},"row":{"k":"a","n":9007199254740993}}
{"epoch":7,"key":{"n":null,"k":null},"row":{"k":null,"n":null}}
{"epoch":7,"key":{"n":1.50,"k":"a"},"row":null}
{"epoch":7,"key":{"n":"NaN","k":""},"row":null}`},
		{totalsSink("debezium", "", nil), `
{"before":{"k":"a","n":1.50},"after":{"k":"a","n":9007199254740993},"op":"u","source":{"epoch":7}}
{"before":null,"after":{"k":null,"n":null},"op":"c","source":{"epoch":7}}
{"before":{"k":"","n":"NaN"},"after":null,"op":"d","source":{"epoch":7}}`},
	} {
		retractions, insertions := vec.NewBatch(c.sink.Types()), vec.NewBatch(c.sink.Types())
		appendChange(t, retractions, -1, "a", "1.50")
		appendChange(t, retractions, -1, "", "NaN")
		appendChange(t, insertions, 1, "a", "9007199254740993")
		appendChange(t, insertions, 1, "<null>", "<null>")
		if got := string(writeEpoch(t, c.sink, time.UTC, retractions, insertions)); got != c.want[1:]+"\n" {
			t.Errorf("%+v wrote\n%swant%s", c.sink.Connector, got, c.want)
		}
	}
}

func TestOutputRepeatsRowsByWeight(t *testing.T) {
	for _, sink := range []*catalog.Relation{totalsSink("", "", nil), totalsSink("", "csv", nil), totalsSink("debezium", "", nil)} {
		sink.Keyed, sink.Key = false, nil
		b := vec.NewBatch(sink.Types())
		appendChange(t, b, -2, "gone", "1")
		appendChange(t, b, 3, "come", "1")
		if got := string(writeEpoch(t, sink, time.UTC, b)); strings.Count(got, "gone") != 2 || strings.Count(got, "come") != 3 {
			t.Errorf("%+v wrote\n%s", sink.Connector, got)
		}
	}
}

func TestOutputRefusals(t *testing.T) {
	keyless, clashing := totalsSink("upsert", "", nil), totalsSink("", "csv", nil)
	keyless.Keyed, clashing.Columns[1].Name = false, "diff"
	for sink, want := range map[*catalog.Relation]sql.Code{
		totalsSink("plain", "", nil):       sql.FeatureNotSupported,
		totalsSink("debezium", "csv", nil): sql.FeatureNotSupported,
		totalsSink("", "avro", nil):        sql.FeatureNotSupported,
		totalsSink("maxwell", "", nil):     sql.FeatureNotSupported,
		keyless:                            sql.FeatureNotSupported,
		clashing:                           sql.DuplicateColumn,
		totalsSink("upsert", "", option.Set{"primary_key": "x"}): sql.InvalidParameterValue,
		totalsSink("", "", option.Set{"primary_key": "k"}):       sql.InvalidParameterValue,
		totalsSink("", "json", option.Set{"delimiter": ";"}):     sql.InvalidParameterValue,
	} {
		if _, err := openOutput(sink, time.UTC); err == nil || sql.AsError(err).Code != want || sql.AsError(err).Hint == "" {
			t.Errorf("%+v: got %v, want %s with a hint", sink.Connector, err, want)
		}
	}
}

var awkwardValues = []struct {
	typ    types.Type
	values []string
}{
	{types.Of(types.Text), []string{"", " ", "a,b", `"`, `\`, `\"`, "x\ny", "\r", "NULL", "\t", "a;b|c", " é ", "\ufeffa", "PAR1", `\.`, "'"}},
	{types.Of(types.Bool), []string{"t", "f"}},
	{types.Of(types.Int8), []string{"-9223372036854775808", "9007199254740993"}},
	{types.Of(types.Float4), []string{"0.1", "3.4028235e38"}},
	{types.Of(types.Float8), []string{"NaN", "-Infinity", "-0", "5e-324", "0.1", "1e300"}},
	{types.Of(types.Numeric), []string{"NaN", "Infinity", "1.500", strings.Repeat("9", 38)}},
	{types.Of(types.Bytea), []string{"", `\x000aff`}},
	{types.Of(types.Date), []string{"2024-02-29", "0044-03-15 BC", "infinity"}},
	{types.Of(types.Time), []string{"24:00:00", "01:02:03.000004"}},
	{types.Of(types.Timestamp), []string{"2024-02-29 01:02:03.000004", "0044-03-15 12:00 BC", "-infinity", "12345-01-01"}},
	{types.Of(types.TimestampTZ), []string{"2024-10-27 00:30+00", "2024-10-27 01:30+00", "1800-01-01", "0044-03-15 12:00 BC"}},
	{types.Of(types.Interval), []string{"-1 mon 2 days -00:00:03.5", "0"}},
	{types.Of(types.UUID), []string{"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"}},
	{types.Of(types.JSON), []string{`{"a" : [1,  2]}`, `"s"`}},
	{types.Of(types.JSONB), []string{`{"a":"x\ny"}`, "1.0"}},
	{types.ArrayOf(types.Of(types.Text)), []string{"{}", `{"",NULL,"NULL","a,\"b"}`}},
	{types.ArrayOf(types.Of(types.Float8)), []string{"{NaN,1.5}"}},
}

func TestPlainOutputReadsBack(t *testing.T) {
	zone, err := types.LoadZone("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	dialects := []catalog.Connector{
		{Encode: "json"},
		{Encode: "csv"},
		{Encode: "csv", Options: option.Set{"header": "false"}},
		{Encode: "csv", Options: option.Set{"delimiter": `\t`, "null": "NULL", "quote": "'", "escape": `\`}},
	}
	for seed := range uint64(1000) {
		r := rand.New(rand.NewPCG(seed, 0))
		dialect := dialects[r.IntN(len(dialects))]
		dialect.Format = "plain"
		relation := &catalog.Relation{AppendOnly: true, Connector: &dialect}
		var kinds, columns []int
		for i, name := range []string{`a;"b"`, "c|d", "E"}[:1+r.IntN(3)] {
			kinds, columns = append(kinds, r.IntN(len(awkwardValues))*r.IntN(2)), append(columns, i)
			relation.Columns = append(relation.Columns, catalog.Column{Name: name, Type: awkwardValues[kinds[i]].typ})
		}
		rows := vec.NewBatch(relation.Types())
		for range 5 {
			var values []string
			for _, kind := range kinds {
				choices := append([]string{"<null>"}, awkwardValues[kind].values...)
				values = append(values, choices[r.IntN(len(choices))])
			}
			appendChange(t, rows, 1, values...)
		}
		data := writeEpoch(t, relation, zone, rows)
		read := readBack(t, relation, columns, zone, data)
		if len(read.Malformed) > 0 || !bytes.Equal(exactRows(read.Rows), exactRows(rows)) {
			t.Fatalf("seed %d: %+v of %v reads back changed, with %+v malformed:\n%s", seed, dialect, relation.Types(), read.Malformed, data)
		}
	}
}

func readBack(t *testing.T, r *catalog.Relation, columns []int, zone *time.Location, data []byte) *format.Decoded {
	in, err := format.NewInput(r, option.Read(r.Connector.Options), zone)
	if err != nil {
		t.Fatal(err)
	}
	decoder, err := in.NewDecoder(columns, nil)
	read := &format.Decoded{Rows: vec.NewBatch(r.Types())}
	for used := 1; err == nil && len(data) > 0 && used > 0; data = data[used:] {
		used, err = decoder.Decode(data, true, read)
	}
	if err != nil {
		t.Fatal(err)
	}
	return read
}

func exactRows(b *vec.Batch) (rows []byte) {
	for i := range b.Len() {
		rows = vec.AppendRow(rows, b.Cols, i)
	}
	return rows
}

func TestJSONColumnStaysOnOneLine(t *testing.T) {
	sink := totalsSink("plain", "json", nil)
	sink.AppendOnly, sink.Columns[1].Type = true, types.Of(types.JSON)
	b := vec.NewBatch(sink.Types())
	appendChange(t, b, 1, "a", "[1,\r\n2]")
	if got, want := string(writeEpoch(t, sink, time.UTC, b)), `{"k":"a","n":[1,  2]}`+"\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
