package op

import (
	"freshet/exec/op/bag"
	"freshet/planner/plan"
	"freshet/sql/vec"
)

// lookupJoin pairs each left row with the right rows as its epoch leaves them.
// It stores the right rows, which only their retraction frees, and no left row.
type lookupJoin struct {
	timeJoin
	current *bag.Table
	changes []bag.Row
	bytes   []byte
}

func newLookupJoin(c Config, spec *plan.LookupJoin) (Operator, error) {
	id, err := c.table(plan.CurrentTable)
	if err != nil {
		return nil, err
	}
	j := &lookupJoin{current: bag.New(c.Store.Ordered(id, c.Owner), c.Inputs[rightSide].AppendOnly)}
	return j, j.init(c, &spec.Join)
}

func (j *lookupJoin) EndEpoch(out Emitter) error {
	j.output.out = out
	left, right := j.sides[leftSide].held, j.sides[rightSide].held
	defer left.reset()
	defer right.reset()
	// Insertions go first, since a retraction may have overtaken its own.
	for _, sign := range []int64{1, -1} {
		if err := right.each(func(b *vec.Batch) error { return j.store(b, sign) }); err != nil {
			return err
		}
	}
	return left.each(j.probe)
}

// store applies the right rows whose weights have a sign.
func (j *lookupJoin) store(b *vec.Batch, sign int64) error {
	s := j.sides[rightSide]
	s.groups.group(&s.joinInput, b, nil, sign)
	s.bindPayload(b)
	return s.groups.each(func(key []byte, rows []uint32) error {
		j.changes, j.bytes = j.changes[:0], j.bytes[:0]
		for _, row := range rows {
			start := len(j.bytes)
			j.bytes = s.encoder.Append(j.bytes, int(row))
			j.changes = append(j.changes, bag.Row{Name: j.bytes[start:], Weight: b.Weights[row]})
		}
		return j.current.Add(key, j.changes)
	})
}

func (j *lookupJoin) probe(b *vec.Batch) error {
	s := j.sides[leftSide]
	s.groups.group(&s.joinInput, b, nil, 0)
	j.begin(leftSide, b)
	err := s.groups.each(func(key []byte, rows []uint32) error {
		return j.current.Scan(key, nil, nil, func(r bag.Row) error { return j.meet(rows, key, r.Name, r.Weight) })
	})
	if err != nil {
		return err
	}
	return j.finish(nil)
}
