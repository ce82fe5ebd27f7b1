// Package stored lays relations out in the state store.
//
// Every table, view and sink has a log of its changes as chunks. An append-only
// relation's log is also its contents, so each row is written once. Any other
// relation keeps its contents in a sorted table of entries:
//
//	key    the key columns in normal form; or, for a relation without a key, the
//	       first bytes of the whole row in normal form, then a 128-bit hash of the row
//	value  the number of copies (uvarint), then the row in exact form
//
// A relation without a key is thus a multiset, and needs no hidden row number.
package stored

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"freshet/sql/catalog"
	"freshet/sql/types"
	"freshet/sql/vec"
	"freshet/state"
)

// The tables in a relation's group.
const (
	rowsIndex          = 0
	logIndex           = 1
	firstOperatorIndex = 16
)

// RowsID names the entries of a relation. A sink's are in a group of their own,
// because they go when the sink has delivered them.
func RowsID(r *catalog.Relation) state.TableID {
	if r.Kind == catalog.Sink {
		return state.TableID{Group: uint32(r.ID) | 1<<31, Index: rowsIndex}
	}
	return state.TableID{Group: uint32(r.ID), Index: rowsIndex}
}

// LogID names the log of a relation.
func LogID(r *catalog.Relation) state.TableID {
	return state.TableID{Group: uint32(r.ID), Index: logIndex}
}

// FirstOperatorID names the first state table of a view's or sink's operators.
func FirstOperatorID(r *catalog.Relation) state.TableID {
	return state.TableID{Group: uint32(r.ID), Index: firstOperatorIndex}
}

// HasEntries reports whether a relation keeps entries. An append-only table
// does so only to enforce a primary key.
func HasEntries(r *catalog.Relation) bool {
	return !r.AppendOnly || r.Keyed && r.Kind == catalog.Table
}

// sortedKeyBytes is how much of a keyless row decides its place. It keeps
// similar rows together and scans in a natural order, at a bounded cost.
const sortedKeyBytes = 32

// Encoder turns the rows of one relation into keys and exact rows.
type Encoder struct {
	Relation *catalog.Relation
	key, row []byte
}

// Encode returns the key and the exact form of row i, valid until the next call.
func (e *Encoder) Encode(cols []*vec.Vector, i int) (key, row []byte) {
	e.key, e.row = e.key[:0], vec.AppendRow(e.row[:0], cols, i)
	if e.Relation.Keyed {
		for _, c := range e.Relation.Key {
			e.key = cols[c].AppendKey(e.key, i)
		}
		if len(e.key) == 0 {
			e.key = append(e.key, 0)
		}
		return e.key, e.row
	}
	for c := 0; c < len(cols) && len(e.key) < sortedKeyBytes; c++ {
		e.key = cols[c].AppendKey(e.key, i)
	}
	hash := xxh3.Hash128(e.row).Bytes()
	e.key = append(e.key[:min(len(e.key), sortedKeyBytes)], hash[:]...)
	return e.key, e.row
}

// AppendValue appends the value of an entry.
func AppendValue(dst []byte, copies int64, row []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(copies)), row...)
}

// SplitValue takes the value of an entry apart. Nil has no copies.
func SplitValue(value []byte) (copies int64, row []byte) {
	n, size := binary.Uvarint(value)
	return int64(n), value[size:]
}

// PrefixEnd returns the least key after all that start with prefix, or nil.
func PrefixEnd(prefix []byte) []byte {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xff {
			return append(prefix[:i:i], prefix[i]+1)
		}
	}
	return nil
}

// Index returns the writes that apply net changes, retractions first, to a
// relation's entries. Several goroutines may index disjoint changes at once.
func Index(r *catalog.Relation, entries *state.Rows, changes []vec.Chunk) (*state.Run, error) {
	reader := entries.Reader()
	defer reader.Close()
	run, encoder := new(state.Run), Encoder{Relation: r}
	var value []byte
	err := EachBatch(changes, r.Types(), func(b *vec.Batch) error {
		for i, copies := range b.Weights {
			key, row := encoder.Encode(b.Cols, i)
			if !r.Keyed {
				old, err := reader.Get(key)
				if err != nil {
					return err
				}
				held, _ := SplitValue(old)
				copies += held
			}
			if copies > 0 {
				value = AppendValue(value[:0], copies, row)
				run.Put(key, value)
			} else {
				run.Delete(key)
			}
		}
		return nil
	})
	run.Sort()
	return run, err
}

// EachBatch decodes all columns of each chunk.
func EachBatch(chunks []vec.Chunk, columns []types.Type, visit func(*vec.Batch) error) error {
	b := vec.NewBatch(columns)
	for _, chunk := range chunks {
		if err := chunk.Decode(b, nil); err != nil {
			return err
		}
		if err := visit(b); err != nil {
			return err
		}
	}
	return nil
}
