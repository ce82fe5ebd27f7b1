package agg

import (
	"bytes"
	"encoding/binary"

	"freshet/planner/plan"
	"freshet/sql/vec"
	"freshet/state"
)

// Applier applies partial states to totals, and keeps the counted values of the
// calls that need them. Under a group's key, an item is named by its scope (such
// as a window), the call's number and the value's rank, and holds a count. The
// retraction of its last copy frees it, and so does Forget.
type Applier struct {
	table *state.Ordered
	calls []*keptCall // nil for a call that keeps no values

	key                      []byte
	name, before, after, buf []byte
}

type keptCall struct {
	extreme, greatest bool

	// One row, as Add takes it.
	value  []*vec.Vector
	slot   [1]uint32
	weight [1]int64
}

// NewApplier returns an applier. The table may be nil if no call keeps values.
func NewApplier(spec *plan.Combine, table *state.Ordered) *Applier {
	a := &Applier{table: table, calls: make([]*keptCall, len(spec.Calls))}
	for i, call := range spec.Calls {
		if spec.KeepsValues(call) {
			a.calls[i] = &keptCall{
				extreme:  call.Func == "min" || call.Func == "max",
				greatest: call.Func == "max",
				value:    []*vec.Vector{vec.New(call.ArgTypes[0])},
			}
		}
	}
	return a
}

// Apply folds slot from of changes into slot to of totals. The changes must be
// all of an epoch's for that group, so that no count is left negative. All
// scopes of one table have the same length.
func (a *Applier) Apply(key, scope []byte, totals *Set, to uint32, changes *Set, from uint32) error {
	a.key = key
	for i, part := range changes.parts {
		call := i - 1 // the number of rows comes first
		if call < 0 || call >= len(a.calls) || a.calls[call] == nil {
			a.buf = part.AppendState(a.buf[:0], from)
			totals.parts[i].Merge(to, a.buf)
			continue
		}
		a.name = binary.BigEndian.AppendUint16(append(a.name[:0], scope...), uint16(call))
		apply := a.applyDistinct
		if a.calls[call].extreme {
			apply = a.applyExtreme
		}
		if err := apply(a.calls[call], totals.parts[i], to, part.(*bag), from); err != nil {
			return err
		}
	}
	return nil
}

// applyExtreme gives total the first or last of the values that remain.
func (a *Applier) applyExtreme(call *keptCall, total folder, to uint32, changes *bag, from uint32) error {
	prefix, changed := len(a.name), false
	for row, n := range changes.rows(from) {
		a.rank(call, prefix, row)
		if _, err := a.count(n); err != nil {
			return err
		}
		changed = true
	}
	if !changed {
		return nil
	}
	var err error
	a.after, err = a.edge(a.after, prefix, call.greatest)
	total.Clear(to)
	call.add(total, to, a.after, prefix, 1)
	return err
}

// applyDistinct lets total see each distinct value once, in its least spelling.
func (a *Applier) applyDistinct(call *keptCall, total folder, to uint32, changes *bag, from uint32) error {
	prefix := len(a.name)
	for row, n := range changes.rows(from) {
		keyEnd := a.rank(call, prefix, row)
		if keyEnd == len(a.name) { // the value has only one spelling
			change, err := a.count(n)
			if err != nil {
				return err
			}
			if change != 0 {
				call.add(total, to, a.name, prefix, change)
			}
			continue
		}
		if err := a.countSpelling(keyEnd, n); err != nil {
			return err
		}
		if !bytes.Equal(a.before, a.after) {
			call.add(total, to, a.before, prefix, -1)
			call.add(total, to, a.after, prefix, 1)
		}
	}
	return nil
}

// countSpelling is count, and notes the value's least spelling before and after.
func (a *Applier) countSpelling(keyEnd int, n int64) (err error) {
	if a.before, err = a.edge(a.before, keyEnd, false); err != nil {
		return err
	}
	if _, err = a.count(n); err != nil {
		return err
	}
	a.after, err = a.edge(a.after, keyEnd, false)
	return err
}

// rank ends a.name with the rank of a value, and returns where its key ends.
func (a *Applier) rank(call *keptCall, prefix int, row []byte) (keyEnd int) {
	call.value[0].Reset()
	call.value[0].DecodeValue(row)
	a.name, keyEnd = appendRank(a.name[:prefix], call.value[0], 0)
	return keyEnd
}

// count adds n to the item a.name. It returns 1 if that makes the item, -1 if it
// removes it, and otherwise 0.
func (a *Applier) count(n int64) (change int64, err error) {
	value, existed, err := a.table.Get(a.key, a.name)
	if err != nil {
		return 0, err
	}
	if existed {
		old, _ := takeVarint(value)
		n += old
	}
	switch {
	case n <= 0 && existed:
		return -1, a.table.Delete(a.key, a.name)
	case n <= 0:
		return 0, nil
	case !existed:
		change = 1
	}
	a.buf = binary.AppendVarint(a.buf[:0], n)
	return change, a.table.Put(a.key, a.name, a.buf)
}

// edge returns in dst the first or last name that shares its first bytes with
// a.name, or an empty one.
func (a *Applier) edge(dst []byte, shared int, last bool) ([]byte, error) {
	dst = dst[:0]
	take := func(name, _ []byte) bool {
		if bytes.HasPrefix(name, a.name[:shared]) {
			dst = append(dst, name...)
		}
		return false
	}
	var err error
	if last {
		a.buf = append(append(a.buf[:0], a.name[:shared]...), 0xff) // the key of NULL, above every value's
		err = a.table.Descend(a.key, a.buf, take)
	} else {
		err = a.table.Ascend(a.key, a.name[:shared], take)
	}
	return dst, err
}

// add folds the value of an item into total, unless the name is empty.
func (c *keptCall) add(total folder, slot uint32, name []byte, prefix int, weight int64) {
	if len(name) > 0 {
		c.value[0].Reset()
		decodeRank(c.value[0], name[prefix:])
		c.slot[0], c.weight[0] = slot, weight
		total.Add(c.slot[:], c.value, c.weight[:])
	}
}

// Forget frees the values of a group in one scope.
func (a *Applier) Forget(key, scope []byte) error {
	for more := true; more; {
		more, a.buf = false, a.buf[:0]
		err := a.table.Ascend(key, scope, func(name, _ []byte) bool {
			if !bytes.HasPrefix(name, scope) {
				return false
			}
			a.buf = appendBytes(a.buf, name)
			more = len(a.buf) >= vec.BatchBytes
			return !more
		})
		for names := a.buf; len(names) > 0 && err == nil; {
			var name []byte
			name, names = takeBytes(names)
			err = a.table.Delete(key, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
