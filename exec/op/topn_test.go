package op

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"freshet/planner/plan"
	"freshet/sql/types"
	"freshet/sql/vec"
)

var byFirstColumn = []plan.SortKey{{}}

func newTopNRig(t testing.TB, columns []types.Type, spec plan.TopN) *orderRig {
	node := nodeOf(columns...)
	if node.TopN = &spec; spec.Numbered {
		node.Columns = append(node.Columns, plan.Column{Type: bigint})
	}
	return newOrderRig(t, columns, node, spec.Partition, spec.Tables())
}

func evalTopN(spec plan.TopN, in *vec.Batch) multiset {
	want := multiset{}
	for _, p := range modelPartitions(in, spec.Partition, spec.By) {
		lastGroup := -1
		for at, i := range p.rows {
			number, row := p.number(spec.Ranking, at), rowText(in, i)
			if number <= spec.Offset || number-spec.Offset > spec.Limit && (!spec.WithTies || p.groups[at] != lastGroup) {
				continue
			}
			if lastGroup = p.groups[at]; spec.Numbered {
				row += fmt.Sprint("|", number)
			}
			want.add(row, 1)
		}
	}
	return want
}

func TestTopNEqualsItsQuery(t *testing.T) {
	forSeeds(t, 300, func(t *testing.T, r *rand.Rand) {
		columns := randomTypes()
		spec := plan.TopN{
			Partition: r.Perm(len(columns))[:pick(r, 0, 0, 1, 1, 2)], By: randomOrdering(r, len(columns), pick(r, 0, 1, 1, 1, 2)),
			Ranking: pick(r, plan.RowNumber, plan.RowNumber, plan.Rank, plan.DenseRank), Numbered: r.IntN(2) == 0,
			Offset: pick[int64](r, 0, 0, 0, 0, 1, 2, 7, noLimit), Limit: pick[int64](r, 0, 1, 1, 2, 3, 5, 10, 33, noLimit),
		}
		spec.WithTies = spec.Ranking == plan.RowNumber && r.IntN(4) == 0
		newTopNRig(t, columns, spec).checkLaw(r,
			func() string { return randomRow(r, r.Int64N(5)) }, func(in *vec.Batch) multiset { return evalTopN(spec, in) })
	})
}

func TestTopNBreaksTiesBetweenSpellings(t *testing.T) {
	for _, rows := range [][]string{{"1.0", "1.00"}, {"1.00", "1.0"}} {
		g := newTopNRig(t, []types.Type{numeric}, plan.TopN{By: byFirstColumn, Ranking: plan.RowNumber, Limit: 1})
		expectLines(t, g.config(0, 1), split(batchOf(t, g.input.Types(), rows...), 1), "1.0")
	}
}

func TestTopNTouchesOnlyWhatCrossesACut(t *testing.T) {
	const rows = 20_000
	for _, ranking := range []plan.Ranking{plan.RowNumber, plan.Rank, plan.DenseRank} {
		for _, numbered := range []bool{false, true} {
			g := newTopNRig(t, []types.Type{bigint}, plan.TopN{By: byFirstColumn, Ranking: ranking, Offset: rows / 4, Limit: rows / 4, Numbered: numbered})
			g.start(1)
			g.run(evens(rows)...)
			o, values := g.operators[0].(*topN), []int{rows + 101}
			if !numbered {
				values = append(values, 1, rows*3/4+1)
			}
			for _, value := range values {
				o.touched = 0
				g.run(oneChange(value, 1))
				if g.run(oneChange(value, -1)); o.touched > 10 {
					t.Errorf("%s, numbered %v: row %d touched %d rows", ranking, numbered, value, o.touched)
				}
			}
		}
	}
}

func TestAppendOnlyTopNHoldsOnlyItsTop(t *testing.T) {
	const rows, budget = 50_000, 256 << 10
	for _, limit := range []int64{3, 100} {
		for _, oneOff := range []bool{false, true} {
			g := newTopNRig(t, []types.Type{bigint}, plan.TopN{By: []plan.SortKey{{Order: vec.Order{Desc: true}}}, Ranking: plan.RowNumber, Limit: limit})
			g.input.AppendOnly, g.oneOff = true, oneOff
			contents, _ := g.collect()
			c, reserved := g.config(0, 1), 0
			c.Reserve = func(bytes int) error {
				reserved += bytes
				return nil
			}
			g.operators = []Operator{mustNew(t, c)}
			if g.run(evens(rows)...); !oneOff {
				g.run(oneChange(2*rows, 2))
			}
			if contents[fmt.Sprint(2*rows-2)] != 1 || g.entries() > limit+1 || reserved == 0 || reserved > budget {
				t.Errorf("limit %d, one-off %v: %d rows, %d entries, %d bytes", limit, oneOff, len(contents), g.entries(), reserved)
			}
		}
	}
}

func TestOrderedOperatorsPassOnErrors(t *testing.T) {
	columns := []types.Type{bigint}
	short := newTopNRig(t, columns, plan.TopN{Partition: []int{0}, Ranking: plan.RowNumber, Limit: 1})
	short.input.AppendOnly = true
	for _, g := range []*orderRig{
		short, newTopNRig(t, columns, plan.TopN{Ranking: plan.RowNumber, Limit: noLimit}), newOverRig(t, columns, plan.Over{Calls: []plan.WindowCall{rowNumber}}),
	} {
		o, calls := mustNew(t, g.config(0, 1)), 0
		for _, b := range evens(3 * vec.BatchRows) {
			if err := o.Push(0, b, nil); err != nil {
				t.Fatal(err)
			}
		}
		err := o.EndEpoch(func(b *vec.Batch) error {
			calls++
			if b.Len() > vec.BatchRows {
				t.Errorf("a batch has %d rows", b.Len())
			}
			return ErrSatisfied
		})
		if !errors.Is(err, ErrSatisfied) || calls != 1 {
			t.Errorf("%T: got %v after %d batches", o, err, calls)
		}
	}
}

// wideBids returns (auction, bidder, price, url, time, extra), of about 200 bytes.
// An auction has 16 bids, and half of all bids go to hot auctions and bidders.
func wideBids() []*vec.Batch {
	r, b := rand.New(rand.NewPCG(1, 2)), vec.NewBatch([]types.Type{bigint, bigint, bigint, text, timestamp, text})
	for i := range int64(benchRows) {
		b.Cols[0].Ints = append(b.Cols[0].Ints, pick(r, i/1600*100, i/16+r.Int64N(100)))
		b.Cols[1].Ints = append(b.Cols[1].Ints, pick(r, i/5000*100, i/50+r.Int64N(1000)))
		b.Cols[2].Ints = append(b.Cols[2].Ints, r.Int64N(100_000_000))
		b.Cols[3].AppendString(strings.Repeat("u", 80+r.IntN(20)))
		b.Cols[4].Ints = append(b.Cols[4].Ints, 1_700_000_000*secondMicros+i*100)
		b.Cols[5].AppendString(strings.Repeat("x", 60+r.IntN(30)))
		b.Weights = append(b.Weights, 1)
	}
	return split(b, vec.BatchRows)
}

func benchmarkStream(b *testing.B, in []*vec.Batch, newRig func() *orderRig) {
	rows := 0
	for b.Loop() {
		g := newRig()
		g.start(1)
		for epoch := range slices.Chunk(in, benchBatches/2) {
			g.run(epoch...)
			g.store.Tidy()
		}
		rows += len(in) * vec.BatchRows
	}
	b.ReportMetric(float64(b.Elapsed())/float64(rows), "ns/row")
}

// benchmarkOneChange inserts and retracts rows at a fraction of a partition's length.
func benchmarkOneChange(b *testing.B, place float64, newRig func(b *testing.B, rows int) *orderRig) {
	for _, rows := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint("stored=", rows), func(b *testing.B) {
			g := newRig(b, rows)
			g.start(1)
			g.run(evens(rows)...)
			change := oneChange(2*int(place*float64(rows))+1, 1)
			for b.Loop() {
				g.run(change)
				change.Weights[0] *= -1
			}
		})
	}
}

func BenchmarkTopN(b *testing.B) {
	in, desc := wideBids(), vec.Order{Desc: true}
	highest := []plan.SortKey{{Column: 2, Order: desc}, {Column: 4}, {Column: 5}}
	for _, c := range []struct {
		name string
		spec plan.TopN
	}{
		{"best", plan.TopN{Partition: []int{0}, By: highest, Limit: 1}},
		{"latest", plan.TopN{Partition: []int{1, 0}, By: []plan.SortKey{{Column: 4, Order: desc}, {Column: 5}}, Limit: 1}},
		{"ten", plan.TopN{Partition: []int{0}, By: highest, Limit: 10, Numbered: true}},
	} {
		for _, appendOnly := range []bool{true, false} {
			b.Run(fmt.Sprintf("%s/appendOnly=%v", c.name, appendOnly), func(b *testing.B) {
				benchmarkStream(b, in, func() *orderRig {
					c.spec.Ranking = plan.RowNumber
					g := newTopNRig(b, in[0].Types(), c.spec)
					g.input.AppendOnly = appendOnly
					return g
				})
			})
		}
	}
}

func BenchmarkTopNOneChange(b *testing.B) {
	benchmarkOneChange(b, 0.1, func(b *testing.B, rows int) *orderRig {
		return newTopNRig(b, []types.Type{bigint}, plan.TopN{By: byFirstColumn, Ranking: plan.RowNumber, Limit: int64(rows / 2)})
	})
}
