package op

import (
	"sort"

	"freshet/exec/op/bag"
	"freshet/sql/vec"
)

// pairChanges offers the output the pairs that the key at hand gains and loses.
// The tables hold just the rows that are kept.
func (j *viewJoin) pairChanges() error {
	for side, s := range j.sides {
		var err error
		switch {
		case len(s.delta) == 0:
		case len(s.payload) == 0 && s.tally == nil:
			err = j.sweep(side)
		default:
			err = j.probe(side)
		}
		if err != nil {
			return err
		}
	}
	left, right := j.sides[leftSide], j.sides[rightSide]
	if err := j.cross(left.removed, right.removed, -1); err != nil {
		return err
	}
	return j.cross(left.added, right.added, 1)
}

// joinTile is some changed rows of one side, in order of rank. They are decoded
// once, when they first meet a row of the other side.
type joinTile struct {
	side    int
	rows    []bag.Row
	first   uint32
	decoded bool
}

func cutTile(side int, rows []bag.Row) (tile joinTile, rest []bag.Row) {
	n := 0
	for bytes := 0; n < min(len(rows), vec.BatchRows) && bytes < vec.BatchBytes; n++ {
		bytes += len(rows[n].Name)
	}
	return joinTile{side: side, rows: rows[:n]}, rows[n:]
}

func (t *joinTile) greatestRank() []byte { return rankOf(t.rows[len(t.rows)-1]) }

// matchesFrom returns the first of rows that matches a rank of the other side.
func matchesFrom(rows []bag.Row, rank []byte) int {
	if ranksMatch(rankOf(rows[0]), rank) {
		return 0
	}
	return sort.Search(len(rows), func(i int) bool { return ranksMatch(rankOf(rows[i]), rank) })
}

// meet pairs a row of the other side with its matches in a tile.
func (j *viewJoin) meet(t *joinTile, other bag.Row) (err error) {
	if !t.decoded {
		if t.first, err = j.decode(t.side, t.rows...); err != nil {
			return err
		}
		t.decoded = true
	}
	row, err := j.decode(1-t.side, other)
	bytes := 2*len(j.key) + len(other.Name)
	for i := matchesFrom(t.rows, rankOf(other)); i < len(t.rows) && err == nil; i++ {
		r := &t.rows[i]
		err = j.output.pair(t.side, t.first+uint32(i), row, r.Weight, other.Weight, bytes+len(r.Name))
	}
	return err
}

// probe pairs a side's changes with the other side's stored rows.
func (j *viewJoin) probe(side int) error {
	for rest := j.sides[side].delta; len(rest) > 0; {
		var tile joinTile
		tile, rest = cutTile(side, rest)
		j.from = firstMatch(j.from, tile.greatestRank())
		if err := j.sides[1-side].table.Scan(j.key, j.from, nil, func(r bag.Row) error { return j.meet(&tile, r) }); err != nil {
			return err
		}
	}
	return nil
}

// sweep is probe for changes that differ in rank alone, and so yield the same
// pairs. A stored row meets the sum of those that it matches. Where that is zero
// it is not even read, so a value that moves touches only the rows that it passes.
func (j *viewJoin) sweep(side int) error {
	delta := j.sides[side].delta
	var sum [1]bag.Row
	for i := len(delta) - 1; i >= 0; i-- {
		if sum[0] = (bag.Row{Name: delta[i].Name, Rank: delta[i].Rank, Weight: sum[0].Weight + delta[i].Weight}); sum[0].Weight == 0 {
			continue
		}
		var to []byte
		if i > 0 {
			j.to = firstMatch(j.to, rankOf(delta[i-1]))
			to = j.to
		}
		j.from = firstMatch(j.from, rankOf(delta[i]))
		tile := joinTile{side: side, rows: sum[:]}
		if err := j.sides[1-side].table.Scan(j.key, j.from, to, func(r bag.Row) error { return j.meet(&tile, r) }); err != nil {
			return err
		}
	}
	return nil
}

// cross pairs changes with changes. The longer list is cut into tiles, so that
// the other is decoded less often.
func (j *viewJoin) cross(left, right []bag.Row, sign int64) error {
	side, long, short := leftSide, left, right
	if len(right) > len(left) {
		side, long, short = rightSide, right, left
	}
	for len(long) > 0 && len(short) > 0 {
		var tile joinTile
		tile, long = cutTile(side, long)
		for _, r := range short[matchesFrom(short, tile.greatestRank()):] {
			r.Weight *= sign
			if err := j.meet(&tile, r); err != nil {
				return err
			}
		}
	}
	return nil
}
