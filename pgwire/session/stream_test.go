package session

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"freshet/exec"
	"freshet/sql"
	"freshet/sql/types"
	"freshet/sql/vec"
)

func ignoreIdle() error { return nil }

// The producer reuses one batch, so a stream that let it run ahead would show wrong numbers.
func TestStreamHandsOutEachRowOnce(t *testing.T) {
	for seed := range uint64(200) {
		producing, taking := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 1))
		var produced, consumed int64
		notices := 0
		call := exec.Call{Notice: func(sql.Notice) { notices++ }}
		s, err := startStream(t.Context(), call, false, func(_ context.Context, c exec.Call, _ func() error) error {
			b := vec.NewBatch([]types.Type{types.Of(types.Int8)})
			for range 10 {
				b.Reset()
				for range producing.IntN(8) {
					b.Cols[0].Ints, b.Weights = append(b.Cols[0].Ints, produced), append(b.Weights, 1)
					produced++
				}
				c.Notice(sql.Notice{})
				if err := c.Emit(b); err != nil {
					return err
				}
			}
			return nil
		})
		for full := true; full && err == nil; {
			r := request{count: 1 + taking.Int64N(12), idle: ignoreIdle, rows: func(b *vec.Batch, from, to int) error {
				for _, n := range b.Cols[0].Ints[from:to] {
					if n != consumed {
						return fmt.Errorf("row %d is %d", consumed, n)
					}
					consumed++
				}
				return nil
			}}
			var taken int64
			taken, err = s.take(t.Context(), r)
			full = taken == r.count
		}
		if err != nil || consumed != produced || notices != 10 {
			t.Fatalf("seed %d: %d of %d rows, %d notices, error %v", seed, consumed, produced, notices, err)
		}
	}
}

func TestEndlessStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, err := startStream(t.Context(), exec.Call{}, true, func(ctx context.Context, c exec.Call, idle func() error) error {
			for idle() == nil {
				select {
				case <-time.After(time.Minute):
					_ = c.Emit(textRow("tick")) // idle reports a stop too
				case <-ctx.Done():
				}
			}
			return context.Cause(ctx)
		})
		if err != nil {
			t.Fatal(err)
		}
		defer s.stop(errClosed)
		start := time.Now()
		for _, step := range []struct {
			eager          bool
			timeout, until time.Duration
			rows           int64
		}{
			{true, time.Second, time.Second, 0},
			{true, time.Hour, time.Minute, 1},
			{false, time.Hour, 4 * time.Minute, 3},
		} {
			r := request{count: 3, eager: step.eager, deadline: time.After(step.timeout), idle: ignoreIdle}
			r.rows = func(*vec.Batch, int, int) error { return nil }
			if rows, err := s.take(t.Context(), r); err != nil || rows != step.rows || time.Since(start) != step.until {
				t.Errorf("%+v: got %d rows at %v, error %v", step, rows, time.Since(start), err)
			}
		}
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, errTimeout)
		defer cancel()
		if _, err := s.take(ctx, request{count: 1, idle: ignoreIdle}); !errors.Is(err, errTimeout) {
			t.Errorf("got %v, want the timeout", err)
		}
	})
}

func TestProducerPanicsInTheSession(t *testing.T) {
	defer func() {
		if cause := fmt.Sprint(recover()); !strings.HasPrefix(cause, "broken invariant\n") {
			t.Errorf("recovered %q", cause)
		}
	}()
	_, _ = startStream(t.Context(), exec.Call{}, false, func(context.Context, exec.Call, func() error) error { panic("broken invariant") })
}
