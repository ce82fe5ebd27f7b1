package lookup

import (
	"container/list"
	"time"
)

const (
	maxCacheBytes   = 64 << 20
	cacheEntryBytes = 160 // besides the key and the row
)

// cache keeps the answers that were used last.
type cache struct {
	ttl     time.Duration
	maxKeys int

	entries map[string]*list.Element
	byUse   list.List // of *entry, the latest first
	bytes   int
}

type entry struct {
	key   string
	row   []byte // nil if the key has none
	asked time.Time
}

func (e *entry) size() int { return cacheEntryBytes + len(e.key) + cap(e.row) }

func newCache(ttl time.Duration, maxKeys int) *cache {
	return &cache{ttl: ttl, maxKeys: maxKeys, entries: map[string]*list.Element{}}
}

func (c *cache) get(key string, now time.Time) (row []byte, ok bool) {
	element := c.entries[key]
	if element == nil {
		return nil, false
	}
	e, _ := element.Value.(*entry)
	if age := now.Sub(e.asked); age < 0 || age >= c.ttl {
		c.remove(element)
		return nil, false
	}
	c.byUse.MoveToFront(element)
	return e.row, true
}

// put adds an answer, which ages from when it was asked for.
func (c *cache) put(e *entry) {
	if old := c.entries[e.key]; old != nil {
		c.remove(old)
	}
	if c.ttl == 0 {
		return
	}
	c.entries[e.key], c.bytes = c.byUse.PushFront(e), c.bytes+e.size()
	for len(c.entries) > c.maxKeys || c.bytes > maxCacheBytes {
		c.remove(c.byUse.Back())
	}
}

func (c *cache) remove(element *list.Element) {
	e, _ := c.byUse.Remove(element).(*entry)
	c.bytes -= e.size()
	delete(c.entries, e.key)
}
