package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"freshet/exec/format"
	"freshet/sql/catalog"
	"freshet/sql/form"
	"freshet/sql/option"
	"freshet/sql/types"
	"freshet/sql/vec"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// table declares columns such as "id int8, tags text[]". All but a plain one are
// keyed by the first.
func table(t testing.TB, formatName, encode, spec string, options option.Set) *catalog.Relation {
	r := &catalog.Relation{Kind: catalog.Table, Connector: &catalog.Connector{Format: formatName, Encode: encode, Options: options}}
	if r.AppendOnly = formatName == "plain"; !r.AppendOnly {
		r.Keyed, r.Key = true, []int{0}
	}
	for column := range strings.SplitSeq(spec, ", ") {
		name, typeName, _ := strings.Cut(column, " ")
		typeName, array := strings.CutSuffix(typeName, "[]")
		typ, ok := types.ByInternalName(typeName)
		if typeName == "money" {
			typ = money
		} else if !ok {
			t.Fatalf("no type %q", typeName)
		}
		typ.Array = array
		r.Columns = append(r.Columns, catalog.Column{Name: name, Type: typ})
	}
	return r
}

var money = types.Type{ID: types.Numeric, Sized: true, Precision: 38, Scale: 2}

func allOf(r *catalog.Relation) (columns []int) {
	for i := range r.Columns {
		columns = append(columns, i)
	}
	return columns
}

// lines returns each change as + or - and the row, and each reject as ! and its detail.
func lines(out *format.Decoded) (lines []string) {
	for i, weight := range out.Rows.Weights {
		lines = append(lines, string(form.AppendRecord([]byte{"- +"[weight+1]}, out.Rows.Cols, i, time.UTC)))
	}
	for _, bad := range out.Malformed {
		lines = append(lines, "!"+bad.Detail)
	}
	return lines
}

// expect takes a wanted line that starts with ! as a part of a reject's detail.
func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(g, w string) bool { return g == w || g[0] == '!' && w[0] == '!' && strings.Contains(g, w[1:]) }) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

// readFile reads a file that has each of the sizes in turn, and then all of its
// bytes. A source of chance, if given, makes it go on from cursors.
func readFile(r *catalog.Relation, zone *time.Location, data []byte, sizes []int, chance *rand.Rand) (got []string, err error) {
	in, err := NewFileInput(r, option.Read(r.Connector.Options), zone)
	if err != nil {
		return nil, err
	}
	var at format.Cursor
	out := &format.Decoded{Rows: vec.NewBatch(r.Types())}
	for _, size := range append(sizes, len(data)) {
		file := format.File{ReaderAt: bytes.NewReader(data[:size]), Size: int64(size), Final: size == len(data)}
		var reader format.FileReader
		for err = nil; err == nil && at.Offset < file.Size; {
			limit := 1 << 20
			if chance != nil {
				limit = 1 << chance.IntN(12)
			}
			if reader == nil || chance != nil && chance.IntN(3) == 0 {
				if reader, err = in.Open(file, allOf(r), at); err != nil {
					break
				}
			}
			out.Reset()
			if _, err = reader.Next(limit, out); err == nil {
				got = append(got, lines(out)...)
			}
			at = reader.Cursor()
		}
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, format.ErrUnended) {
			return got, err
		}
	}
	if at.Offset != int64(len(data)) {
		return got, fmt.Errorf("stopped at %d of %d bytes", at.Offset, len(data))
	}
	return got, nil
}

var awkwardValues = map[string][]string{
	"text":        {"", " ", "a,b", `"`, `\`, "x\ny", "\r", "NULL", "\t", "a;b|c", " é ", "\ufeffa", "PAR1", "1234", "\u00a0"},
	"bpchar":      {"", "a"},
	"bool":        {"t", "f"},
	"int2":        {"-32768", "7"},
	"int4":        {"-2147483648", "2147483647"},
	"int8":        {"-9223372036854775808", "9007199254740993"},
	"float4":      {"0.1", "3.4028235e38", "NaN"},
	"float8":      {"NaN", "-Infinity", "-0", "5e-324", "0.1", "1e300"},
	"numeric":     {"NaN", "Infinity", "1.500", "1234", strings.Repeat("9", 38)},
	"money":       {"0", "-1.28", "1.28", "-" + strings.Repeat("9", 36) + ".99"},
	"bytea":       {"", `\x000aff`},
	"date":        {"2024-02-29", "0044-03-15 BC", "infinity", "-infinity"},
	"time":        {"24:00:00", "01:02:03.000004"},
	"timestamp":   {"2024-02-29 01:02:03.000004", "2024-03-31 02:30", "0044-03-15 12:00 BC", "-infinity", "12345-01-01"},
	"timestamptz": {"2024-10-27 00:30+00", "2024-10-27 01:30+00", "1800-01-01", "0044-03-15 12:00 BC", "infinity"},
	"interval":    {"-1 mon 2 days -00:00:03.5", "0"},
	"uuid":        {"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
	"json":        {`{"a" : [1,  2]}`, `"s"`},
	"jsonb":       {`{"a":"x\ny"}`, "1.0", `"s"`},
	"text[]":      {"{}", `{"",NULL,"NULL","a,\"b"}`},
	"float8[]":    {"{NaN,1.5}", "{NULL}"},
	"money[]":     {"{1,NULL,-2.5}"},
	"date[]":      {"{2024-01-01}"},
	"bool[]":      {"{t,f,NULL}"},
}

// history is some epochs of changes to random columns, and the rows that they leave.
type history struct {
	*catalog.Relation
	epochs []*vec.Batch
	rows   []string
}

func newHistory(t testing.TB, r *rand.Rand, formatName, encode string, options option.Set) history {
	kinds, spec := slices.Sorted(maps.Keys(awkwardValues)), []string{"id int4"}
	r.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
	kinds = kinds[:1+r.IntN(4)]
	for i, kind := range kinds {
		spec = append(spec, fmt.Sprintf("c%d %s", i, kind))
	}
	first := 0
	if formatName == "plain" { // so that a whole row can be NULL
		first = 1
	}
	h := history{Relation: table(t, formatName, encode, strings.Join(spec[first:], ", "), options)}
	add := func(b *vec.Batch, weight int64, row []string) {
		for i, value := range row[first:] {
			if value == "<null>" {
				b.Cols[i].AppendNull()
			} else {
				must(t, form.ParseText(b.Cols[i], []byte(value), time.UTC))
			}
		}
		b.Weights = append(b.Weights, weight)
	}
	live := map[int][]string{}
	for epoch := range 4 {
		changes, insertions := vec.NewBatch(h.Types()), vec.NewBatch(h.Types())
		for _, id := range r.Perm(8)[:5] {
			if id += 8 * epoch * first; live[id] != nil {
				add(changes, -1, live[id])
			}
			if delete(live, id); r.IntN(4) > 0 {
				live[id] = []string{strconv.Itoa(id)}
				for _, kind := range kinds {
					choices := append([]string{"<null>"}, awkwardValues[kind]...)
					live[id] = append(live[id], choices[r.IntN(len(choices))])
				}
				add(insertions, 1, live[id])
			}
		}
		changes.AppendRange(insertions, 0, insertions.Len())
		h.epochs = append(h.epochs, changes)
	}
	final := &format.Decoded{Rows: vec.NewBatch(h.Types())}
	for _, row := range live {
		add(final.Rows, 1, row)
	}
	h.rows = slices.Sorted(slices.Values(lines(final)))
	return h
}

// apply returns the rows that changes leave in the table.
func (h history) apply(changes []string) (rows []string) {
	for _, change := range changes {
		if key, _, _ := strings.Cut(change[1:], ","); h.Keyed {
			rows = slices.DeleteFunc(rows, func(row string) bool { return strings.HasPrefix(row[1:], key+",") })
		}
		if change[0] != '-' {
			rows = append(rows, change)
		}
	}
	slices.Sort(rows)
	return rows
}

func (h history) file(t testing.TB, zone *time.Location) []byte {
	options := option.Read(h.Connector.Options)
	out, err := NewFileOutput(h.Relation, options, zone)
	must(t, errors.Join(err, options.Finish()))
	data := out.AppendHeader(nil)
	for i, changes := range h.epochs {
		data, err = out.AppendChanges(data, uint64(i+1), changes)
		must(t, err)
		data, err = out.EndEpoch(data, uint64(i+1))
		must(t, err)
	}
	data, err = out.AppendFooter(data)
	must(t, err)
	return data
}

func eachPairing(t *testing.T, encodings []string, test func(t *testing.T, r *rand.Rand, formatName, encode string, zone *time.Location)) {
	zone, err := types.LoadZone("Europe/Berlin")
	must(t, err)
	for _, encode := range encodings {
		for _, formatName := range []string{"plain", "changelog", "upsert", "debezium"} {
			if formatName == "debezium" && (encode == "csv" || encode == "parquet") {
				continue
			}
			for seed := range uint64(30) {
				t.Run(fmt.Sprintf("%s/%s/%d", encode, formatName, seed), func(t *testing.T) {
					test(t, rand.New(rand.NewPCG(seed, uint64(len(formatName)))), formatName, encode, zone)
				})
			}
		}
	}
}

func TestFilesReadBack(t *testing.T) {
	eachPairing(t, []string{"json", "csv", "avro", "parquet"}, func(t *testing.T, r *rand.Rand, formatName, encode string, zone *time.Location) {
		options := option.Set{}
		if compression := []string{"", "none", "gzip", "zstd"}[r.IntN(4)]; compression != "" {
			options["compression"] = compression
		}
		h := newHistory(t, r, formatName, encode, options)
		data := h.file(t, zone)
		got, err := readFile(h.Relation, zone, data, []int{r.IntN(len(data)/2 + 1), len(data)/2 + r.IntN(len(data)/2+1)}, r)
		must(t, err)
		expect(t, h.apply(got), h.rows...)
	})
}

func TestMessagesReadBack(t *testing.T) {
	registry := startRegistry(t)
	eachPairing(t, []string{"json", "csv", "avro"}, func(t *testing.T, r *rand.Rand, formatName, encode string, zone *time.Location) {
		options := option.Set{}
		if encode == "avro" {
			options = registry.options()
		}
		h := newHistory(t, r, formatName, encode, options)
		out, err := NewMessageOutput(h.Relation, "topic", option.Read(options), zone)
		must(t, err)
		must(t, out.Prepare(t.Context()))
		decode := messageDecoder(t, h.Relation, zone)
		var all []string
		compacted := map[string][]byte{}
		emit := func(key, value []byte) error {
			all, compacted[string(key)] = append(all, decode(key, value)...), bytes.Clone(value)
			return nil
		}
		for i, changes := range h.epochs {
			must(t, errors.Join(out.Encode(uint64(i+1), changes, emit), out.EndEpoch(uint64(i+1), emit)))
		}
		expect(t, h.apply(all), h.rows...)
		if h.Keyed { // a reader that has seen it all may also meet the last message of each key alone
			for key, value := range compacted {
				all = append(all, decode([]byte(key), value)...)
			}
			expect(t, h.apply(all), h.rows...)
		}
	})
}

// messageDecoder returns a function that gives the lines of a message, or ? and an outage.
func messageDecoder(t testing.TB, r *catalog.Relation, zone *time.Location) func(key, value []byte) []string {
	options := option.Read(r.Connector.Options)
	in, err := NewMessageInput(r, "topic", options, zone)
	must(t, errors.Join(err, options.Finish()))
	d, out := in.NewDecoder(allOf(r)), &format.Decoded{Rows: vec.NewBatch(r.Types())}
	return func(key, value []byte) []string {
		out.Reset()
		if err := d.Decode(t.Context(), key, value, format.Extent{}, out); err != nil {
			return append(lines(out), "?"+err.Error())
		}
		for _, v := range out.Rows.Cols {
			if v.Len() != out.Rows.Len() || len(out.Records) != v.Len() {
				t.Fatalf("%q gave %d rows, %d extents and %d values", value, out.Rows.Len(), len(out.Records), v.Len())
			}
		}
		return lines(out)
	}
}

func FuzzFiles(f *testing.F) {
	var relations []*catalog.Relation
	for i, pairing := range []string{"debezium json", "upsert json", "changelog csv", "debezium avro", "plain avro", "changelog parquet", "plain parquet"} {
		formatName, encode, _ := strings.Cut(pairing, " ")
		h := newHistory(f, rand.New(rand.NewPCG(uint64(i), 0)), formatName, encode, option.Set{"compression": "none"})
		relations = append(relations, h.Relation)
		f.Add(uint8(i), h.file(f, time.UTC))
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		r := relations[int(which)%len(relations)]
		whole, err := readFile(r, time.UTC, data, nil, nil)
		if err != nil || r.Connector.Encode == "csv" { // whether a title is listed depends on the pieces
			return
		}
		if pieces, err := readFile(r, time.UTC, data, nil, rand.New(rand.NewPCG(1, 1))); err != nil || len(pieces) != len(whole) {
			t.Errorf("in pieces: %q, %v\nat once: %q", pieces, err, whole)
		}
	})
}
