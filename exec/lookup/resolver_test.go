package lookup

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"freshet/exec/connector"
	"freshet/sql/catalog"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// rig is a resolver whose service takes 10 ms, and has no rows.
type rig struct {
	*Client
	limits connector.LookupLimits

	mu                  sync.Mutex
	trouble             func(keys []int64) error
	requests, now, most int
}

func newRig(t *testing.T, batchKeys, inFlight int, trouble func([]int64) error) *rig {
	table := &catalog.Relation{Columns: []catalog.Column{{Name: "k", Type: types.Of(types.Int8)}}, Key: []int{0}}
	resolver := New(Config{Table: table, Now: time.Now, Wake: func() {}})
	r := &rig{Client: resolver.NewClient([]int{0}), limits: connector.LookupLimits{BatchKeys: batchKeys, InFlight: inFlight}, trouble: trouble}
	resolver.Use(Service{Lookup: r, CacheTTL: time.Minute, CacheKeys: 3, Conceal: func(err error) error { return err }})
	t.Cleanup(resolver.Close)
	return r
}

func (r *rig) Check(context.Context) error    { return nil }
func (r *rig) Limits() connector.LookupLimits { return r.limits }
func (r *rig) Close()                         {}

func (r *rig) Fetch(_ context.Context, keys *vec.Batch) ([]connector.Answer, error) {
	r.mu.Lock()
	r.requests, r.now, r.most = r.requests+1, r.now+1, max(r.most, r.now+1)
	r.mu.Unlock()
	time.Sleep(10 * time.Millisecond)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.now--
	return make([]connector.Answer, keys.Len()), r.trouble(keys.Cols[0].Ints)
}

// ask wants the keys in [from, to), lets time pass, and counts its answers and requests.
func (r *rig) ask(from, to int64, patience time.Duration) (answers, requests int) {
	var keys [][]byte
	for k := from; k < to; k++ {
		keys = append(keys, (&vec.Vector{Type: types.Of(types.Int8), Ints: []int64{k}}).AppendValue(nil, 0))
	}
	r.Want(keys)
	time.Sleep(patience)
	answers = len(r.take())
	r.mu.Lock()
	defer r.mu.Unlock()
	requests, r.requests = r.requests, 0
	return answers, requests
}

var errDown = errors.New("down")

func TestAnOutageIsProbedGentlyAndLeftInBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		end := time.Now().Add(10*time.Minute + time.Millisecond)
		r := newRig(t, 100, 8, func([]int64) error { return map[bool]error{true: errDown}[time.Now().Before(end)] })
		if answers, requests := r.ask(0, 5000, 10*time.Minute); answers != 0 || requests > 8*600 {
			t.Errorf("in the outage: %d answers and %d requests", answers, requests)
		}
		if answers, requests := r.ask(0, 0, 2*time.Second); answers != 5000 || requests > 60 || r.most != 8 {
			t.Errorf("after it: %d answers and %d requests, %d at once", answers, requests, r.most)
		}
	})
}

func TestPoisonLeavesRoomForOtherKeys(t *testing.T) {
	for _, inFlight := range []int{1, 8} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, 100, inFlight, func(keys []int64) error { return map[bool]error{true: errDown}[slices.Min(keys) < 10] })
			if answers, _ := r.ask(0, 200, time.Minute); answers != 190 {
				t.Errorf("%d answers beside the poison", answers)
			}
			if answers, _ := r.ask(200, 300, 1100*time.Millisecond); answers != 100 {
				t.Errorf("%d answers after it", answers)
			}
		})
	}
}

func TestThrottlingIsObeyed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 1, 1, func([]int64) error { return &connector.Throttled{Cause: errDown, Pause: 30 * time.Second} })
		if _, requests := r.ask(0, 50, 45*time.Second); requests != 2 {
			t.Errorf("%d requests", requests)
		}
	})
}

func TestTheCacheKeepsWhatWasUsedLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 1, 1, func([]int64) error { return nil })
		for i, step := range []struct{ key, requests int }{{1, 1}, {2, 1}, {3, 1}, {1, 0}, {4, 1}, {1, 0}, {2, 1}} {
			if answers, requests := r.ask(int64(step.key), int64(step.key)+1, time.Second); answers != 1 || requests != step.requests {
				t.Errorf("step %d: %d answers and %d requests", i, answers, requests)
			}
		}
	})
}

func TestAWatcherHearsOfAnOutageBehindOtherKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 1, 4, func([]int64) error { return errDown })
		r.ask(0, 5000, time.Minute)
		late := &rig{Client: r.resolver.NewClient([]int{0})}
		ctx, cancel := context.WithCancelCause(t.Context())
		defer late.Watch(func(cause error, _ bool) { cancel(cause) })()
		if late.ask(5000, 5001, 7*time.Second); !errors.Is(context.Cause(ctx), errDown) {
			t.Errorf("got %v", context.Cause(ctx))
		}
	})
}
