package exec

import (
	"errors"

	"freshet/exec/machine"
	"freshet/exec/stored"
	"freshet/sql/vec"
	"freshet/state/keyset"
)

// scanVisibleChanges is stored.ScanChanges for users. What an updating view logged
// while it was being filled was never its query's result, so that comes netted
// into the epoch of its birth. The size cap of the changelog bounds the memory.
func scanVisibleChanges(v *machine.Version, r *machine.Relation, after uint64, visit func(uint64, *vec.Batch) error) error {
	if r.AppendOnly || after >= r.Born {
		return stored.ScanChanges(v.Snapshot, r.Relation, after, visit)
	}
	var rows keyset.Set
	var weights []int64
	var row []byte
	err := stored.ScanChanges(v.Snapshot, r.Relation, after, func(epoch uint64, changes *vec.Batch) error {
		if epoch > r.Born || epoch == r.Born && weights == nil {
			return errBorn
		}
		for i, weight := range changes.Weights {
			row = vec.AppendRow(row[:0], changes.Cols, i)
			id, added := rows.Add(row)
			if added {
				weights = append(weights, 0)
			}
			weights[id] += weight
		}
		return nil
	})
	if err != nil && !errors.Is(err, errBorn) {
		return err
	}
	if weights != nil {
		after = r.Born
	}
	out := stored.NewBatcher(r.Types(), func(b *vec.Batch) error { return visit(r.Born, b) })
	for _, sign := range []int64{-1, 1} {
		for id, weight := range weights {
			for range sign * weight {
				if err := out.AddRow(rows.Key(uint32(id)), sign); err != nil {
					return err
				}
			}
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	return stored.ScanChanges(v.Snapshot, r.Relation, after, visit)
}

var errBorn = errors.New("the changes from before the birth have ended")
