//go:build integration

package differential

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"freshet/cmd/blackbox/differential/phrase"
	"freshet/cmd/blackbox/differential/queries"
)

// shrinker holds the shortest script so far that fails in one way.
type shrinker struct {
	*player
	steps    []queries.Step
	mismatch *mismatch
	deadline time.Time
}

// shrink drops steps and simplifies their SQL while the same kind of mismatch remains.
func (p *player) shrink(steps []queries.Step, m *mismatch) ([]queries.Step, *mismatch) {
	s := shrinker{p, steps[:m.step+1], m, time.Now().Add(*shrinkTime)}
	s.dropUnrelated()
	for before := ""; before != replay(s.steps); {
		before = replay(s.steps)
		s.dropSteps()
		s.simplifySteps()
	}
	return s.steps, s.mismatch
}

// try adopts steps if they still fail.
func (s *shrinker) try(steps []queries.Step) bool {
	if time.Now().After(s.deadline) {
		return false
	}
	m := s.play(steps)
	if m == nil || m.kind() != s.mismatch.kind() {
		return false
	}
	s.steps, s.mismatch = steps[:m.step+1], m
	return true
}

// dropUnrelated tries to drop many steps at once, those of one action at a time.
func (s *shrinker) dropUnrelated() {
	for _, action := range []queries.Action{queries.Crash, queries.View, queries.Select, queries.SortedSelect, queries.Write} {
		last := s.steps[len(s.steps)-1]
		s.try(slices.DeleteFunc(slices.Clone(s.steps), func(step queries.Step) bool {
			return step.Action == action && step != last && (action != queries.View || step.Name != s.mismatch.view)
		}))
	}
}

func (s *shrinker) dropSteps() {
	for i := len(s.steps) - 1; i >= 0; i = min(i, len(s.steps)) - 1 {
		s.try(slices.Delete(slices.Clone(s.steps), i, i+1))
	}
}

func (s *shrinker) simplifySteps() {
	for i := range s.steps {
		if i >= len(s.steps) || s.steps[i].SQL == nil { // a simpler script may fail sooner
			continue
		}
		steps := s.steps
		steps[i].SQL.Shrink(func(simpler *phrase.Phrase) bool {
			candidate := slices.Clone(steps)
			candidate[i].SQL = simpler
			return s.try(candidate)
		})
	}
}

// replay returns steps as a script for psql.
func replay(steps []queries.Step) string {
	var script strings.Builder
	for _, s := range steps {
		switch s.Action {
		case queries.Crash:
			fmt.Fprintf(&script, "-- kill -9, and start with --workers %d\n", s.Workers)
		case queries.View:
			fmt.Fprintf(&script, "%s;\n", createView(s))
		default:
			fmt.Fprintf(&script, "%s;\n", s.SQL)
		}
	}
	return script.String()
}
