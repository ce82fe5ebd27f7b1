package op

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"freshet/planner/plan"
	"freshet/sql/expr"
	"freshet/sql/types"
	"freshet/sql/vec"
)

func dropRows(*vec.Batch) error { return nil }

// auctionTraffic returns bids and, for each batch of them, the auctions that open
// meanwhile, both as (auction, price, time, remark). Half of the bids are for a
// hot auction, which moves on, and the others for one of the last hundred.
func auctionTraffic() (offers, auctions []*vec.Batch) {
	r, columns, opened := rand.New(rand.NewPCG(1, 2)), []types.Type{bigint, bigint, timestamp, text}, int64(100)
	remark := strings.Repeat("x", 150)
	add := func(b *vec.Batch, auction, time int64) {
		b.Cols[0].Ints = append(b.Cols[0].Ints, auction)
		b.Cols[1].Ints = append(b.Cols[1].Ints, r.Int64N(100<<r.IntN(20)))
		b.Cols[2].Ints = append(b.Cols[2].Ints, 1<<50+100*time)
		b.Cols[3].AppendString(remark[:50+r.IntN(100)])
		b.Weights = append(b.Weights, 1)
	}
	for i := range int64(benchRows) {
		if i%vec.BatchRows == 0 {
			offers, auctions = append(offers, vec.NewBatch(columns)), append(auctions, vec.NewBatch(columns))
		}
		if i%15 == 0 {
			opened++
			add(auctions[len(auctions)-1], opened, i)
		}
		add(offers[len(offers)-1], pick(r, opened/100*100, opened-r.Int64N(100)), i)
	}
	return offers, auctions
}

func BenchmarkJoin(b *testing.B) {
	offers, auctions := auctionTraffic()
	later := must(expr.Call(">=", expr.Column(2, timestamp), expr.Column(6, timestamp)))
	for _, c := range []struct {
		name             string
		spec             plan.Join
		key              int
		updating, oneOff bool
	}{
		{name: "narrow", spec: plan.Join{Output: []int{0, 1, 5}, Condition: later}},
		{name: "band", spec: plan.Join{Output: []int{0, 1, 5}, Band: &plan.Band{Left: 2, Right: 2, Op: ">="}}},
		{name: "wide", spec: plan.Join{Output: []int{0, 1, 2, 3, 5, 6, 7}}},
		{name: "scattered", spec: plan.Join{Output: []int{0, 1, 2, 3, 6}}, key: 1},
		{name: "updating", spec: plan.Join{Output: []int{0, 1, 2, 5}}, updating: true},
		{name: "one-off", spec: plan.Join{Output: []int{0, 1, 5}, Condition: later}, oneOff: true},
	} {
		b.Run(c.name, func(b *testing.B) {
			c.spec.Kind, c.spec.LeftKey, c.spec.RightKey = plan.InnerJoin, []int{c.key}, []int{c.key}
			var g *joinRig
			for b.Loop() {
				g = newJoinRig(b, &c.spec, offers[0].Types(), auctions[0].Types())
				g.out = dropRows
				g.inputs[leftSide].AppendOnly, g.inputs[rightSide].AppendOnly = !c.updating, !c.updating && c.key == 0
				if c.oneOff {
					g.startOneOff(new(true), func(int) error { return nil })
					g.pushAll(rightSide, auctions)
					g.pushAll(leftSide, offers)
					continue
				}
				g.startView(1)
				for i := range offers {
					if g.push(leftSide, offers[i]); c.key == 0 {
						g.push(rightSide, auctions[i])
					}
					if (i+1)%benchBatches == 0 {
						g.endEpoch()
					}
				}
			}
			usage := g.store.Usage()
			memory, _ := usage.TableBytes(g.tables[leftSide])
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*benchRows), "ns/row")
			b.ReportMetric(float64(memory)/benchRows, "B/row")
			b.ReportMetric(float64(usage.Entries(g.tables[leftSide]))/benchRows, "entries/row")
		})
	}
}

// An operation is an epoch that moves one right row, and revises a few left rows.
func BenchmarkJoinOneChange(b *testing.B) {
	band := &plan.Band{Left: 1, Right: 1, Op: ">="}
	for _, c := range []struct {
		name string
		spec plan.Join
		key  func(int) int
	}{
		{"keys", plan.Join{Kind: plan.LeftJoin, Output: []int{1, 3}}, func(i int) int { return i }},
		{"scalar", plan.Join{Kind: plan.InnerJoin, Band: band, Output: []int{1}}, oneKey},
	} {
		for _, rows := range []int{100_000, 1_000_000} {
			b.Run(fmt.Sprint(c.name, "/", rows), func(b *testing.B) {
				g := newNumberedRig(b, c.spec)
				g.out = dropRows
				g.startView(1)
				g.pushAll(leftSide, numbered(0, rows, c.key))
				g.pushAll(rightSide, numbered(0, 1, c.key))
				g.endEpoch()
				move, at, step := numbered(0, 2, c.key)[0], 0, 3
				move.Weights[0] = -1
				for b.Loop() {
					if at+step < 0 || at+step >= rows {
						step = -step
					}
					for i, value := range []int{at, at + step} {
						move.Cols[0].Ints[i], move.Cols[1].Ints[i] = int64(c.key(value)), int64(value)
					}
					at += step
					g.push(rightSide, move)
					g.endEpoch()
				}
			})
		}
	}
}
