package timed

import (
	"encoding/binary"
	"math"
	"sync"

	"freshet/state"
)

// ShardKeys returns a key in each shard, for what is kept by shard and not by key.
var ShardKeys = sync.OnceValue(func() *[state.Shards][]byte {
	var keys [state.Shards][]byte
	for n, missing := uint32(0), state.Shards; missing > 0; n++ {
		key := binary.BigEndian.AppendUint32(nil, n)
		if shard := state.ShardOf(key); keys[shard] == nil {
			keys[shard] = key
			missing--
		}
	}
	return &keys
})

// OwnShards returns the shards of a worker.
func OwnShards(owner state.Owner) (shards []int) {
	for shard := range state.Shards {
		if state.WorkerOf(shard, owner.Workers) == owner.Worker {
			shards = append(shards, shard)
		}
	}
	return shards
}

// Agenda is one worker's part of a set of rows that wait for their time. Taking
// rows out costs nothing for the blocks that stay.
//
// Each shard is one key of an ordered table, in one of two forms:
//
//	packed  an item per block: least time, serial number -> rows
//	netted  an item per distinct row: time, payload -> weight
//
// In a netted agenda a retraction frees its row at once.
type Agenda struct {
	items  *state.Ordered
	netted bool
	first  int // shard
	pages  []page

	name, value []byte
	row         Row
}

// page is the part of an agenda in one shard.
type page struct {
	key []byte

	// The least time in the table, if the page has any rows. It is to be read again
	// if it is not known.
	earliest      int64
	filled, known bool

	open      []byte // a block that is not yet in the table
	openLeast int64
}

// NewAgenda returns the agenda whose rows lie in items.
func NewAgenda(items *state.Ordered, owner state.Owner, netted bool) *Agenda {
	shards := OwnShards(owner)
	a := &Agenda{items: items, netted: netted, pages: make([]page, len(shards))}
	for i, shard := range shards {
		a.first, a.pages[i].key = shard-i, ShardKeys()[shard]
	}
	return a
}

// Add adds a row to one of the worker's shards. The table has it only after the
// next Take or Flush, which must therefore follow in the same epoch.
func (a *Agenda) Add(shard int, r *Row) error {
	p := &a.pages[shard-a.first]
	if a.netted {
		return a.net(p, r)
	}
	return a.pack(p, r)
}

func (a *Agenda) net(p *page, r *Row) error {
	p.known = false
	a.name = append(AppendTime(a.name[:0], r.Time), r.Payload...)
	value, _, err := a.items.Get(p.key, a.name)
	if err != nil {
		return err
	}
	weight, _ := binary.Varint(value)
	if weight += r.Weight; weight == 0 {
		return a.items.Delete(p.key, a.name)
	}
	a.value = binary.AppendVarint(a.value[:0], weight)
	return a.items.Put(p.key, a.name, a.value)
}

func (a *Agenda) pack(p *page, r *Row) error {
	if len(p.open) == 0 || r.Time < p.openLeast {
		p.openLeast = r.Time
	}
	if p.open = r.appendTo(p.open); len(p.open) < blockBytes {
		return nil
	}
	return a.seal(p)
}

func (a *Agenda) seal(p *page) error {
	if len(p.open) == 0 {
		return nil
	}
	var name [timeBytes]byte
	err := a.items.Append(p.key, AppendTime(name[:0], p.openLeast), p.open)
	if p.open, p.known = p.open[:0], false; cap(p.open) > 4*blockBytes {
		p.open = nil
	}
	return err
}

// Flush stores all rows that were added.
func (a *Agenda) Flush() (err error) {
	for i := 0; i < len(a.pages) && err == nil; i++ {
		err = a.seal(&a.pages[i])
	}
	return err
}

// Take removes the rows whose times are at most through, and visits them in no
// order. Visit may Add later rows once it is done with its own, and then another
// Take must follow. Take returns the least time that is left, or math.MaxInt64.
func (a *Agenda) Take(through int64, visit func(*Row) error) (next int64, err error) {
	next = math.MaxInt64
	for i := range a.pages {
		p := &a.pages[i]
		if !p.known || len(p.open) > 0 || p.filled && p.earliest <= through {
			if err := a.takePage(p, through, visit); err != nil {
				return 0, err
			}
		}
		if p.filled {
			next = min(next, p.earliest)
		}
	}
	return next, nil
}

func (a *Agenda) takePage(p *page, through int64, visit func(*Row) error) error {
	if err := a.seal(p); err != nil {
		return err
	}
	for {
		p.filled, p.known = false, true
		err := a.items.Ascend(p.key, nil, func(name, value []byte) bool {
			if p.filled, p.earliest = true, TimeOf(name); p.earliest <= through {
				a.name, a.value = append(a.name[:0], name...), append(a.value[:0], value...)
			}
			return false
		})
		switch {
		case err != nil:
		case p.filled && p.earliest <= through:
			err = a.takeItem(p, through, visit)
		case len(p.open) > 0:
			err = a.seal(p)
		default:
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// takeItem removes the item at hand, and packs its later rows again.
func (a *Agenda) takeItem(p *page, through int64, visit func(*Row) error) error {
	err, r := a.items.Delete(p.key, a.name), &a.row
	if err == nil && a.netted {
		r.Time, r.Payload = p.earliest, a.name[timeBytes:]
		r.Weight, _ = binary.Varint(a.value)
		return visit(r)
	}
	for block := a.value; len(block) > 0 && err == nil; {
		if block = r.cut(block); r.Time <= through {
			err = visit(r)
		} else {
			err = a.pack(p, r)
		}
	}
	return err
}
