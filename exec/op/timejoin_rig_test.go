package op

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"freshet/planner/plan"
	"freshet/sql/expr"
	"freshet/sql/types"
	"freshet/sql/vec"
	"freshet/state"
)

// timeRig runs an operator that needs watermarks or the clock.
type timeRig struct {
	*joinRig
	build    func(Config) (Operator, error)
	findings Findings
}

// A timedRow has the columns key, time, value and filler.
type timedRow struct{ key, time, value, weight int64 }

const (
	nullKey    = math.MinInt64
	timeColumn = 1

	// tick makes a few ticks fill a bucket.
	tick = 1 << 19
)

var timedColumns = []types.Type{bigint, bigint, bigint, text}

// filler makes a few rows fill a block.
func (r timedRow) filler() string {
	return strings.Repeat("x", int(r.value%4*r.value%4*150+r.value%2*900))
}

func (r timedRow) String() string {
	key := strconv.FormatInt(r.key, 10)
	if r.key == nullKey {
		key = null
	}
	return fmt.Sprintf("%s|%d|%d|%s", key, r.time, r.value, r.filler())
}

const noRow = "NULL|NULL|NULL|NULL"

func newTimeRig(t testing.TB, spec *plan.Join, right []types.Type, tables []string, build func(Config) (Operator, error)) *timeRig {
	g := &timeRig{joinRig: newJoinRig(t, spec, timedColumns, right), build: build}
	g.node.State, g.tables = nil, nil
	for i, name := range tables {
		g.node.State, g.tables = append(g.node.State, plan.State{Name: name}), append(g.tables, state.TableID{Group: 1, Index: uint32(i)})
	}
	for _, in := range g.inputs {
		in.AppendOnly = true
		g.epoch.Before = append(g.epoch.Before, slices.Repeat([]types.EventTime{types.NoWatermark}, len(in.Columns)))
		g.epoch.After = append(g.epoch.After, slices.Repeat([]types.EventTime{types.NoWatermark}, len(in.Columns)))
	}
	return g
}

func (g *timeRig) start(workers int) {
	g.workers = nil
	for worker := range workers {
		c := g.config()
		c.Owner, c.Epoch, c.Findings = state.Owner{Worker: worker, Workers: workers}, &g.epoch, &g.findings
		g.workers = append(g.workers, must(g.build(c)))
	}
}

// shake sometimes starts again from a checkpoint, with other workers.
func (g *timeRig) shake(r *rand.Rand) {
	if g.workers != nil && r.IntN(6) > 0 {
		return
	}
	if g.workers != nil {
		g.restart(0)
	}
	g.start(pick(r, 1, 2, 5))
}

// feed pushes rows in random order and batches.
func (g *timeRig) feed(r *rand.Rand, side int, rows []string, weights []int64) {
	for order := r.Perm(len(rows)); len(order) > 0; {
		b, n := vec.NewBatch(g.inputs[side].Types()), 1+r.IntN(len(order))
		for _, i := range order[:n] {
			b.AppendFrom(batchOf(g.t, b.Types(), rows[i]), 0, weights[i])
		}
		g.push(side, b)
		order = order[n:]
	}
}

func (g *timeRig) feedTimed(r *rand.Rand, side int, rows []timedRow) {
	texts, weights := make([]string, len(rows)), make([]int64, len(rows))
	for i, row := range rows {
		texts[i], weights[i] = row.String(), row.weight
	}
	g.feed(r, side, texts, weights)
}

// advance ends an epoch with a watermark on all columns of each side.
func (g *timeRig) advance(marks [2]types.EventTime) {
	for side, mark := range marks {
		copy(g.epoch.Before[side], g.epoch.After[side])
		for i := range g.epoch.After[side] {
			g.epoch.After[side][i] = mark
		}
	}
	g.findings.Due = types.EndOfTime
	g.endEpoch()
}

// timedStream makes rows at or above a watermark that starts before 1970.
type timedStream struct {
	rand     *rand.Rand
	keys     int64
	retracts bool
	mark     types.EventTime
	floor    int64
	live     []timedRow
}

func newTimedStream(r *rand.Rand, keys int64, retracts bool) *timedStream {
	return &timedStream{rand: r, keys: keys, retracts: retracts, mark: types.NoWatermark, floor: -12 * tick}
}

// next returns the changes of an epoch, and then moves the watermark.
func (s *timedStream) next() (changes []timedRow) {
	r := s.rand
	for range pick(r, 0, 1, 3, 14) {
		row := timedRow{key: r.Int64N(s.keys), time: s.floor + r.Int64N(6)*tick + pick[int64](r, 0, 0, 0, 1), value: r.Int64N(8), weight: pick[int64](r, 1, 1, 2)}
		if r.IntN(10) == 0 {
			row.key = nullKey
		}
		changes, s.live = append(changes, row), append(s.live, row)
		if i := r.IntN(len(s.live)); s.retracts && s.live[i].time >= s.floor && s.live[i].weight > 0 {
			s.live[i].weight--
			row = s.live[i]
			row.weight = -1
			changes = append(changes, row)
		}
	}
	if r.IntN(3) > 0 {
		s.floor += r.Int64N(4) * tick
		s.mark = types.EventTime(s.floor)
	}
	return changes
}

// randomMatch returns a join of timedRows on their keys, and its model.
func randomMatch(r *rand.Rand, kind plan.JoinKind, rightValue int) (spec plan.Join, matches func(a, b timedRow) bool) {
	spec = plan.Join{Kind: kind, LeftKey: []int{0}, RightKey: []int{0}, Output: []int{0, 1, 2, 3, 4, 5, 6, 7}}
	if r.IntN(4) == 0 {
		spec.NullSafe = []int{0}
	}
	if r.IntN(2) == 0 {
		spec.Condition = must(expr.Call("<", expr.Column(2, bigint), expr.Column(rightValue, bigint)))
	}
	return spec, func(a, b timedRow) bool {
		return a.key == b.key && (a.key != nullKey || spec.NullSafe != nil) && (spec.Condition == nil || a.value < b.value)
	}
}

// accumulate makes the output add up in a multiset.
func (g *timeRig) accumulate(appendOnly bool) multiset {
	got := multiset{}
	g.out = func(b *vec.Batch) error {
		for i, weight := range b.Weights {
			if got.add(rowText(b, i), weight); appendOnly && weight < 0 {
				g.t.Errorf("retracted %s", rowText(b, i))
			}
		}
		return nil
	}
	return got
}

func (g *timeRig) expect(epoch int, got, want multiset) {
	g.t.Helper()
	if diff := got.diff(want); diff != nil {
		g.t.Fatalf("epoch %d:%s", epoch, strings.ReplaceAll(strings.Join(diff, ""), "x", ""))
	}
}

func eachSeed(t *testing.T, seeds uint64, run func(t *testing.T, r *rand.Rand)) {
	for seed := range seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { run(t, rand.New(rand.NewPCG(seed, 4))) })
	}
}
