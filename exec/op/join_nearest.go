package op

import (
	"bytes"

	"freshet/exec/op/bag"
)

// In an ASOF join a left row takes the first right row that it matches. So each
// right row has a territory: the left rows that it matches, and the right row
// before it does not. Among the old and the new right rows together, only the
// territories of those that changed are revised, each from one row to another.

type nearestScratch struct {
	territories []territory
	names       []byte
}

// territory belongs to one changed right row.
type territory struct {
	neighbour joinReach
	held      bag.Row // what its left rows took before
}

// keep copies a name out of its table.
func (n *nearestScratch) keep(name []byte) []byte {
	n.names = append(n.names, name...)
	return n.names[len(n.names)-len(name):]
}

// applyNearest is applyKey for an ASOF join.
func (j *viewJoin) applyNearest() error {
	left, right := j.sides[leftSide], j.sides[rightSide]
	if err := j.changeLeft(left.removed); err != nil {
		return err
	}
	if err := j.surveyTerritories(); err != nil {
		return err
	}
	if err := right.table.Add(j.key, right.delta); err != nil {
		return err
	}
	for i, t := range j.nearest.territories {
		if err := j.reviseTerritory(right.delta[i], t); err != nil {
			return err
		}
	}
	return j.changeLeft(left.added)
}

func (j *viewJoin) changeLeft(rows []bag.Row) error {
	for _, r := range rows {
		j.from = firstMatch(j.from, rankOf(r))
		nearest, err := j.sides[rightSide].table.First(j.key, j.from)
		if err != nil {
			return err
		}
		if err := j.takeNearest(r, nearest, r.Weight); err != nil {
			return err
		}
	}
	return j.sides[leftSide].table.Add(j.key, rows)
}

// surveyTerritories runs before the right side changes.
func (j *viewJoin) surveyTerritories() error {
	n, right := &j.nearest, j.sides[rightSide]
	n.territories, n.names = n.territories[:0], n.names[:0]
	var previous joinReach
	for _, r := range right.delta {
		rank, ok, err := right.table.LastRank(j.key, r.Name)
		if err != nil {
			return err
		}
		if (joinReach{rank, ok}).exceeds(previous) {
			previous = joinReach{n.keep(rank), true}
		}
		held, err := right.table.First(j.key, r.Name)
		if err != nil {
			return err
		}
		held.Name = n.keep(held.Name)
		n.territories = append(n.territories, territory{previous, held})
		previous = joinReach{rankOf(r), true}
	}
	return nil
}

func (j *viewJoin) reviseTerritory(changed bag.Row, t territory) error {
	holds, err := j.sides[rightSide].table.First(j.key, changed.Name)
	if err != nil || (holds.Weight == 0) == (t.held.Weight == 0) && bytes.Equal(holds.Payload(), t.held.Payload()) {
		return err
	}
	return j.scanBetween(leftSide, rankOf(changed), t.neighbour, func(r bag.Row) error {
		if err := j.takeNearest(r, t.held, -r.Weight); err != nil {
			return err
		}
		return j.takeNearest(r, holds, r.Weight)
	})
}

// takeNearest emits a left row with its nearest, whose weight is zero if it has none.
func (j *viewJoin) takeNearest(r, nearest bag.Row, weight int64) error {
	if nearest.Weight == 0 {
		return j.single(leftSide, r, false, weight)
	}
	a, err := j.decode(leftSide, r)
	if err != nil {
		return err
	}
	b, err := j.decode(rightSide, nearest)
	if err != nil {
		return err
	}
	return j.output.pair(leftSide, a, b, weight, 1, 2*len(j.key)+len(r.Name)+len(nearest.Name))
}
