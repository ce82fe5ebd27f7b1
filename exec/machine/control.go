package machine

import (
	"cmp"
	"fmt"

	"freshet/planner/plan"
	"freshet/sql/catalog"
)

// Divergence says that a sink's target holds epochs that this server never had.
type Divergence struct {
	Sink  catalog.ID
	Cause string
}

// control applies what an epoch says about relations, apart from their
// definitions and rows. No statement in the journal answers a mismatch that is
// only found while it is replayed.
func (m *Machine) control(e *epoch) error {
	for _, d := range e.Diverged {
		if n := m.nodes[d.Sink]; n != nil {
			m.fail(n, d.Cause)
		}
	}
	for _, c := range e.Controls {
		switch n := m.nodes[c.Relation]; {
		case e.replay && m.doubted[n.ID]:
		case c.Action == plan.Pause:
			m.pause(n, cmp.Or(n.Paused, "by request"))
		case c.Action == plan.Resume:
			n.touch()
			n.Paused = ""
		case c.Action == plan.ResetAccuracy:
			m.resetAccuracy(n, e.ClockMicros)
		}
	}
	return m.noteRecovery(e)
}

// pause stops a connector. The silence of a paused input proves nothing, so it is
// no longer idle.
func (m *Machine) pause(n *node, cause string) {
	n.touch()
	n.Paused = cause
	m.eachFeed(n, func(f *Feed) {
		progress := *f.Progress
		progress.Idle, f.Progress = false, &progress
	})
}

// eachFeed lets change alter the feeds that bring the rows of a table or source.
func (m *Machine) eachFeed(input *node, change func(*Feed)) {
	for _, n := range m.byID {
		for i := range n.Feeds {
			if n.Feeds[i].Progress != nil && n.inputID(i) == input.ID {
				n.touch()
				change(&n.Feeds[i])
			}
		}
	}
}

func (m *Machine) resetAccuracy(n *node, clockMicros int64) {
	n.touch()
	n.AcknowledgedErrors, n.ResetMicros = n.AcknowledgedErrors+n.Counts.ErrorRows, clockMicros
	n.Counts = Counts{}
	m.eachFeed(n, func(f *Feed) { f.Counts = Counts{} })
}

// noteDigest journals the digest of a view's output, or on replay keeps it for verify.
func (e *epoch) noteDigest(n *node, digest uint64) {
	if e.replay {
		e.digests[n.ID] = digest
	} else {
		e.outcome(n).Digest = digest
	}
}

// verify compares a replayed epoch with its first run. It asks every view, so
// one that ran or failed only one of the two times differs too.
func (m *Machine) verify(e *epoch) {
	for _, n := range m.order {
		var first uint64
		if outcome := e.Outcomes[n.ID]; outcome != nil {
			first = outcome.Digest
		}
		if e.digests[n.ID] != first {
			m.doubt(e, n)
		}
	}
}

// doubt books a mismatch, and pauses the sinks whose targets may hold the
// epoch's first result.
func (m *Machine) doubt(e *epoch, n *node) {
	m.config.Log.Error().Str("relation", n.DisplayName()).Uint64("epoch", e.Epoch).Msg("recovery computed an epoch differently")
	n.touch()
	n.Counts.book(Counts{ReplayMismatches: 1}, e.ClockMicros)
	m.mismatches++
	for _, sink := range m.byID {
		if sink.Kind == catalog.Sink && sink.Reads(n.ID) && !m.doubted[sink.ID] {
			m.pause(sink, fmt.Sprintf("because recovery computed epoch %d of %q differently", e.Epoch, n.DisplayName()))
			m.doubted[sink.ID] = true
		}
	}
	m.doubted[n.ID] = true
}

// Mismatches returns how often Replay has found a view's output to differ. They
// are in no record, so only a checkpoint makes them durable.
func (m *Machine) Mismatches() int64 { return m.mismatches }
