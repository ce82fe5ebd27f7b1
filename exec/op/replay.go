package op

import (
	"bytes"
	"cmp"
	"fmt"

	"freshet/exec/op/agg"
	"freshet/exec/op/bag"
	"freshet/sql/types"
	"freshet/sql/vec"
	"freshet/state"
)

// Replay emits, between two epochs, what the output of an operator adds up to. It
// changes no state, and reports no failed row a second time. Package takeover
// knows which operators can do so.
func Replay(o Operator, out Emitter) error {
	switch o := o.(type) {
	case *expiring:
		return Replay(o.inner, out)
	case *aggregate:
		return o.replay(out)
	case *viewJoin:
		return o.replay(out)
	}
	return fmt.Errorf("%T cannot replay its output", o)
}

func (c Config) quiet() Config {
	c.RowError = func(*vec.Batch, int, error) error { return nil }
	return c
}

func (a *aggregate) replay(out Emitter) error {
	states, err := agg.NewTotal(&a.Node.Aggregate.Combine, groupTypes(a.Node))
	if err != nil {
		return err
	}
	results, keys, size := newResults(a.quiet()), vec.New(types.Of(types.Bytea)), 0
	var slots []uint32
	emit := func() error {
		results.compute(states, func(slot uint32) []byte { return keys.Bytes(int(slot)) }, slots, period{}, 1)
		err := results.emit(nil, out)
		states.Reset()
		keys.Reset()
		slots, size = slots[:0], 0
		return err
	}
	err = a.table.Scan(func(key, stored []byte) error {
		slot := uint32(len(slots))
		keys.AppendBytes(key)
		states.Grow(len(slots) + 1)
		states.Merge(slot, stored)
		if slots, size = append(slots, slot), size+len(key)+len(stored); len(slots) < vec.BatchRows && size < vec.BatchBytes {
			return nil
		}
		return emit()
	})
	if err != nil {
		return err
	}
	return emit()
}

// replay has an empty inner join pair the stored rows of each key as if they were new.
func (j *viewJoin) replay(out Emitter) error {
	c := j.quiet()
	c.Store = state.Scratch()
	fresh, err := newViewJoin(c)
	if err != nil {
		return err
	}
	fresh.output.out = out
	var keys [][]byte
	err = j.Store.Each(j.Tables[leftSide], j.Owner, false, func(key, _ []byte) error {
		keys = append(keys, key)
		return nil
	})
	for i := 0; i < len(keys) && err == nil; i++ {
		fresh.key = keys[i]
		for side, s := range fresh.sides {
			s.delta = s.delta[:0]
			err = cmp.Or(err, j.sides[side].table.Scan(keys[i], nil, nil, func(r bag.Row) error {
				r.Name = bytes.Clone(r.Name)
				s.delta = append(s.delta, r)
				return nil
			}))
			s.delta = bag.Consolidate(s.delta)
			s.added = s.delta
		}
		err = cmp.Or(err, fresh.pairChanges())
	}
	return cmp.Or(err, fresh.output.flush())
}
