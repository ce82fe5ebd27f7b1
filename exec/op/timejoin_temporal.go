package op

import (
	"bytes"
	"cmp"
	"slices"

	"freshet/exec/op/bag"
	"freshet/exec/op/timed"
	"freshet/planner/plan"
	"freshet/sql/vec"
	"freshet/state"
)

// temporalJoin pairs a left row with the version of its key that held at its
// time, once the watermark of the versions has passed that time. No later version
// can then change the answer.
//
// It stores the left rows that wait, and the versions that a left row can still
// ask for.
type temporalJoin struct {
	timeJoin
	spec     *plan.TemporalJoin
	versions *history
	waiting  *timed.Agenda

	whole    bag.Codec  // of the batch at hand
	open     vec.Bitmap // its rows that wait
	row      timed.Row
	woken    *vec.Batch
	toWoken  bag.Codec
	arrivals []arrival
	bytes    []byte
}

// arrival is a version of the running epoch. Its key and payload lie in bytes.
type arrival struct {
	order, time        int64
	change             plan.Change
	key, payload, stop int
}

func newTemporalJoin(c Config, spec *plan.TemporalJoin) (Operator, error) {
	ids, err := c.tables(spec.Tables()...)
	if err != nil {
		return nil, err
	}
	open := func(i int) *state.Ordered { return c.Store.Ordered(ids[i], c.Owner) }
	j := &temporalJoin{
		spec: spec, woken: vec.NewBatch(c.Inputs[leftSide].Types()),
		waiting:  timed.NewAgenda(open(0), c.Owner, false),
		versions: &history{items: open(1), superseded: timed.NewAgenda(open(2), c.Owner, false), keys: open(3), owner: c.Owner},
	}
	j.toWoken.Bind(j.woken.Cols)
	return j, j.init(c, &spec.Join)
}

func (j *temporalJoin) EndEpoch(out Emitter) error {
	j.output.out = out
	if err := j.storeVersions(); err != nil {
		return err
	}
	held, watermark := j.sides[leftSide].held, j.Epoch.After[rightSide][j.spec.Effective]
	if err := held.each(j.probe); err != nil {
		return err
	}
	held.reset()
	err := takePassed(j.waiting, watermark, func(r *timed.Row) error {
		j.toWoken.Decode(r.Payload)
		if j.woken.Weights = append(j.woken.Weights, r.Weight); j.woken.Full() {
			return flush(j.woken, j.probe)
		}
		return nil
	})
	if err == nil && j.woken.Len() > 0 {
		err = flush(j.woken, j.probe)
	}
	if err != nil {
		return err
	}
	return j.versions.free(min(watermark, j.Epoch.After[leftSide][j.spec.Time]))
}

// storeVersions applies the epoch's versions in their order of arrival, which
// the workers have not kept. The row orders those that arrived together.
func (j *temporalJoin) storeVersions() error {
	s := j.sides[rightSide]
	for _, b := range s.held.batches {
		g := &s.groups
		g.cols, g.skipped = b.Pick(g.cols[:0], s.key), s.unmatchable(g.skipped, b)
		s.bindPayload(b)
		orders, times, changes := b.Cols[j.spec.Arrival].Ints, b.Cols[j.spec.Effective].Ints, b.Cols[j.spec.Change].Ints
		for i := range b.Len() {
			if g.skipped.Has(i) {
				continue
			}
			a := arrival{order: orders[i], time: times[i], change: plan.Change(changes[i]), key: len(j.bytes)}
			j.bytes = vec.AppendKey(j.bytes, g.cols, i)
			a.payload = len(j.bytes)
			j.bytes = s.encoder.Append(j.bytes, i)
			a.stop = len(j.bytes)
			j.arrivals = append(j.arrivals, a)
		}
	}
	s.held.reset()
	slices.SortFunc(j.arrivals, func(a, b arrival) int {
		if a.order != b.order {
			return cmp.Compare(a.order, b.order)
		}
		return bytes.Compare(j.bytes[a.key:a.stop], j.bytes[b.key:b.stop])
	})
	for _, a := range j.arrivals {
		if err := j.versions.put(j.bytes[a.key:a.payload], a.time, a.change, j.bytes[a.payload:a.stop]); err != nil {
			return err
		}
	}
	j.arrivals, j.bytes = emptied(j.arrivals), emptied(j.bytes)
	return nil
}

// probe joins the rows of b that the watermark has passed, and makes the others wait.
func (j *temporalJoin) probe(b *vec.Batch) error {
	s, times := j.sides[leftSide], b.Cols[j.spec.Time]
	watermark := j.Epoch.After[rightSide][j.spec.Effective]
	s.groups.group(&s.joinInput, b, times, 0)
	j.begin(leftSide, b)
	j.whole.Bind(b.Cols)
	j.open = j.open[:0]
	err := s.groups.each(func(key []byte, rows []uint32) error {
		ready := len(rows)
		for ready > 0 && !passed(watermark, times.Ints[rows[ready-1]]) {
			ready--
		}
		if err := j.wait(key, rows[ready:], times.Ints); err != nil {
			return err
		}
		return j.resolve(key, rows[:ready], times.Ints)
	})
	if err != nil {
		return err
	}
	return j.finish(j.open)
}

func (j *temporalJoin) wait(key []byte, rows []uint32, times []int64) error {
	shard, r := state.ShardOf(key), &j.row
	for _, row := range rows {
		j.open.Set(int(row))
		r.Time, r.Weight, r.Payload = times[row], j.batch.Weights[row], j.whole.Append(r.Payload[:0], int(row))
		if err := j.waiting.Add(shard, r); err != nil {
			return err
		}
	}
	return nil
}

// resolve pairs rows of one key, which are in order of time, with their versions.
// It looks each version up once.
func (j *temporalJoin) resolve(key []byte, rows []uint32, times []int64) error {
	for len(rows) > 0 {
		v, ok, err := j.versions.at(key, times[rows[len(rows)-1]])
		if err != nil {
			return err
		}
		if !ok {
			first, _, err := j.versions.first(key)
			deleted := j.Epoch.KnownFrom != nil && times[rows[0]] < int64(*j.Epoch.KnownFrom)
			j.Findings.PartialHistory = j.Findings.PartialHistory || deleted || first.flags&versionFound != 0
			return err
		}
		earlier := len(rows)
		for earlier > 0 && times[rows[earlier-1]] >= v.time {
			earlier--
		}
		if v.flags&versionAbsent == 0 {
			if err := j.meet(rows[earlier:], key, v.payload, 1); err != nil {
				return err
			}
		}
		rows = rows[:earlier]
	}
	return nil
}
