package audit

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"freshet/sql/types"
	"freshet/state"
)

// Skew is one worker's part of the audit of an interval join. It counts the rows
// that have no row of their key within the bounds on the other side, but one
// outside them.
//
// It keeps the key's fingerprint and the time of recent rows in cells, and judges
// a row when the other side's watermark has passed its reach. A cell has bounded
// room and a bounded rate. It remembers the latest time that it has had to let go,
// and judges no row whose match that could have been, so it raises no false alarm.
// Each shard has a cell for most keys, one for a 128th and one for a 16,384th of
// them, so under any load some keys are still followed, at a bounded cost.
//
// A cell is stored as cell.busyUntil and cell.forgotten, and then its sightings,
// oldest first, with integers in 8 little-endian bytes.
type Skew struct {
	Join
	table *state.Keyed
	first int // shard
	cells []cell
	// The running epoch's rows for each cell, apart, so that Add touches little memory.
	arrivals []arrivals

	ready     bool
	sightings []sighting // of the cell at hand
	value     []byte
}

// Join describes the join that a Skew audits.
type Join struct {
	// The right time less the left time lies within these in a match. The ends of
	// int64 stand for no bound.
	LowerMicros, UpperMicros int64
	// LeftOnly says that right rows are not meant to find a match.
	LeftOnly bool
}

const (
	tiers    = 3
	tierBits = 7

	// A cell takes cellRows at once, and then a row for each rowMicros of the clock.
	// That is 65,536 rows and 8,192 a second for all the cells of a tier.
	cellRows  = 256
	rowMicros = 1_000_000 / 32

	cellHeadBytes = 24
	sightingBytes = 26

	never = math.MinInt64
)

type arrivals struct {
	rows, room int64
	latest     [2]int64 // time of each side
}

type cell struct {
	fresh []sighting // the running epoch's rows, while there is room for them

	busyUntil int64    // the clock at which it could take cellRows again
	forgotten [2]int64 // the latest time of each side that it does not hold
	due       [2]int64 // the earliest time of each side that is open
}

type sighting struct {
	key          Fingerprint
	time, copies int64
	side         uint8
	fate         fate
}

type fate uint8

const (
	open     fate = iota // a match may still come
	alone                // none came, and its key has not been on the other side
	reopened             // it was alone, and its key has just arrived there
	judged
)

// OpenSkew opens a table that the plan marks with Audit.
func OpenSkew(store *state.Store, id state.TableID, owner state.Owner, join Join) *Skew {
	s := &Skew{Join: join, table: store.Keyed(id, owner)}
	for shard := range state.Shards {
		switch worker := state.WorkerOf(shard, max(owner.Workers, 1)); {
		case worker < owner.Worker:
			s.first++
		case worker == owner.Worker:
			s.cells = append(s.cells, make([]cell, tiers)...)
		}
	}
	s.arrivals = make([]arrivals, len(s.cells))
	return s
}

func (s *Skew) cellKey(i int) []byte {
	shards := len(s.cells) / tiers
	return pageKeys()[(s.first+i%shards)*(pages/state.Shards)+i/shards][:]
}

// Load reads the cells, unless it has. It precedes Add.
func (s *Skew) Load() error {
	for i := 0; i < len(s.cells) && !s.ready; i++ {
		if err := s.read(i); err != nil {
			return err
		}
		s.cells[i].rest(s.sightings)
	}
	s.ready = true
	return nil
}

// Add notes the rows of one key on one side, which are in order of time.
func (s *Skew) Add(side int, key []byte, rows []uint32, times, weights []int64, clock types.EventTime) {
	f := Of(key)
	i := min(bits.TrailingZeros64(uint64(f))/tierBits, tiers-1)*(len(s.cells)/tiers) + int(f>>56) - s.first
	a := &s.arrivals[i]
	if a.rows == 0 {
		a.room, a.latest = cellRows-max(s.cells[i].busyUntil-int64(clock), 0)/rowMicros, [2]int64{never, never}
	}
	a.latest[side] = max(a.latest[side], times[rows[len(rows)-1]])
	if a.rows += int64(len(rows)); a.rows > a.room {
		return
	}
	c := &s.cells[i]
	for _, row := range rows {
		c.fresh = append(c.fresh, sighting{key: f, time: times[row], copies: weights[row], side: uint8(side)})
	}
}

// End follows the rows of an epoch. A row is final if its time is below the
// horizon of its side.
func (s *Skew) End(horizons [2]types.EventTime, clock types.EventTime) (found Misses, err error) {
	if err := s.Load(); err != nil {
		return found, err
	}
	ended := horizons == [2]types.EventTime{types.EndOfTime, types.EndOfTime}
	for i := range s.cells {
		c := &s.cells[i]
		if s.arrivals[i].rows == 0 && c.due[0] >= int64(horizons[0]) && c.due[1] >= int64(horizons[1]) && !ended {
			continue
		}
		if err := s.read(i); err != nil {
			return found, err
		}
		s.admit(c, s.arrivals[i], clock, &found)
		s.arrivals[i] = arrivals{}
		for j := range s.sightings {
			if r := &s.sightings[j]; r.fate == reopened || r.fate == open && r.time < int64(horizons[r.side]) {
				s.judge(c, r, &found)
			}
		}
		s.forget(c, len(s.sightings)-cellRows, &found)
		c.rest(s.sightings)
		if err := s.write(i, ended); err != nil {
			return found, err
		}
	}
	return found, nil
}

// admit adds the epoch's rows in an order of their own. A cell that cannot take
// them all starts afresh, with no room.
func (s *Skew) admit(c *cell, a arrivals, clock types.EventTime, found *Misses) {
	if a.rows > a.room {
		s.forget(c, len(s.sightings), found)
		c.forgotten = [2]int64{max(c.forgotten[0], a.latest[0]), max(c.forgotten[1], a.latest[1])}
		c.busyUntil, found.Sampled = int64(clock)+cellRows*rowMicros, true
		return
	}
	c.busyUntil = max(c.busyUntil, int64(clock)) + a.rows*rowMicros
	slices.SortFunc(c.fresh, func(a, b sighting) int {
		if a.time != b.time {
			return cmp.Compare(a.time, b.time)
		}
		return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.side, b.side), cmp.Compare(a.copies, b.copies))
	})
	for i := range c.fresh {
		r := &c.fresh[i]
		for j := range s.sightings {
			if other := &s.sightings[j]; other.key == r.key && other.side != r.side && other.fate == alone {
				other.fate = reopened
			}
		}
		if s.LeftOnly && r.side == 1 {
			r.fate = judged
		}
	}
	s.sightings = append(s.sightings, c.fresh...)
}

// apart returns the right time less the left time, for r and a time of the other side.
func (r *sighting) apart(other int64) int64 {
	if r.side == 0 {
		return Distance(r.time, other)
	}
	return Distance(other, r.time)
}

// judge decides the fate of a row that no later one can match.
func (s *Skew) judge(c *cell, r *sighting, found *Misses) {
	certain := r.fate == reopened || c.forgotten[1-r.side] == never
	r.fate = judged
	if lost := r.apart(c.forgotten[1-r.side]); !certain && (r.side == 0 && lost >= s.LowerMicros || r.side == 1 && lost <= s.UpperMicros) {
		return
	}
	var nearest *Histogram
	var least int64
	for j := range s.sightings {
		other := &s.sightings[j]
		if other.key != r.key || other.side == r.side {
			continue
		}
		apart := r.apart(other.time)
		beyond, gap := &found.Above, Distance(s.UpperMicros, apart)
		if apart < s.LowerMicros {
			beyond, gap = &found.Below, Distance(apart, s.LowerMicros)
		}
		if gap <= 0 {
			return
		}
		if nearest == nil || gap < least {
			nearest, least = beyond, gap
		}
	}
	if nearest == nil {
		r.fate = alone
		return
	}
	nearest.Observe(least, r.copies)
}

// forget lets go of the oldest n sightings.
func (s *Skew) forget(c *cell, n int, found *Misses) {
	if n <= 0 {
		return
	}
	for _, r := range s.sightings[:n] {
		c.forgotten[r.side] = max(c.forgotten[r.side], r.time)
		found.Sampled = found.Sampled || r.fate != judged
	}
	s.sightings = slices.Delete(s.sightings, 0, n)
}

// rest prepares a cell that holds some sightings for the next epoch.
func (c *cell) rest(sightings []sighting) {
	c.fresh, c.due = nil, [2]int64{math.MaxInt64, math.MaxInt64}
	for i := range sightings {
		if r := &sightings[i]; r.fate == open {
			c.due[r.side] = min(c.due[r.side], r.time)
		}
	}
}

func wordAt(value []byte, i int) int64 { return int64(binary.LittleEndian.Uint64(value[8*i:])) }

func appendWords(value []byte, a, b, c int64) []byte {
	value = binary.LittleEndian.AppendUint64(value, uint64(a))
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(value, uint64(b)), uint64(c))
}

func (s *Skew) read(i int) error {
	c := &s.cells[i]
	c.busyUntil, c.forgotten, s.sightings = 0, [2]int64{never, never}, s.sightings[:0]
	value, ok, err := s.table.Get(s.cellKey(i))
	if !ok {
		return err
	}
	c.busyUntil, c.forgotten = wordAt(value, 0), [2]int64{wordAt(value, 1), wordAt(value, 2)}
	for value = value[cellHeadBytes:]; len(value) > 0; value = value[sightingBytes:] {
		s.sightings = append(s.sightings, sighting{Fingerprint(wordAt(value, 0)), wordAt(value, 1), wordAt(value, 2), value[24], fate(value[25])})
	}
	return nil
}

// write stores the cell at hand, or deletes it if no row can come any more.
func (s *Skew) write(i int, ended bool) error {
	entry, err := s.table.Find(s.cellKey(i))
	if err != nil {
		return err
	}
	if ended {
		s.table.Delete(entry)
		return nil
	}
	c := &s.cells[i]
	s.value = appendWords(s.value[:0], c.busyUntil, c.forgotten[0], c.forgotten[1])
	for _, r := range s.sightings {
		s.value = append(appendWords(s.value, int64(r.key), r.time, r.copies), r.side, byte(r.fate))
	}
	s.table.Set(entry, s.value)
	return nil
}
