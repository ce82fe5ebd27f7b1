package op

import (
	"freshet/exec/op/bag"
	"freshet/exec/op/timed"
	"freshet/planner/plan"
	"freshet/sql/types"
	"freshet/sql/vec"
	"freshet/state"
)

// temporalFilter holds each row in its output while the clock is within the
// row's bounds. It stores the insertions and retractions that are yet to come,
// and the clock frees them.
type temporalFilter struct {
	Config
	spec     *plan.TemporalFilter
	agenda   *timed.Agenda
	retracts bool
	shards   []int
	turn     int // chooses the shard of rows that came through no exchange

	encoder, decoder bag.Codec
	keyCols          []*vec.Vector
	key              []byte
	row              timed.Row
	passing          []uint32
	batch            *vec.Batch
}

func newTemporalFilter(c Config, spec *plan.TemporalFilter) (Operator, error) {
	id, err := c.table(plan.WaitingTable)
	if err != nil {
		return nil, err
	}
	f := &temporalFilter{
		Config: c, spec: spec, retracts: !c.Inputs[0].AppendOnly,
		shards: timed.OwnShards(c.Owner), batch: vec.NewBatch(c.Node.Types()),
	}
	f.agenda = timed.NewAgenda(c.Store.Ordered(id, c.Owner), c.Owner, f.retracts)
	f.decoder.Bind(f.batch.Cols)
	return f, nil
}

// instant returns a bound of row i, or absent if the filter has no such bound.
func instant(bound *plan.Instant, in *vec.Batch, i int, absent types.EventTime) (at types.EventTime, ok bool) {
	if bound == nil {
		return absent, true
	}
	v := in.Cols[bound.Column]
	return types.EventTime(v.Ints[i]).Shift(bound.ShiftMicros), !v.IsNull(i)
}

func (f *temporalFilter) Push(_ int, in *vec.Batch, out Emitter) error {
	f.encoder.Bind(in.Cols)
	f.keyCols, f.passing = in.Pick(f.keyCols[:0], f.spec.Key), f.passing[:0]
	for i := range in.Weights {
		from, hasFrom := instant(f.spec.From, in, i, types.NoWatermark)
		until, hasUntil := instant(f.spec.Until, in, i, types.EndOfTime)
		if !hasFrom || !hasUntil || until <= max(from, f.Epoch.Clock) {
			continue
		}
		if from <= f.Epoch.Clock {
			f.passing, from = append(f.passing, uint32(i)), types.EndOfTime
		}
		if err := f.schedule(in, i, from, until); err != nil {
			return err
		}
	}
	if len(f.passing) == in.Len() {
		return out(in)
	}
	f.batch.Gather(in, f.passing)
	return flush(f.batch, out)
}

// schedule notes when row i enters and leaves. The end of time never comes.
func (f *temporalFilter) schedule(in *vec.Batch, i int, enters, leaves types.EventTime) error {
	shard, r := f.shards[f.turn], &f.row
	if f.retracts {
		f.key = vec.AppendKey(f.key[:0], f.keyCols, i)
		shard = state.ShardOf(f.key)
	}
	r.Weight, r.Payload = in.Weights[i], f.encoder.Append(r.Payload[:0], i)
	for _, at := range [...]types.EventTime{enters, leaves} {
		if r.Time = int64(at); at != types.EndOfTime {
			if err := f.agenda.Add(shard, r); err != nil {
				return err
			}
		}
		r.Weight = -r.Weight
	}
	return nil
}

func (f *temporalFilter) EndEpoch(out Emitter) error {
	f.turn = (f.turn + 1) % len(f.shards)
	next, err := f.agenda.Take(int64(f.Epoch.Clock), func(r *timed.Row) error {
		f.decoder.Decode(r.Payload)
		if f.batch.Weights = append(f.batch.Weights, r.Weight); f.batch.Full() {
			return flush(f.batch, out)
		}
		return nil
	})
	if err != nil {
		return err
	}
	f.Findings.Due = min(f.Findings.Due, types.EventTime(next))
	return flush(f.batch, out)
}
