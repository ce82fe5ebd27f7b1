package intake

import (
	"testing"

	"freshet/sql/types"
)

func TestTeamHoldsBackOnlyWhoIsFarAheadOfABacklog(t *testing.T) {
	var team Team
	slow, fast := &Reader{nudge: make(chan struct{}, 1)}, &Reader{nudge: make(chan struct{}, 1)}
	team.report(fast, 800, true)
	team.report(fast, 1000, true)
	for _, step := range []struct {
		watermark    types.EventTime
		behind, want bool
	}{
		{types.NoWatermark, true, false},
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
