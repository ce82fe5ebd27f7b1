// Package generator makes up events for any declared columns.
//
// Row n is due n / rows_per_second after the start, belongs to partition
// n mod partitions, and is a pure function of n, the seed and the start. So a
// position is a count, and pruning columns changes no value.
package generator

import (
	"context"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
	"sync"
	"time"

	"freshet/exec/connector"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/option"
	"freshet/sql/types"
	"freshet/sql/vec"
)

const (
	defaultRate   = 1000
	maxRate       = 1_000_000_000
	maxPartitions = 1024
	endless       = math.MaxInt64

	// nominalRowBytes turns Read's budget into rows.
	nominalRowBytes = 128

	// A position is a version byte, then the start and the count as varints.
	positionVersion = 1
)

type generator struct {
	now        func() time.Time
	rate, rows int64
	width      int64   // the number of partitions
	fields     []field // by column; nil for a generated one

	start    int64 // in microseconds, if hasStart
	hasStart bool
	atOnce   bool // the start is so early that all rows are due
}

// New reads the options rows_per_second, rows, partitions, seed, start_time and
// max_disorder, and those of each field. With rows and no rows_per_second, all
// rows are there at once, and their times end at the present.
func New(env connector.Env, r *catalog.Relation, options *option.Reader, zone *time.Location) (connector.Source, error) {
	if f := r.Connector.Format; f != "" && f != "plain" || r.Connector.Encode == "csv" {
		return nil, sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "the generator makes rows, and has no format to choose").
			WithHint("Leave out FORMAT and ENCODE.")
	}
	_, paced := options.Lookup("rows_per_second")
	g := &generator{
		now:    env.Now,
		rate:   options.Int("rows_per_second", defaultRate, 1, maxRate),
		rows:   options.Int("rows", endless, 0, 1<<40),
		width:  options.Int("partitions", 1, 1, maxPartitions),
		fields: make([]field, len(r.Columns)),
	}
	g.atOnce = !paced && g.rows != endless
	if text, given := options.Lookup("start_time"); given {
		start, err := types.ParseTimestampTZ([]byte(text), zone)
		if year := time.UnixMicro(start).Year(); err != nil || year < 1 || year > 9999 {
			options.Invalid("start_time", "a time such as '2025-01-01 00:00:00'")
		}
		g.start, g.hasStart = start, true
	}
	common := settings{
		options:  options,
		zone:     zone,
		seed:     uint64(options.Int("seed", 0, math.MinInt64, math.MaxInt64)),
		disorder: options.Duration("max_disorder", 0).Microseconds(),
	}
	for i, c := range r.Columns {
		if c.Generated == nil {
			g.fields[i] = common.newField(c)
		}
	}
	return g, nil
}

func (g *generator) Check(context.Context) error { return nil }

func (g *generator) Bounded() bool { return g.rows != endless }

func (g *generator) Open(columns []int, positions map[string][]byte) (connector.Scan, error) {
	s := &scan{generator: g, columns: columns, start: g.start, partitions: make([]partition, g.width)}
	if !g.hasStart {
		if s.start = g.now().UnixMicro(); g.atOnce {
			s.start -= mulDiv(g.rows, 1e6, g.rate)
		}
	}
	for id, stored := range positions {
		index, err := strconv.Atoi(id)
		if err != nil || index < 0 || index >= len(s.partitions) || !s.restore(&s.partitions[index], stored) {
			return nil, sql.Errorf(sql.DataCorrupted, sql.NoPos, "the stored position of partition %q is damaged or of an unknown version", id)
		}
	}
	return s, nil
}

type scan struct {
	*generator
	columns    []int
	start      int64
	partitions []partition
	polled     bool
	borrowed   sync.Once // sets start
}

// partition counts its own rows.
type partition struct{ made, due int64 }

func (s *scan) restore(p *partition, stored []byte) bool {
	if len(stored) == 0 || stored[0] != positionVersion {
		return false
	}
	start, size := binary.Varint(stored[1:])
	if size <= 0 {
		return false
	}
	made, last := binary.Varint(stored[1+size:])
	s.start, p.made, p.due = start, made, made
	return last > 0 && made >= 0
}

func (s *scan) Close() {}

func (s *scan) Poll(context.Context) ([]connector.Partition, error) {
	due := int64(0)
	if elapsed := s.now().UnixMicro() - s.start; elapsed >= 0 {
		due = min(mulDiv(elapsed, s.rate, 1e6), s.rows-1) + 1
	}
	var changed []connector.Partition
	for i := range s.partitions {
		p, share := &s.partitions[i], s.share(i, due)
		if share > p.due || !s.polled {
			p.due = max(p.due, share)
			changed = append(changed, s.report(i))
		}
	}
	s.polled = true
	return changed, nil
}

// share returns how many of the first rows belong to partition i.
func (s *scan) share(i int, rows int64) int64 {
	if rows <= int64(i) {
		return 0
	}
	return (rows-int64(i)-1)/s.width + 1
}

func (s *scan) report(i int) connector.Partition {
	p, id := s.partitions[i], strconv.Itoa(i)
	state := connector.Partition{ID: id, Name: id, Phase: connector.CaughtUp, Offset: p.made, End: p.due}
	state.Position = binary.AppendVarint(binary.AppendVarint([]byte{positionVersion}, s.start), p.made)
	if p.made < p.due {
		state.Phase = connector.Behind
	} else if p.made == s.share(i, s.rows) {
		state.Phase = connector.Ended
	}
	return state
}

func (s *scan) Read(_ context.Context, id string, budget int, records *connector.Records, emit func()) (connector.Partition, error) {
	i, err := strconv.Atoi(id)
	if err != nil {
		return connector.Partition{}, err
	}
	p := &s.partitions[i]
	var numbers, times [vec.BatchRows]int64
	for end := min(p.due, p.made+int64(budget/nominalRowBytes)+1); p.made < end; {
		e := events{numbers: numbers[:min(end-p.made, vec.BatchRows)]}
		e.times = times[:len(e.numbers)]
		records.Reset()
		for j := range e.numbers {
			e.numbers[j] = (p.made+int64(j))*s.width + int64(i)
			e.times[j] = s.start + mulDiv(e.numbers[j], 1e6, s.rate)
			records.Rows.Weights = append(records.Rows.Weights, 1)
		}
		for place, column := range s.columns {
			s.fields[column](records.Rows.Cols[place], e)
		}
		records.Data, records.Offset = nil, p.made
		emit()
		p.made += int64(len(e.numbers))
	}
	return s.report(i), nil
}

// mulDiv returns a * b / c for numbers that are not negative. It saturates.
func mulDiv(a, b, c int64) int64 {
	high, low := bits.Mul64(uint64(a), uint64(b))
	if high >= uint64(c) {
		return math.MaxInt64
	}
	quotient, _ := bits.Div64(high, low, uint64(c))
	return int64(min(quotient, math.MaxInt64))
}
