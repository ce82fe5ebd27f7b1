package op

import (
	"bytes"
	"encoding/binary"

	"freshet/exec/op/bag"
	"freshet/state/keyset"
)

// Outer, semi, anti and mark joins emit single rows according to whether they
// have a match. Without a Condition the other side's greatest rank tells, which
// is its reach. With one, each row counts its pairs, through a tally.

// joinReach is the greatest rank among a key's rows, if it has any.
type joinReach struct {
	rank []byte
	any  bool
}

func (r joinReach) matches(row bag.Row) bool { return r.any && ranksMatch(r.rank, rankOf(row)) }

func (r joinReach) exceeds(other joinReach) bool {
	return r.any && (!other.any || bytes.Compare(r.rank, other.rank) > 0)
}

// noteMatches prepares for reviseSingles, before the key at hand changes.
func (j *viewJoin) noteMatches(side int) error {
	s := j.sides[side]
	if s.tally != nil {
		for _, r := range s.delta {
			entry := s.tally.entry(j.key, r)
			s.tally.changes[entry].weight = r.Weight
		}
	} else if s.watched() {
		rank, ok, err := j.sides[1-side].table.LastRank(j.key, nil)
		j.reach[side] = joinReach{append(j.reach[side].rank[:0], rank...), ok}
		return err
	}
	return nil
}

// reviseSingles emits the changes in a side's single rows that follow from the
// other side's reach. The tables hold just the rows that are kept.
func (j *viewJoin) reviseSingles(side int) error {
	s := j.sides[side]
	if !s.watched() || s.tally != nil {
		return nil
	}
	before := j.reach[side]
	after, err := j.reachAfter(j.sides[1-side], before)
	if err != nil {
		return err
	}
	for _, r := range s.delta {
		matched := after.matches(r)
		if r.Weight < 0 {
			matched = before.matches(r)
		}
		if err := j.single(side, r, matched, r.Weight); err != nil {
			return err
		}
	}
	switch {
	case after.exceeds(before):
		return j.flipBetween(side, after, before, true)
	case before.exceeds(after):
		return j.flipBetween(side, before, after, false)
	}
	return nil
}

func (j *viewJoin) reachAfter(s *joinSide, reach joinReach) (_ joinReach, err error) {
	if len(s.removed) > 0 {
		reach.rank, reach.any, err = s.table.LastRank(j.key, nil)
	}
	if len(s.added) > 0 {
		if added := (joinReach{rankOf(s.added[len(s.added)-1]), true}); added.exceeds(reach) {
			reach = added
		}
	}
	return reach, err
}

// flipBetween revises the stored rows that far matches and near does not.
func (j *viewJoin) flipBetween(side int, far, near joinReach, matched bool) error {
	return j.scanBetween(side, far.rank, near, func(r bag.Row) error {
		if err := j.single(side, r, !matched, -r.Weight); err != nil {
			return err
		}
		return j.single(side, r, matched, r.Weight)
	})
}

// scanBetween visits the stored rows of a side that far matches and near does not.
func (j *viewJoin) scanBetween(side int, far []byte, near joinReach, visit func(bag.Row) error) error {
	var to []byte
	if near.any {
		j.to = firstMatch(j.to, near.rank)
		to = j.to
	}
	j.from = firstMatch(j.from, far)
	return j.sides[side].table.Scan(j.key, j.from, to, visit)
}

// joinTally sums, for each row that an epoch touches, the changes in its weight
// and in the total weight of its pairs, which is stored with it.
type joinTally struct {
	rows    keyset.Set // the key's length, the key, the name
	changes []tallyChange
	decoded []uint32 // the entry of each decoded row
	scratch []byte
}

type tallyChange struct {
	weight, pairs int64
	rank          int
}

func (t *joinTally) entry(key []byte, r bag.Row) uint32 {
	t.scratch = append(append(binary.AppendUvarint(t.scratch[:0], uint64(len(key))), key...), r.Name...)
	entry, added := t.rows.Add(t.scratch)
	if added {
		t.changes = append(t.changes, tallyChange{rank: r.Rank})
	}
	return entry
}

func (j *viewJoin) countPairs(pairs *joinRows) {
	for side, s := range j.sides {
		if t := s.tally; t != nil {
			for i, row := range pairs.rows[side] {
				t.changes[t.decoded[row]].pairs += pairs.weights[i]
			}
		}
	}
}

// settleTallies follows the last pair of an epoch.
func (j *viewJoin) settleTallies() error {
	if err := j.output.flushPairs(); err != nil {
		return err
	}
	for side, s := range j.sides {
		if s.tally == nil {
			continue
		}
		for entry, change := range s.tally.changes {
			if change.weight == 0 && change.pairs == 0 {
				continue
			}
			stored := s.tally.rows.Key(uint32(entry))
			size, n := binary.Uvarint(stored)
			j.key = stored[n:][:size]
			if err := j.settleRow(side, bag.Row{Name: stored[n:][size:], Rank: change.rank}, change); err != nil {
				return err
			}
		}
		s.tally.rows.Reset()
		s.tally.changes = emptied(s.tally.changes)
	}
	return nil
}

// settleRow finds a row stored with its new weight and its old pairs.
func (j *viewJoin) settleRow(side int, r bag.Row, change tallyChange) error {
	table := j.sides[side].table
	weight, pairs, err := table.Counts(j.key, r.Name)
	if r.Weight = weight; weight == 0 {
		pairs = -change.pairs
	} else if change.pairs != 0 {
		err = table.Set(j.key, r, pairs+change.pairs)
	}
	if err != nil {
		return err
	}
	before, after := pairs != 0, pairs+change.pairs != 0
	if before == after {
		return j.single(side, r, after, change.weight)
	}
	if err := j.single(side, r, before, change.weight-weight); err != nil {
		return err
	}
	return j.single(side, r, after, weight)
}
