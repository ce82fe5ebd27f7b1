package op

import (
	"freshet/exec/op/timed"
	"freshet/planner/plan"
	"freshet/sql/vec"
)

// hold emits each row in the epoch whose watermark passes its time, and stores it
// until then. Rows have no key here, so all of a worker's go to one of its shards.
type hold struct {
	Config
	column int
	agenda *timed.Agenda
	shard  int

	row    timed.Row
	passed []uint32
	batch  *vec.Batch
}

func newHold(c Config) (Operator, error) {
	id, err := c.table(plan.HeldTable)
	if err != nil {
		return nil, err
	}
	return &hold{
		Config: c, column: c.Node.Hold.TimeColumn, agenda: timed.NewAgenda(c.Store.Ordered(id, c.Owner), c.Owner, false),
		shard: timed.OwnShards(c.Owner)[0], batch: vec.NewBatch(c.Node.Types()),
	}, nil
}

func (h *hold) Push(_ int, in *vec.Batch, out Emitter) error {
	through := lastPassed(h.Epoch.After[0][h.column])
	h.passed = h.passed[:0]
	for i, weight := range in.Weights {
		if h.row.Time = timeAt(in.Cols[h.column], i); h.row.Time <= through {
			h.passed = append(h.passed, uint32(i))
			continue
		}
		h.row.Weight, h.row.Payload = weight, vec.AppendRow(h.row.Payload[:0], in.Cols, i)
		if err := h.agenda.Add(h.shard, &h.row); err != nil {
			return err
		}
	}
	h.batch.Gather(in, h.passed)
	return flush(h.batch, out)
}

func (h *hold) EndEpoch(out Emitter) error {
	_, err := h.agenda.Take(lastPassed(h.Epoch.After[0][h.column]), func(r *timed.Row) error {
		return emitEncoded(h.batch, r.Payload, r.Weight, out)
	})
	if err != nil {
		return err
	}
	return flush(h.batch, out)
}

// emitEncoded adds the exact form of a row to b, and emits b if it is full.
func emitEncoded(b *vec.Batch, row []byte, weight int64, out Emitter) error {
	vec.DecodeRow(b.Cols, row)
	if b.Weights = append(b.Weights, weight); b.Full() {
		return flush(b, out)
	}
	return nil
}
