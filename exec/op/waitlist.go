package op

import (
	"container/heap"
	"math"
	"slices"

	"freshet/planner/plan"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// Waiter is an operator whose rows wait for something other than a watermark. Its
// methods are called between epochs.
type Waiter interface {
	Backlog() Backlog

	// Awaited appends the exact form of each key that rows wait for: all of them,
	// or those that the last epoch has added and that no call has returned yet.
	Awaited(dst [][]byte, all bool) [][]byte
}

// Backlog describes the rows that wait in an operator.
type Backlog struct {
	Rows, Bytes int64
	Since       uint64            // the epoch in which the oldest came
	Least       []types.EventTime // for each of the node's marks; EndOfTime if no row has a time
}

// waitlist is a Waiter's index of its stored rows, by key.
type waitlist struct {
	keyColumns, timeColumns []int
	keyCols                 []*vec.Vector

	keys        map[string]*awaited
	fresh       []*awaited
	rows, bytes int64

	// One heap for each time column, and a last one of epochs. Keys that have been
	// struck stay in them until they come to the top or are the majority.
	floors []floors
}

type awaited struct {
	exact       []byte
	rows, bytes int64
	least       []int64 // as in the heaps
	struck      bool
}

// awaitedBytes is about the memory that listing a key takes, besides the key.
const awaitedBytes = 200

func newWaitlist(marks []plan.Mark, key []int) waitlist {
	l := waitlist{keyColumns: key, keys: map[string]*awaited{}, floors: make([]floors, len(marks)+1)}
	for _, mark := range marks {
		l.timeColumns = append(l.timeColumns, mark.Terms[0].Column)
	}
	return l
}

// enlist notes that some rows of b, which share a key, wait since an epoch.
func (l *waitlist) enlist(key []byte, b *vec.Batch, rows []uint32, epoch uint64, bytes int) {
	a := l.keys[string(key)]
	if a == nil {
		l.keyCols = b.Pick(l.keyCols[:0], l.keyColumns)
		a = &awaited{exact: vec.AppendRow(nil, l.keyCols, int(rows[0])), least: slices.Repeat([]int64{math.MaxInt64}, len(l.floors))}
		l.keys[string(key)], l.fresh, bytes = a, append(l.fresh, a), bytes+awaitedBytes+2*len(key)
	}
	a.rows, a.bytes = a.rows+int64(len(rows)), a.bytes+int64(bytes)
	l.rows, l.bytes = l.rows+int64(len(rows)), l.bytes+int64(bytes)
	for i, column := range l.timeColumns {
		times, least := b.Cols[column], int64(math.MaxInt64)
		for _, row := range rows {
			if !times.IsNull(int(row)) {
				least = min(least, times.Ints[row])
			}
		}
		l.lower(a, i, least)
	}
	l.lower(a, len(l.timeColumns), int64(epoch))
}

func (l *waitlist) lower(a *awaited, i int, value int64) {
	if value < a.least[i] {
		a.least[i], l.floors[i] = value, append(l.floors[i], floor{value, a})
		heap.Fix(&l.floors[i], len(l.floors[i])-1)
	}
}

// strike takes a key off the list, and reports whether it was there.
func (l *waitlist) strike(key string) bool {
	a := l.keys[key]
	if a == nil {
		return false
	}
	a.struck, l.rows, l.bytes = true, l.rows-a.rows, l.bytes-a.bytes
	delete(l.keys, key)
	return true
}

func (l *waitlist) Backlog() Backlog {
	b := Backlog{Rows: l.rows, Bytes: l.bytes, Since: uint64(l.least(len(l.timeColumns)))}
	for i := range l.timeColumns {
		b.Least = append(b.Least, types.EventTime(l.least(i)))
	}
	return b
}

func (l *waitlist) least(i int) int64 {
	h := &l.floors[i]
	if len(*h) > 2*len(l.keys) {
		*h = slices.DeleteFunc(*h, func(f floor) bool { return f.of.struck || f.value != f.of.least[i] })
		heap.Init(h)
	}
	for len(*h) > 0 && (*h)[0].of.struck {
		heap.Pop(h)
	}
	if len(*h) == 0 {
		return math.MaxInt64
	}
	return (*h)[0].value
}

func (l *waitlist) Awaited(dst [][]byte, all bool) [][]byte {
	if all {
		for _, a := range l.keys {
			dst = append(dst, a.exact)
		}
	} else {
		for _, a := range l.fresh {
			dst = append(dst, a.exact)
		}
	}
	l.fresh = nil
	return dst
}

type floor struct {
	value int64
	of    *awaited
}

// floors is a heap.Interface with the least value on top.
type floors []floor

func (h *floors) Len() int           { return len(*h) }
func (h *floors) Less(a, b int) bool { return (*h)[a].value < (*h)[b].value }
func (h *floors) Swap(a, b int)      { (*h)[a], (*h)[b] = (*h)[b], (*h)[a] }
func (h *floors) Push(any)           { panic("op: floors grow by append and Fix, which box nothing") }

func (h *floors) Pop() any {
	*h = slices.Delete(*h, len(*h)-1, len(*h))
	return nil
}
