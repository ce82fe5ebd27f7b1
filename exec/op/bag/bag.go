// Package bag stores a multiset of encoded rows under each key of a state table.
//
// A row's name is its rank followed by its payload. Ranks are all empty, or else
// none is a prefix of another, and they give the order in which rows are found.
// A table has one of two forms, which its plan fixes for life:
//
//	counted  an item per distinct row: name -> weight, rank length, pairs
//	packed   an item per block: greatest rank, serial number -> rows
//
// A row in a block is twice the length of its name, plus one if its weight
// follows; then the length of its rank if the block has one; then its name. All
// lengths and counts are uvarints. A packed table takes no retractions, and in
// return costs a byte or two per row and gives a checkpoint few entries.
//
// The names that a Table hands out are valid until the next call on it.
package bag

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"freshet/state"
)

// Row is a number of copies of a row, or a change in that number.
type Row struct {
	Name   []byte
	Rank   int // the length of the rank
	Weight int64
}

// Payload returns what follows the rank.
func (r Row) Payload() []byte { return r.Name[r.Rank:] }

// Compare orders rows by name.
func Compare(a, b Row) int { return bytes.Compare(a.Name, b.Name) }

// Consolidate sorts rows, sums the weights of equal ones and drops those that cancel.
func Consolidate(rows []Row) []Row {
	slices.SortFunc(rows, Compare)
	net := rows[:0]
	for _, r := range rows {
		last := len(net) - 1
		if last < 0 || !bytes.Equal(net[last].Name, r.Name) {
			net = append(net, r)
		} else if net[last].Weight += r.Weight; net[last].Weight == 0 {
			net = net[:last]
		}
	}
	return net
}

var errAbsent = errors.New("a row was retracted that is not there")

// Table is one worker's part of a table.
type Table struct {
	items  *state.Ordered
	packed bool
	value  []byte

	watcher Watcher // may be nil
}

// New returns the table whose rows lie in items.
func New(items *state.Ordered, packed bool) *Table { return &Table{items: items, packed: packed} }

// Warm says that some keys are about to be used.
func (t *Table) Warm(keys [][]byte) { t.items.Warm(keys) }

// Add applies changes to a key. Rows that have ranks must be in order.
func (t *Table) Add(key []byte, rows []Row) error {
	if t.packed {
		return t.addBlocks(key, rows)
	}
	for _, r := range rows {
		weight, pairs, err := t.Counts(key, r.Name)
		if err != nil {
			return err
		}
		if r.Weight += weight; t.watcher != nil {
			if r.Weight, err = t.tell(key, r); err != nil {
				return err
			}
		}
		if err := t.Set(key, r, pairs); err != nil {
			return err
		}
	}
	return nil
}

// Counts returns the weight of a row of a counted table, and the number that Set
// last stored with it. Both are zero if the row is absent.
func (t *Table) Counts(key, name []byte) (weight, pairs int64, err error) {
	value, ok, err := t.items.Get(key, name)
	if !ok {
		return 0, 0, err
	}
	r, rest := counted(name, value)
	return r.Weight, int64(take(&rest)), nil
}

// Set gives a row of a counted table its weight, and a number to keep with it.
func (t *Table) Set(key []byte, r Row, pairs int64) error {
	switch {
	case r.Weight < 0:
		return errAbsent
	case r.Weight == 0:
		return t.items.Delete(key, r.Name)
	}
	t.value = binary.AppendUvarint(t.value[:0], uint64(r.Weight))
	t.value = binary.AppendUvarint(binary.AppendUvarint(t.value, uint64(r.Rank)), uint64(pairs))
	return t.items.Put(key, r.Name, t.value)
}

func counted(name, value []byte) (r Row, rest []byte) {
	r = Row{Name: name, Weight: int64(take(&value)), Rank: int(take(&value))}
	return r, value
}

// Scan visits the rows whose names are at least from and, unless to is nil, less
// than to. It stops at the first error. Visit must not use the table.
//
// A counted table visits rows in order and touches no others. A packed table
// reads every block that has a row from from on, and may visit a name many times.
func (t *Table) Scan(key, from, to []byte, visit func(Row) error) error {
	var stop error
	err := t.items.Ascend(key, from, func(name, value []byte) bool {
		switch {
		case t.packed:
			stop = scanBlock(value, len(name) > state.SerialBytes, from, to, visit)
		case to != nil && bytes.Compare(name, to) >= 0:
			return false
		default:
			r, _ := counted(name, value)
			stop = visit(r)
		}
		return stop == nil
	})
	if stop != nil {
		return stop
	}
	return err
}

// First returns the first row of a counted table whose name is at least from. Its
// weight is zero if there is none.
func (t *Table) First(key, from []byte) (first Row, err error) {
	err = t.items.Ascend(key, from, func(name, value []byte) bool {
		first, _ = counted(name, value)
		return false
	})
	return first, err
}

// LastRank returns the greatest rank among the names that are less than below, or
// among all if below is nil, which for a packed table it must be.
func (t *Table) LastRank(key, below []byte) (rank []byte, ok bool, err error) {
	err = t.items.Descend(key, below, func(name, value []byte) bool {
		if ok = true; t.packed {
			rank = name[:len(name)-state.SerialBytes]
		} else {
			r, _ := counted(name, value)
			rank = name[:r.Rank]
		}
		return false
	})
	return rank, ok, err
}

func take(b *[]byte) uint64 {
	value, n := binary.Uvarint(*b)
	*b = (*b)[n:]
	return value
}
