package intake

import (
	"testing"
	"time"

	"freshet/sql/types"
)

func TestTeamHoldsBackOnlyWhoIsFarAheadOfABacklog(t *testing.T) {
	var team Team
	slow, fast := &Reader{nudge: make(chan struct{}, 1)}, &Reader{nudge: make(chan struct{}, 1)}
	team.join(slow, types.NoWatermark, 0)
	team.join(fast, 800, 0)
	team.report(fast, 1000, true)
	if team.allows(fast) {
		t.Fatal("a reader may run ahead of one that has not begun")
	}
	for _, step := range []struct {
		watermark    types.EventTime
		behind, want bool
	}{
		{100, true, false},
		{200, true, false},
		{400, true, true}, // within four steps of 200
		{410, true, false},
		{410, false, true},
	} {
		team.report(slow, step.watermark, step.behind)
		if got := team.allows(fast); got != step.want || !team.allows(slow) || len(fast.nudge) == 0 {
			t.Fatalf("at %+v the fast reader may read: %v; the slow one: %v; nudges: %d", step, got, team.allows(slow), len(fast.nudge))
		}
		<-fast.nudge
	}
}

// The sparse reader gets a turn only when the dense one may not read.
func TestDenseReaderStaysBelowTheWatermarkOfASparseOne(t *testing.T) {
	const delay, denseStep, sparseStep = 40, 10, 150
	var team Team
	dense, sparse := &Reader{nudge: make(chan struct{}, 1)}, &Reader{nudge: make(chan struct{}, 1)}
	formed := team.Form()
	if team.join(dense, 0, delay*time.Microsecond); team.allows(dense) {
		t.Fatal("a reader may start before its team is complete")
	}
	team.join(sparse, 0, delay*time.Microsecond)
	formed()
	for denseAt, sparseAt := types.EventTime(0), types.EventTime(0); denseAt < 10*sparseStep; {
		switch {
		case team.allows(dense):
			denseAt += denseStep
			team.report(dense, denseAt, true)
		case team.allows(sparse):
			sparseAt += sparseStep
			team.report(sparse, sparseAt, true)
		default:
			t.Fatalf("nobody may read at %d and %d", denseAt, sparseAt)
		}
		if sparseAt > 0 && denseAt+delay > sparseAt || sparseAt > denseAt+2*sparseStep {
			t.Fatalf("the dense reader is at %d, and the sparse one at %d", denseAt, sparseAt)
		}
	}
}
