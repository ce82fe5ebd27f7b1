package agg

import (
	"bytes"
	"encoding/binary"

	"freshet/sql/vec"
	"freshet/state"
)

// values is the counted ranks that one call keeps for one group in one scope:
// the items of a key whose names start with a prefix. The slices that it returns
// or shows are valid until its next use.
type values struct {
	table       *state.Ordered
	key, prefix []byte
	name, buf   []byte
}

// open turns v to the set with a number, of a group in a scope.
func (v *values) open(key, scope []byte, number int) {
	v.key, v.prefix = key, binary.BigEndian.AppendUint16(append(v.prefix[:0], scope...), uint16(number))
}

func (v *values) nameOf(rank []byte) []byte {
	v.name = append(append(v.name[:0], v.prefix...), rank...)
	return v.name
}

// add adds n copies of a rank, and returns how many there were.
func (v *values) add(rank []byte, n int64) (before int64, err error) {
	name := v.nameOf(rank)
	value, existed, err := v.table.Get(v.key, name)
	if err != nil {
		return 0, err
	}
	if existed {
		before, _ = takeVarint(value)
	}
	if before+n <= 0 {
		return before, v.table.Delete(v.key, name)
	}
	v.buf = binary.AppendVarint(v.buf[:0], before+n)
	return before, v.table.Put(v.key, name, v.buf)
}

// visitor sees a rank and its count, and returns whether to go on.
type visitor func(rank []byte, n int64) bool

// ascend visits the ranks that are at least from, in order.
func (v *values) ascend(from []byte, visit visitor) error {
	return v.table.Ascend(v.key, v.nameOf(from), func(name, value []byte) bool { return v.show(name, value, visit) })
}

// descend visits the ranks less than below, or all if that is nil, backwards.
func (v *values) descend(below []byte, visit visitor) error {
	bound := v.nameOf(below)
	if below == nil {
		number := bound[len(bound)-2:]
		binary.BigEndian.PutUint16(number, binary.BigEndian.Uint16(number)+1)
	}
	return v.table.Descend(v.key, bound, func(name, value []byte) bool { return v.show(name, value, visit) })
}

func (v *values) show(name, value []byte, visit visitor) bool {
	rank, ours := bytes.CutPrefix(name, v.prefix)
	n, _ := takeVarint(value)
	return ours && visit(rank, n)
}

// first returns in dst the first rank that starts with key, or an empty one.
func (v *values) first(dst, key []byte) ([]byte, error) {
	dst = dst[:0]
	err := v.ascend(key, func(rank []byte, _ int64) bool {
		if bytes.HasPrefix(rank, key) {
			dst = append(dst, rank...)
		}
		return false
	})
	return dst, err
}

// last returns in dst the last rank, or an empty one.
func (v *values) last(dst []byte) ([]byte, error) {
	dst = dst[:0]
	err := v.descend(nil, func(rank []byte, _ int64) bool {
		dst = append(dst, rank...)
		return false
	})
	return dst, err
}

// forget frees all sets of a group in a scope.
func (v *values) forget(key, scope []byte) error {
	for more := true; more; {
		more, v.buf = false, v.buf[:0]
		err := v.table.Ascend(key, scope, func(name, _ []byte) bool {
			if !bytes.HasPrefix(name, scope) {
				return false
			}
			v.buf = appendBytes(v.buf, name)
			more = len(v.buf) >= vec.BatchBytes
			return !more
		})
		for names := v.buf; len(names) > 0 && err == nil; {
			var name []byte
			name, names = takeBytes(names)
			err = v.table.Delete(key, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
