package pgsink

import (
	"slices"

	"freshet/sql/vec"
	"freshet/state/keyset"
)

// pending holds the changes that have not been sent, in order.
type pending struct {
	key     []int
	batches []*vec.Batch
	bytes   int
	mixed   bool // some are retractions
}

// row is a row of one of the pending batches.
type row struct {
	*vec.Batch
	i int
}

func (r row) hasNull(columns []int) bool {
	return slices.ContainsFunc(columns, func(c int) bool { return r.Cols[c].IsNull(r.i) })
}

// effect is the net result of changes.
type effect struct {
	deleted  []row // by key
	replaced []row // by key
	removed  []row // one copy of each
	added    []row // one copy of each
}

// add reports whether the changes include a retraction.
func (p *pending) add(changes *vec.Batch) bool {
	retracts := slices.ContainsFunc(changes.Weights, func(weight int64) bool { return weight < 0 })
	p.batches, p.bytes, p.mixed = append(p.batches, changes.Clone()), p.bytes+changes.Size(), p.mixed || retracts
	return retracts
}

// history is what has happened under one key, or to one row without a key.
type history struct {
	last      row
	weight    int64
	keyed     bool
	retracted bool
}

func (p *pending) net() (e effect) {
	if !p.mixed {
		for _, b := range p.batches {
			for i, weight := range b.Weights {
				e.added = repeat(e.added, row{b, i}, weight)
			}
		}
		return e
	}
	for _, h := range p.histories() {
		switch {
		case h.keyed && h.last.Weights[h.last.i] < 0:
			e.deleted = append(e.deleted, h.last)
		case h.keyed && h.retracted:
			e.replaced = append(e.replaced, h.last)
		default:
			e.added, e.removed = repeat(e.added, h.last, h.weight), repeat(e.removed, h.last, -h.weight)
		}
	}
	return e
}

func (p *pending) histories() (histories []history) {
	var seen keyset.Set
	var identity []byte
	var key []*vec.Vector
	for _, b := range p.batches {
		key = b.Pick(key[:0], p.key)
		for i, weight := range b.Weights {
			keyed := p.key != nil && !(row{b, i}).hasNull(p.key)
			if keyed {
				identity = vec.AppendKey(append(identity[:0], 1), key, i)
			} else {
				identity = vec.AppendRow(append(identity[:0], 0), b.Cols, i)
			}
			id, added := seen.Add(identity)
			if added {
				histories = append(histories, history{keyed: keyed})
			}
			h := &histories[id]
			h.last, h.weight, h.retracted = row{b, i}, h.weight+weight, h.retracted || weight < 0
		}
	}
	return histories
}

func repeat(rows []row, r row, copies int64) []row {
	for range copies {
		rows = append(rows, r)
	}
	return rows
}
