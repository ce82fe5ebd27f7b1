package machine

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"freshet/exec/flow"
	"freshet/exec/op"
	"freshet/exec/op/expiry"
	"freshet/exec/stored"
	"freshet/planner/plan"
	"freshet/planner/takeover"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// handover is a switch at the start of an epoch. Until all checks have passed it
// changes only the successor, so a refusal leaves the view whole.
type handover struct {
	*Machine
	*plan.Takeover
	e          *epoch
	view, next *node
	target     *catalog.Relation // the view as it will be
}

// arrival is what the switch leaves for the rest of its epoch.
type arrival struct {
	difference []vec.Chunk // which the entries and indexes have already
	restamp    map[int]expiry.Restamp
}

// switchOver makes a successor the definition of its view.
func (m *Machine) switchOver(e *epoch, next *node) error {
	if cause := m.knownFailure(e, next); cause != "" {
		m.fail(next, cause)
		return nil
	}
	view := m.home(next)
	h := &handover{m, next.Takeover, e, view, next, renamedLike(next.Definition.Relation, view.Definition.Relation)}
	var difference []vec.Chunk
	next.Counts.book(Counts{PartialHistory: e.Partial}, e.ClockMicros)
	err := h.complete()
	if err == nil {
		difference, err = h.difference()
	}
	if err == nil {
		err = h.check(difference)
	}
	if err == nil {
		return h.commit(difference)
	}
	refusal, ok := errors.AsType[*sql.Error](err)
	if !ok {
		return err
	}
	if _, crashed := errors.AsType[*flow.Panic](err); crashed {
		e.outcome(next).Failure = err.Error()
	}
	m.fail(next, err.Error())
	next.Refusal = refusal
	return nil
}

// renamedLike returns next with all that a replacement leaves as it is in view.
func renamedLike(next, view *catalog.Relation) *catalog.Relation {
	r := next.Clone()
	r.ID, r.Schema, r.Name, r.Rights, r.Comment = view.ID, view.Schema, view.Name, view.Rights, view.Comment
	for i, was := range view.Columns {
		c := &r.Columns[i]
		r.ColumnsRenamed = r.ColumnsRenamed || c.Name != was.Name
		c.Name, c.Comment = was.Name, was.Comment
	}
	return r
}

func (h *handover) keepsState() bool {
	return slices.ContainsFunc(h.Steps, func(s plan.Step) bool { return s.Kept })
}

// complete gives the successor the view's feeds, and the past of the kept nodes.
func (h *handover) complete() error {
	view, next, graph := h.view, h.next, h.next.view.graph
	next.touch()
	inputs := make([]flow.Input, len(next.Feeds))
	for i, node := range next.view.scans {
		scan := node.Scan
		feed, step := &next.Feeds[i], next.scanStep(i)
		before := feed.Marks
		if step.Kept {
			*feed = view.feedOf(step.From)
		} else if !step.Built && feed.Progress != nil {
			*feed = view.feedOf(step.From)
			feed.Marks = sourceMarks(h.nodes[scan.Relation].Definition.Relation, append([]int{}, scan.Columns...), feed.Progress.Watermark)
		}
		inputs[i] = flow.Input{Before: before, After: slices.Clone(feed.Marks)}
		for c, mark := range before {
			inputs[i].After[c] = max(inputs[i].After[c], mark)
		}
	}
	next.ClockMicros = max(next.ClockMicros, view.ClockMicros, h.e.ClockMicros)
	if h.changesTTL() {
		next.Age, next.Stamped = nil, new(types.EventTime(next.ClockMicros))
	} else if h.keepsState() || h.Rows == plan.Appended {
		next.Age, next.Stamped = view.Age, view.Stamped
	}
	h.age(next)
	time := next.ttlTime(0)
	time.Now = types.NoWatermark // nothing expires before the switch
	graph.SetTTLTime(time)
	graph.SetClock(types.EventTime(next.ClockMicros))
	graph.SetWaits(h.e.Epoch, next.Lookups.Waits)
	if err := graph.RunReplays(inputs, h.replays()); err != nil {
		return err
	}
	next.Marks, next.Lookups.Waits = graph.Marks(), graph.Waits()
	if h.Rows == plan.Unchanged {
		return nil
	}
	return errors.Join(h.collect(h.e, next), h.countErrors(h.e, next))
}

func (h *handover) changesTTL() bool {
	return h.view.TTL.Micros != h.target.TTL.Micros || h.view.TTL.EventTime != h.target.TTL.EventTime
}

func (h *handover) replays() map[int]flow.Replay {
	replays := map[int]flow.Replay{}
	for i, step := range h.Steps {
		switch {
		case !step.Replays:
		case h.Rows == plan.Unchanged:
			replays[i] = flow.Replay{Key: h.next.Plan.Root().Expire.Key, Read: func(out op.Emitter) error { return h.view.eachRow(h.target, out) }}
		default:
			replays[i] = flow.Replay{From: h.view.view.graph, Node: step.From}
		}
	}
	return replays
}

// check refuses what only the data could show.
func (h *handover) check(difference []vec.Chunk) error {
	view, next := h.view, h.next
	if next.Counts.PartialHistory && !h.AllowPartial {
		return takeover.HistoryGone(view.DisplayName(), "its input")
	}
	recedes := func(c int) bool { return c < len(view.Marks) && next.Marks[c] < view.Marks[c] }
	passed := make([]bool, len(view.Columns)) // a change lies below the column's watermark
	err := stored.EachBatch(difference, h.target.Types(), func(b *vec.Batch) error {
		for c, column := range view.Columns {
			for i := 0; i < b.Len() && column.Watermarked && !passed[c]; i++ {
				passed[c] = below(b.Cols[c], i, view.Marks[c])
			}
		}
		return nil
	})
	// Appended rows could repeat a key unless a watermark in it parts them from the old.
	repeats := h.Rows == plan.Appended && takeover.HasTimedKey(h.target) &&
		!slices.ContainsFunc(h.target.Key, func(c int) bool { return c < len(view.Columns) && h.target.Columns[c].Watermarked && !recedes(c) })
	for _, d := range h.byID {
		if repeats && slices.Contains(d.Inputs, view.ID) && (d.Plan != nil || d.Index != nil && d.Index.Unique) {
			return takeover.Relied(view.Definition.Relation, d.Definition.Relation, "key").
				WithDetail("The new definition would emit keys that the view has emitted already.")
		}
		if d.Plan == nil {
			continue
		}
		for _, scan := range flow.Scans(d.Plan) {
			broken := func(c int) bool { return view.Columns[c].Watermarked && (passed[c] || recedes(c)) }
			if scan.Scan.Relation == view.ID && slices.ContainsFunc(scan.Scan.Columns, broken) {
				return takeover.Relied(view.Definition.Relation, d.Definition.Relation, "watermark").
					WithDetail("The new definition has rows, now or later, below the watermark that the view has passed on.")
			}
		}
	}
	if repeats {
		h.target.Keyed, h.target.Key = false, nil
	}
	return err
}

func (h *handover) commit(difference []vec.Chunk) error {
	view, next := h.view, h.next
	suppresses, err := h.suppressesRows()
	if err = errors.Join(err, h.rewrite(difference), h.mergeCounts(suppresses)); err != nil {
		return err
	}
	view.arrival = &arrival{difference, h.restamps()}
	h.resegment()
	h.dropTables(tablesOf(view, func(node int) bool { return !keeps(h.Takeover, node) }))
	view.Lookups = Lookups{Waits: h.waits()}
	if next.KnownFrom != nil && (view.KnownFrom == nil || *next.KnownFrom > *view.KnownFrom) || !h.keepsState() {
		view.KnownFrom = next.KnownFrom
	}
	view.Feeds, view.Marks, view.ClockMicros, view.Age, view.Stamped = next.Feeds, next.Marks, next.ClockMicros, next.Age, next.Stamped
	view.Definition, view.Replaced, view.fresh = &Definition{Relation: h.target, Plan: next.Plan}, h.e.Epoch, true
	h.catalog = h.catalog.With(h.target)
	if len(takeover.Rereads(h.Takeover, next.Plan)) > 0 {
		if err := h.ledger.rename(next.DisplayName(), view.DisplayName()); err != nil {
			return err
		}
	}
	next.Definition = &Definition{Relation: next.Definition.Relation} // so that its tables outlive it
	for _, n := range h.byID {
		n.Ancestors, n.published = nil, nil
	}
	if err := h.drop(next.ID); err != nil {
		return err
	}
	return h.resume(view)
}

// resume runs a view or sink over the tables that it has, and with it those
// dependants that stopped when it failed and have lost nothing by that.
func (m *Machine) resume(n *node) error {
	failed := n.Failure != ""
	n.touch()
	if n.Failure = ""; n.Plan != nil {
		n.view = new(view)
		if err := m.store.Reopening(uint32(n.ID), func() error { return m.start(n) }); err != nil {
			return err
		}
	}
	for _, d := range m.order {
		if !failed || d.Born == 0 || !d.Stranded() || !slices.Contains(d.Inputs, n.ID) {
			continue
		}
		if d.Plan != nil && slices.ContainsFunc(d.Plan.Nodes, func(step *plan.Node) bool {
			return len(step.State) > 0 || step.Scan != nil && step.Scan.Relation != n.ID
		}) {
			continue
		}
		if err := m.resume(d); err != nil {
			return err
		}
	}
	return nil
}

// inputFailure begins the Failure of a relation that is not to blame for it.
const inputFailure = "its input "

// Stranded reports whether r has failed only because an input did.
func (r *Relation) Stranded() bool { return strings.HasPrefix(r.Failure, inputFailure) }

// mergeCounts keeps in the view's counts what still bears on its rows.
func (h *handover) mergeCounts(suppressesRows bool) error {
	view, next := h.view, h.next
	rowsStay := h.Rows != plan.Revised || slices.ContainsFunc(h.Final, func(c int) bool { return view.Marks[c] != types.NoWatermark })
	gone, tally := maps.Clone(view.ErrorsByNode), map[uint32]int64{}
	for i := range next.Plan.Nodes {
		delete(gone, next.Plan.Serial(i))
	}
	if rowsStay {
		gone = nil
	}
	for serial, rows := range view.ErrorsByNode {
		if _, withdrawn := gone[serial]; !withdrawn {
			tally[serial] = rows
			continue
		}
		acknowledged := min(rows, view.AcknowledgedErrors)
		view.AcknowledgedErrors -= acknowledged
		view.Counts.ErrorRows -= rows - acknowledged
	}
	maps.Copy(tally, next.ErrorsByNode)
	if view.ErrorsByNode = tally; !rowsStay && !h.keepsState() {
		view.Counts = Counts{}
	}
	view.Counts.Add(next.Counts)
	missed := h.Repairs && h.Rows == plan.Appended // the input since it failed
	if missed || suppressesRows || rowsStay && view.hasMarks() && takeover.MovesBounds(view.Plan, next.Plan) {
		view.Counts.book(Counts{PartialHistory: true}, h.e.ClockMicros)
	}
	return h.ledger.withdrawErrorsOf(view.ID, gone)
}

// hasMarks reports whether any input has given n a watermark.
func (n *node) hasMarks() bool {
	return slices.ContainsFunc(n.Feeds, func(f Feed) bool {
		return slices.ContainsFunc(f.Marks, func(mark types.EventTime) bool { return mark != types.NoWatermark })
	})
}

// waits returns those of the built and of the kept lookups, in the new plan's order.
func (h *handover) waits() []flow.Wait {
	waits := slices.Clone(h.next.Lookups.Waits)
	for i, step := range h.Steps {
		for _, w := range h.view.Lookups.Waits {
			if step.Kept && step.From == w.Node {
				w.Node = i
				waits = append(waits, w)
			}
		}
	}
	slices.SortFunc(waits, func(a, b flow.Wait) int { return a.Node - b.Node })
	return waits
}

func (h *handover) restamps() map[int]expiry.Restamp {
	restamps := map[int]expiry.Restamp{}
	for i, step := range h.Steps {
		if !step.Kept {
			continue
		}
		switch was, now := h.view.Plan.Nodes[step.From].Expiry, h.next.Plan.Nodes[i].Expiry; {
		case now.Micros == 0:
		case was.Micros == 0:
			restamps[i] = expiry.Unstamped
		case now.Micros < was.Micros || h.view.TTL.EventTime != h.target.TTL.EventTime:
			restamps[i] = expiry.Misstamped
		}
	}
	return restamps
}

// resegment makes all of a log one segment if it is to expire by another rule.
func (h *handover) resegment() {
	view := h.view
	if !view.IsLog() || h.target.IsLog() && !h.changesTTL() {
		return
	}
	all := Segment{Through: view.Changed, FirstMicros: h.e.ClockMicros, LastMicros: h.e.ClockMicros, Bytes: view.LogBytes}
	if h.target.IsLog() {
		stamp := int64(h.next.ttlTime(0).Stamp)
		all = Segment{Through: view.Changed, FirstMicros: stamp, LastMicros: stamp, Rows: view.Rows}
	}
	if view.Segments = nil; view.Changed > view.Trimmed && (h.target.TTL.Forgets || !h.target.IsLog()) {
		view.Segments = []Segment{all}
	}
}

// restampArrived follows tellTTL.
func (n *node) restampArrived() {
	if n.arrival != nil {
		for node, how := range n.arrival.restamp {
			n.view.graph.Restamp(node, how)
		}
	}
}

// withDifference adds to the changes of a switch's epoch what the switch has changed.
func (n *node) withDifference(changes []vec.Chunk) ([]vec.Chunk, error) {
	if n.arrival == nil || len(n.arrival.difference) == 0 {
		return changes, nil
	}
	if n.applied == nil {
		n.applied = append([]vec.Chunk{}, changes...)
	}
	if len(changes) == 0 {
		return n.arrival.difference, nil
	}
	return stored.Net(n.Definition.Relation, slices.Concat(n.arrival.difference, changes), n.space)
}
