package state

import (
	"bytes"
	"slices"
)

// merger walks sorted runs as one, and gives the newest write to each key.
type merger struct {
	cursors []runCursor // those with writes left, by key and then newest first
	shared  int         // the bytes that all keys start with
}

type runCursor struct {
	abbrev uint64
	key    []byte
	run    *Run
	next   int
	age    int
}

// newMerger starts at from in layers, of which the last is the newest.
func newMerger(layers []layer, from []byte) merger {
	m := merger{cursors: make([]runCursor, 0, len(layers))}
	var start []byte
	for i, l := range layers {
		if own := l.run.key(&l.run.writes[0])[:l.run.shared]; i == 0 {
			start = own
		} else {
			start = start[:sharedBytes(start, own)]
		}
	}
	m.shared = len(start)
	for i, l := range layers {
		c := runCursor{run: l.run, age: len(layers) - i}
		if c.next, _ = l.run.search(from); c.load(m.shared) {
			m.cursors = append(m.cursors, c)
		}
	}
	slices.SortFunc(m.cursors, func(a, b runCursor) int {
		if a.before(&b) {
			return -1
		}
		return 1
	})
	return m
}

func (c *runCursor) load(shared int) bool {
	if c.next == len(c.run.writes) {
		return false
	}
	c.key = c.run.key(&c.run.writes[c.next])
	c.abbrev = abbreviate(c.key[shared:])
	return true
}

func (c *runCursor) before(d *runCursor) bool {
	if c.abbrev != d.abbrev {
		return c.abbrev < d.abbrev
	}
	order := bytes.Compare(c.key, d.key)
	return order < 0 || order == 0 && c.age < d.age
}

// next returns a nil value for a deletion.
func (m *merger) next() (key, value []byte, ok bool) {
	if len(m.cursors) == 0 {
		return nil, nil, false
	}
	c := &m.cursors[0]
	key, value = c.key, c.run.value(&c.run.writes[c.next])
	abbrev := c.abbrev
	m.advance()
	for len(m.cursors) > 0 && m.cursors[0].abbrev == abbrev && bytes.Equal(m.cursors[0].key, key) {
		m.advance()
	}
	return key, value, true
}

func (m *merger) advance() {
	cursors := m.cursors
	if cursors[0].next++; !cursors[0].load(m.shared) {
		m.cursors = cursors[1:]
		return
	}
	for i := 1; i < len(cursors) && cursors[i].before(&cursors[i-1]); i++ {
		cursors[i], cursors[i-1] = cursors[i-1], cursors[i]
	}
}

// mergeLayers returns one sorted run, which may be empty. If nothing lies below
// the layers, it leaves deletions out.
func mergeLayers(layers []layer, bottom bool) *Run {
	var writes, dataBytes int
	for _, l := range layers {
		writes, dataBytes = writes+len(l.run.writes), dataBytes+len(l.run.data)
	}
	m := newMerger(layers, nil)
	r := &Run{writes: make([]write, 0, writes), data: make([]byte, 0, dataBytes), sorted: true, shared: m.shared}
	for key, value, ok := m.next(); ok; key, value, ok = m.next() {
		w := write{abbreviate(key[m.shared:]), len(r.data), uint32(len(key)), uint32(len(value))}
		if value == nil {
			if bottom {
				continue
			}
			w.valueSize = deletedSize
		}
		r.writes, r.data = append(r.writes, w), append(append(r.data, key...), value...)
	}
	if 2*len(r.data) < dataBytes {
		r.writes, r.data = slices.Clone(r.writes), slices.Clone(r.data)
	}
	return r
}
