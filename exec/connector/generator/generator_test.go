package generator

import (
	"slices"
	"strings"
	"testing"
	"time"

	"freshet/exec/connector"
	"freshet/sql/catalog"
	"freshet/sql/form"
	"freshet/sql/option"
	"freshet/sql/types"
	"freshet/sql/vec"
)

var noon = time.Date(2025, 1, 1, 12, 0, 0, 0, time.UTC)

// run is a generator with columns a, b, c and so on, and a clock.
type run struct {
	connector.Source
	now       time.Time
	types     []types.Type
	positions map[string][]byte
	ended     bool
}

func newRun(options option.Set, columns ...types.Type) (*run, error) {
	r := &run{now: noon, types: columns, positions: map[string][]byte{}}
	relation := &catalog.Relation{Connector: &catalog.Connector{}}
	for i, t := range columns {
		relation.Columns = append(relation.Columns, catalog.Column{Name: string(rune('a' + i)), Type: t})
	}
	reader := option.Read(options)
	var err error
	if r.Source, err = New(connector.Env{Now: func() time.Time { return r.now }}, relation, reader, time.UTC); err != nil {
		return nil, err
	}
	return r, reader.Finish()
}

func mustRun(t *testing.T, options option.Set, columns ...types.Type) *run {
	r, err := newRun(options, columns...)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// resume opens the source again, and returns the rows that are due.
func (r *run) resume(t *testing.T) *vec.Batch {
	columns := make([]int, len(r.types))
	for i := range columns {
		columns[i] = i
	}
	scan, err := r.Open(columns, r.positions)
	if err != nil {
		t.Fatal(err)
	}
	partitions, err := scan.Poll(t.Context())
	all := vec.NewBatch(r.types)
	var records connector.Records
	records.Rows, r.ended = vec.NewBatch(r.types), true
	for _, p := range partitions {
		for err == nil && p.Phase == connector.Behind {
			p, err = scan.Read(t.Context(), p.ID, 1<<18, &records, func() { all.AppendRange(records.Rows, 0, records.Rows.Len()) })
		}
		r.positions[p.ID], r.ended = p.Position, r.ended && p.Phase == connector.Ended
	}
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func show(b *vec.Batch) (rows []string) {
	for i := range b.Len() {
		rows = append(rows, string(form.AppendRecord(nil, b.Cols, i, time.UTC)))
	}
	return rows
}

func TestRowsFollowTheClock(t *testing.T) {
	r := mustRun(t, option.Set{"rows_per_second": "2", "rows": "4", "fields.a.kind": "sequence", "fields.a.min": "7",
		"fields.c.values": "x, y", "fields.c.kind": "sequence"}, types.Of(types.Int4), types.Of(types.Timestamp), types.Of(types.Text))
	for step, want := range []string{
		`(7,"2025-01-01 12:00:00",x)`, `(8,"2025-01-01 12:00:00.5",y)(9,"2025-01-01 12:00:01",x)`, `(10,"2025-01-01 12:00:01.5",y)`,
	} {
		if got := strings.Join(show(r.resume(t)), ""); got != want || r.ended != (step == 2) {
			t.Errorf("second %d: got %s, ended %v; want %s", step, got, r.ended, want)
		}
		r.now = r.now.Add(time.Second)
	}
}

func everyType() []types.Type {
	all := []types.Type{
		{ID: types.Numeric, Sized: true, Precision: 3, Scale: 1}, {ID: types.Varchar, Sized: true, Precision: 2},
		{ID: types.Timestamp, Sized: true}, types.ArrayOf(types.Of(types.Text)),
	}
	for id := types.Bool; id <= types.JSONB; id++ {
		all = append(all, types.Of(id))
	}
	return all
}

func TestRowsDependOnlyOnTheSeed(t *testing.T) {
	rows := func(partitions, seed string, step time.Duration) (rows []string) {
		r := mustRun(t, option.Set{"rows": "1500", "rows_per_second": "500", "partitions": partitions, "seed": seed,
			"max_disorder": "1 second", "fields.a.null_rate": "0.5"}, everyType()...)
		for ; !r.ended; r.now = r.now.Add(step) {
			rows = append(rows, show(r.resume(t))...)
		}
		slices.Sort(rows)
		return rows
	}
	want := rows("1", "1", time.Hour)
	if len(want) != 1500 || !slices.Equal(rows("7", "1", 333*time.Millisecond), want) {
		t.Error("partitions or restarts change the rows")
	}
	if slices.Equal(rows("1", "2", time.Hour), want) {
		t.Error("the seed changes nothing")
	}
}

func TestValuesAreValid(t *testing.T) {
	for _, v := range mustRun(t, option.Set{"rows": "200"}, everyType()...).resume(t).Cols {
		parsed := vec.New(v.Type)
		for i := range 200 {
			text := form.AppendText(nil, v, i, time.UTC)
			if err := form.ParseText(parsed, text, time.UTC); err != nil || !slices.Equal(parsed.AppendValue(nil, i), v.AppendValue(nil, i)) {
				t.Fatalf("%s %s: %v", v.Type, text, err)
			}
		}
	}
}

func TestRangesAndDisorder(t *testing.T) {
	b := mustRun(t, option.Set{"rows": "2000", "max_disorder": "1 second", "fields.a.min": "-2", "fields.a.max": "5", "fields.b.kind": "skewed"},
		types.Of(types.Int8), types.Of(types.Int8), types.Of(types.TimestampTZ)).resume(t)
	if low, high := slices.Min(b.Cols[0].Ints), slices.Max(b.Cols[0].Ints); low != -2 || high != 5 {
		t.Errorf("the range is %d to %d", low, high)
	}
	if median := slices.Sorted(slices.Values(b.Cols[1].Ints))[1000]; median > defaultMax/5 {
		t.Errorf("the median of skewed values is %d", median)
	}
	var newest, worst int64
	for _, at := range b.Cols[2].Ints {
		newest = max(newest, at)
		worst = max(worst, newest-at)
	}
	if worst > 1e6 || worst < 5e5 || newest > noon.UnixMicro() {
		t.Errorf("the disorder is %d µs, and the newest time %v", worst, time.UnixMicro(newest))
	}
}

func TestBadOptions(t *testing.T) {
	for _, options := range []option.Set{
		{"fields.x.min": "1"}, {"fields.a.min": "9", "fields.a.max": "1"}, {"fields.a.max": "99999"}, {"fields.a.values": "1,two"},
		{"fields.a.values": "1", "fields.a.min": "1"}, {"fields.a.kind": "odd"}, {"fields.a.length": "3"}, {"fields.a.null_rate": "2"},
		{"rows_per_second": "0"}, {"start_time": "infinity"},
	} {
		if _, err := newRun(options, types.Of(types.Int2)); err == nil {
			t.Errorf("%v was taken", options)
		}
	}
}
