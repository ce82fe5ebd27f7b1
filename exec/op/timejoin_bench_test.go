package op

import (
	"fmt"
	"testing"

	"freshet/planner/plan"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// runTimed feeds a rig in epochs, with watermarks four seconds behind the left rows.
func runTimed(b *testing.B, left, right []*vec.Batch, newRig func() *timeRig) {
	for b.Loop() {
		g := newRig()
		g.out = dropRows
		g.start(1)
		for i, batch := range left {
			if g.push(leftSide, batch); right[i].Len() > 0 {
				g.push(rightSide, right[i])
			}
			if (i+1)%benchBatches == 0 {
				mark := types.EventTime(batch.Cols[timeColumn].Ints[0] - 4_000_000)
				g.advance([2]types.EventTime{mark, mark})
			}
		}
		g.advance([2]types.EventTime{types.EndOfTime, types.EndOfTime})
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*benchRows), "ns/row")
}

// timedTraffic is auctionTraffic as timedRows.
func timedTraffic() (offers, auctions []*vec.Batch) {
	offers, auctions = auctionTraffic()
	for i := range offers {
		for _, b := range []*vec.Batch{offers[i], auctions[i]} {
			b.Cols[1].Ints, b.Cols[2].Ints, b.Cols[2].Type = b.Cols[2].Ints, b.Cols[1].Ints, bigint
		}
	}
	return offers, auctions
}

func BenchmarkIntervalJoin(b *testing.B) {
	offers, auctions := timedTraffic()
	for _, c := range []struct {
		name string
		kind plan.JoinKind
		key  int
	}{{"inner", plan.InnerJoin, 0}, {"full", plan.FullJoin, 0}, {"scattered", plan.InnerJoin, 2}} {
		b.Run(c.name, func(b *testing.B) {
			runTimed(b, offers, auctions, func() *timeRig {
				return newIntervalRig(b, &plan.IntervalJoin{
					Join:        plan.Join{Kind: c.kind, LeftKey: []int{c.key}, RightKey: []int{c.key}, Output: []int{0, 1, 2, 6}},
					LowerMicros: new(int64(-10_000_000)), UpperMicros: new(int64(0)),
				})
			})
		})
	}
}

func BenchmarkTemporalJoin(b *testing.B) {
	const keys = 20
	offers, _ := timedTraffic()
	rates := make([]*vec.Batch, len(offers))
	for i, batch := range offers {
		for row, price := range batch.Cols[2].Ints {
			batch.Cols[0].Ints[row] = price % keys
		}
		at := batch.Cols[timeColumn].Ints[0]
		rates[i] = batchOf(b, versionColumns, fmt.Sprintf("%d|%d|1||%d|%d|0", i%keys, at, at, i))
	}
	runTimed(b, offers, rates, func() *timeRig {
		return newTemporalRig(b, plan.Join{Kind: plan.InnerJoin, LeftKey: []int{0}, RightKey: []int{0}, Output: []int{0, 1, 2, 6}})
	})
}
