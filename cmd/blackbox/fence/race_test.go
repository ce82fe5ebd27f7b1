package fence

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"freshet/exec/connector"
	"freshet/exec/connector/registry"
	"freshet/sql/catalog"
	"freshet/sql/option"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// patience is shorter than any timeout that could free what a frozen leader holds.
const patience = 20 * time.Second

var everyPair = flag.Bool("every-pair", false, "thaw at every step, for each step at which a leader is frozen")

func stride(usual int64) int64 {
	if *everyPair {
		return 1
	}
	return usual
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// target is a new place for one sink.
type target struct {
	// sink calls step around each operation on the target. It may leave out a successor's.
	sink func(reign *connector.Reign, step func()) (connector.Sink, error)
	rows func() []string
}

const formerReign, nextReign = 1, 2

func relation(name, encode string, options option.Set) *catalog.Relation {
	r := &catalog.Relation{
		Name: "k", Kind: catalog.Sink, Zone: "UTC", AppendOnly: true, Columns: []catalog.Column{{Name: "v", Type: types.Of(types.Text)}},
		Connector: &catalog.Connector{Name: name, Encode: encode, Options: options},
	}
	if encode != "" {
		r.Connector.Format = "plain"
	}
	return r
}

func newSink(reign *connector.Reign, r *catalog.Relation, token string) (connector.Sink, error) {
	return registry.NewSink(connector.Env{Now: time.Now, Reign: reign}, r, token)
}

// leader delivers as package deliver does, but asks only after Open whether it
// leads, as if it had always been frozen just after asking.
type leader struct {
	reign   *connector.Reign
	commits []uint64 // the epochs after which it does
	step    func()

	committed uint64
}

func (l *leader) attempt(ctx context.Context, to target) error {
	sink, err := to.sink(l.reign, l.step)
	if err != nil {
		return err
	}
	defer sink.Close()
	held, err := sink.Open(ctx)
	if err = cmp.Or(err, l.reign.Check()); err != nil {
		return err
	}
	if _, forgets := sink.(connector.Forgetful); held < l.committed && !forgets {
		return fmt.Errorf("the target has gone back from epoch %d to %d", l.committed, held)
	}
	for epoch := held + 1; epoch <= slices.Max(l.commits); epoch++ {
		b := vec.NewBatch([]types.Type{types.Of(types.Text)})
		b.Cols[0].AppendString(fmt.Sprint("e", epoch))
		b.Weights = append(b.Weights, 1)
		if err = sink.Write(epoch, b); err == nil {
			err = sink.EndEpoch(epoch)
		}
		if l.step(); err == nil && slices.Contains(l.commits, epoch) {
			if err = sink.Commit(); err == nil {
				l.committed = epoch
			}
			l.step()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// race freezes a leader at one of its steps, has a successor deliver, and thaws the first
// at one of that one's steps, or else at its end. It reports which of the two it reached.
// With slowClock, the first still believes that it leads.
func race(t *testing.T, to target, freezeAt, thawAt int64, slowClock bool) (froze, thawedEarly bool) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var deposed atomic.Bool
	var formerSteps, nextSteps atomic.Int64
	frozen, thawed, ended := make(chan struct{}), make(chan struct{}), make(chan struct{})
	thaw := sync.OnceFunc(func() { close(thawed); <-ended })
	defer thaw()
	defer time.AfterFunc(patience, cancel).Stop()

	former := leader{commits: []uint64{2, 4}, reign: &connector.Reign{Generation: formerReign, Leading: func() bool { return slowClock || !deposed.Load() }}}
	former.step = func() {
		if n := formerSteps.Add(1) - 1; n >= freezeAt {
			if n == freezeAt {
				close(frozen)
			}
			<-thawed
		}
	}
	var formerErr error
	go func() {
		defer close(ended)
		formerErr = former.attempt(ctx, to)
	}()
	select {
	case <-frozen:
		deposed.Store(true)
	case <-ended:
		check(t, formerErr)
		return false, false
	}

	next := leader{commits: []uint64{3, 5}, reign: &connector.Reign{Generation: nextReign, Leading: func() bool { return true }}}
	next.step = func() {
		if nextSteps.Add(1)-1 == thawAt {
			thaw()
		}
	}
	where := fmt.Sprintf("frozen at step %d and thawed at %d", freezeAt, thawAt)
	err := next.attempt(ctx, to)
	if thawedEarly = nextSteps.Load() > thawAt; err != nil && thawedEarly {
		err = next.attempt(ctx, to) // the former leader may spoil one attempt
	}
	if thaw(); err != nil {
		t.Fatalf("%s, it holds up its successor: %v", where, err)
	}
	next.commits = []uint64{6}
	if err := next.attempt(ctx, to); err != nil {
		t.Fatalf("%s, it has spoilt the target: %v", where, err)
	}
	if got, want := to.rows(), []string{"e1", "e2", "e3", "e4", "e5", "e6"}; !slices.Equal(got, want) {
		t.Fatalf("%s, the target holds %q", where, got)
	}
	return true, thawedEarly
}

// raceEverywhere freezes at each step in turn. It thaws at every stride-th one, from
// a start that shifts, and at the end.
func raceEverywhere(t *testing.T, stride int64, slowClock bool, newTarget func(name string) target) {
	races := 0
	pace := int64(1)
	if testing.Short() {
		pace = 3
	}
	for freezeAt, froze := int64(0), true; froze; freezeAt += pace {
		for thawAt, early := freezeAt*7%stride, true; early; thawAt += stride {
			races++
			froze, early = race(t, newTarget(fmt.Sprint("race_", races)), freezeAt, thawAt, slowClock)
		}
	}
	if t.Logf("%d races", races); races < 10 {
		t.Error("the target's operations are not seen")
	}
}
