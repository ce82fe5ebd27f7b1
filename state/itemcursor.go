package state

import (
	"bytes"
	"slices"
	"sort"

	"github.com/cockroachdb/pebble/v2"
)

// gaps lists stretches of keys in which Pebble has no live item that memory
// lacks. They let a cursor jump over tombstones, ours or Pebble's, that it has
// crossed before, so that a key used as a queue costs the same at every pop.
// Only eviction can make one false.
type gaps struct {
	spans       []span // in order, and not touching
	memoryBytes int
}

// minGapSteps is the least number of wasted steps that earns a new gap.
const minGapSteps = 16

// from returns the index of the first gap that ends at or after key.
func (g *gaps) from(key []byte) int {
	return sort.Search(len(g.spans), func(i int) bool { return bytes.Compare(g.spans[i].to, key) >= 0 })
}

// around returns the gap that holds or touches key.
func (g *gaps) around(key []byte) (span, bool) {
	if i := g.from(key); i < len(g.spans) && bytes.Compare(g.spans[i].from, key) <= 0 {
		return g.spans[i], true
	}
	return span{}, false
}

func (g *gaps) add(from, to []byte) {
	const spanBytes = 48
	first := g.from(from)
	end := first
	for ; end < len(g.spans) && bytes.Compare(g.spans[end].from, to) <= 0; end++ {
		old := g.spans[end]
		g.memoryBytes -= spanBytes + len(old.from) + len(old.to)
		if bytes.Compare(old.from, from) < 0 {
			from = old.from
		}
		if bytes.Compare(old.to, to) > 0 {
			to = old.to
		}
	}
	g.memoryBytes += spanBytes + len(from) + len(to)
	g.spans = slices.Replace(g.spans, first, end, span{bytes.Clone(from), bytes.Clone(to)})
}

// itemCursor walks the items that Pebble holds for one key of an Ordered table,
// except those with a tombstone.
type itemCursor struct {
	table     *Ordered
	iter      *pebble.Iterator
	items     span
	backwards bool
	started   bool
	edge      []byte // divides the keys that are behind from those ahead

	name, value []byte
	err         error
}

func (t *Ordered) cursor(key, bound []byte, backwards bool) (itemCursor, error) {
	c := itemCursor{table: t, items: prefixSpan(bytes.Clone(t.diskKey(key, nil))), backwards: backwards}
	if c.edge = t.diskKey(key, bound); backwards && bound == nil {
		c.edge = append(c.edge[:0], c.items.to...)
	}
	var err error
	c.iter, err = t.part.within(c.items)
	return c, err
}

func (c *itemCursor) next() bool {
	t, before := c.table, c.steps()
	gap, jumped := t.gaps.around(c.edge)
	var ok bool
	switch {
	case jumped && c.backwards:
		ok = c.iter.SeekLT(gap.from)
	case jumped:
		ok = c.iter.SeekGE(gap.to)
	case c.started:
		ok = c.step()
	case c.backwards:
		ok = c.iter.SeekLT(c.edge)
	default:
		ok = c.iter.SeekGE(c.edge)
	}
	c.started = true
	for ok && t.tombstones.masks(c.iter.Key()) {
		ok = c.step()
	}
	if c.err = t.part.id.readError(c.iter.Error()); c.err != nil {
		return false
	}
	if steps := c.steps() - before; steps >= minGapSteps || jumped && steps > 1 {
		c.recordGap(ok)
	}
	if !ok {
		return false
	}
	key := c.iter.Key()
	if c.edge = append(c.edge[:0], key...); !c.backwards {
		c.edge = append(c.edge, 0)
	}
	value, err := c.iter.ValueAndErr()
	c.name, c.value, c.err = t.part.keep(key[len(c.items.from):]), t.part.keep(value), t.part.id.readError(err)
	return err == nil
}

func (c *itemCursor) step() bool {
	if c.backwards {
		return c.iter.Prev()
	}
	return c.iter.Next()
}

// steps counts the keys that the iterator has passed, dead ones included.
func (c *itemCursor) steps() int {
	s := c.iter.Stats()
	return s.ForwardStepCount[pebble.InternalIterCall] + s.ReverseStepCount[pebble.InternalIterCall]
}

// recordGap notes that nothing lies between the edge and the iterator.
func (c *itemCursor) recordGap(found bool) {
	g := &c.table.gaps
	switch {
	case found && c.backwards:
		g.add(join(c.iter.Key(), []byte{0}), c.edge)
	case found:
		g.add(c.edge, c.iter.Key())
	case c.backwards:
		g.add(c.items.from, c.edge)
	default:
		g.add(c.edge, c.items.to)
	}
}
