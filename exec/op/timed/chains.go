package timed

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"freshet/state"
)

// Chains is one worker's part of a table of rows by key and time, which is freed
// by whole buckets of time.
//
// In each bucket a key has a chain of blocks, whose numbers follow the key. New
// rows go to block 0, so a row is copied a bounded number of times however many
// its key has. That block starts with the number of full blocks (4 bytes) and a
// summary of each: its least and greatest time, and whether all of its rows are
// settled.
type Chains struct {
	buckets    *state.Buckets
	bucketBits int

	key, value, block []byte
	row               Row
	place             Place
}

const (
	numberBytes  = 4
	summaryBytes = 2*timeBytes + 1
)

// OpenChains opens a table whose buckets last 2 to the power of bucketBits
// microseconds, which is fixed for its life and at least 1.
func OpenChains(store *state.Store, id state.TableID, owner state.Owner, bucketBits int) *Chains {
	return &Chains{buckets: store.SuffixedBuckets(id, owner, numberBytes), bucketBits: bucketBits}
}

// head is the value of block 0.
type head []byte

func (h head) blocks() int { return int(binary.LittleEndian.Uint32(h)) }

func (h head) rowsAt() int { return numberBytes + summaryBytes*h.blocks() }

func summaryAt(number int) int { return numberBytes + summaryBytes*(number-1) }

func (h head) summary(number int) (least, greatest int64, settled bool) {
	s := h[summaryAt(number):]
	return int64(binary.LittleEndian.Uint64(s)), int64(binary.LittleEndian.Uint64(s[timeBytes:])), s[2*timeBytes] != 0
}

func (c *Chains) blockKey(key []byte, number int) []byte {
	c.key = binary.BigEndian.AppendUint32(append(c.key[:0], key...), uint32(number))
	return c.key
}

// inBuckets calls visit for each run of rows, which are in order of time, that
// shares a bucket.
func (c *Chains) inBuckets(key []byte, rows []Row, visit func(*state.Keyed, []byte, []Row) error) error {
	for len(rows) > 0 {
		bucket, n := rows[0].Time>>c.bucketBits, 1
		for n < len(rows) && rows[n].Time>>c.bucketBits == bucket {
			n++
		}
		table, err := c.buckets.Bucket(bucket)
		if err == nil {
			err = visit(table, key, rows[:n])
		}
		if err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}

// Append adds rows, which are in order of time, to a key.
func (c *Chains) Append(key []byte, rows []Row) error { return c.inBuckets(key, rows, c.append) }

func (c *Chains) append(table *state.Keyed, key []byte, rows []Row) error {
	entry, err := table.Find(c.blockKey(key, 0))
	if err != nil {
		return err
	}
	old, ok := table.Value(entry)
	h := append(head(c.value[:0]), old...)
	if !ok {
		h = binary.LittleEndian.AppendUint32(h, 0)
	}
	for i := range rows {
		if rows[i].Weight == 0 {
			continue
		}
		if h = rows[i].appendTo(h); len(h)-h.rowsAt() < blockBytes {
			continue
		}
		if h, err = c.seal(table, key, h); err != nil {
			return err
		}
	}
	table.Set(entry, h)
	c.value = h
	return nil
}

// seal moves the rows of a head to a block of their own.
func (c *Chains) seal(table *state.Keyed, key []byte, h head) (head, error) {
	number, at := h.blocks()+1, h.rowsAt()
	entry, err := table.Find(c.blockKey(key, number))
	if err != nil {
		return nil, err
	}
	table.Set(entry, h[at:])
	least, greatest := int64(math.MaxInt64), int64(math.MinInt64)
	var r Row
	for block := []byte(h[at:]); len(block) > 0; {
		block = r.cut(block)
		least, greatest = min(least, r.Time), max(greatest, r.Time)
	}
	binary.LittleEndian.PutUint32(h, uint32(number))
	h = binary.LittleEndian.AppendUint64(h[:at], uint64(least))
	return append(binary.LittleEndian.AppendUint64(h, uint64(greatest)), 0), nil
}

// Retract applies rows of negative weight to a key. It reads the blocks of their
// times, newest first, until it has found them. One that comes before its
// insertion is stored as it is. Retract changes rows, and moves those of the table.
func (c *Chains) Retract(key []byte, rows []Row) error {
	slices.SortFunc(rows, compareRows)
	net := rows[:0]
	for _, r := range rows {
		if last := len(net) - 1; last >= 0 && compareRows(net[last], r) == 0 {
			net[last].Weight += r.Weight
		} else {
			net = append(net, r)
		}
	}
	return c.inBuckets(key, net, c.retract)
}

func compareRows(a, b Row) int {
	if a.Time != b.Time {
		return cmp.Compare(a.Time, b.Time)
	}
	return bytes.Compare(a.Payload, b.Payload)
}

func (c *Chains) retract(table *state.Keyed, key []byte, rows []Row) error {
	first, err := table.Find(c.blockKey(key, 0))
	if err != nil {
		return err
	}
	h, ok := table.Value(first)
	if !ok {
		return c.append(table, key, rows)
	}
	missing := len(rows) - c.strike(table, first, head(h).rowsAt(), rows)
	for number := head(h).blocks(); number > 0 && missing > 0; number-- {
		h, _ = table.Value(first)
		least, greatest, empty := head(h).summary(number)
		if empty || least > rows[len(rows)-1].Time || greatest < rows[0].Time {
			continue
		}
		entry, err := table.Find(c.blockKey(key, number))
		if err != nil {
			return err
		}
		missing -= c.strike(table, entry, 0, rows)
		if block, _ := table.Value(entry); len(block) == 0 {
			table.Delete(entry)
			settleBlock(table, first, number)
		}
	}
	if missing == 0 {
		return nil
	}
	return c.append(table, key, rows)
}

// strike cancels retractions against the rows of a block, which start at an
// offset, and returns how many of the retractions it has used up.
func (c *Chains) strike(table *state.Keyed, entry state.Entry, offset int, retractions []Row) (spent int) {
	value, _ := table.Value(entry)
	kept, changed := append(c.block[:0], value[:offset]...), false
	var r Row
	for block := value[offset:]; len(block) > 0; {
		block = r.cut(block)
		if i, ok := slices.BinarySearchFunc(retractions, r, compareRows); ok && r.Weight > 0 && retractions[i].Weight < 0 {
			copies := min(r.Weight, -retractions[i].Weight)
			r.Weight, changed = r.Weight-copies, true
			if retractions[i].Weight += copies; retractions[i].Weight == 0 {
				spent++
			}
		}
		if r.Weight != 0 {
			kept = r.appendTo(kept)
		}
	}
	if c.block = kept; changed {
		table.Set(entry, kept)
	}
	return spent
}

// DropBefore frees the buckets that hold only earlier times, and at
// math.MaxInt64 all of them.
func (c *Chains) DropBefore(time int64) error {
	if time != math.MaxInt64 {
		time >>= c.bucketBits
	}
	return c.buckets.DropBefore(time)
}
