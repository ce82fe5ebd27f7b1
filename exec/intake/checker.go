package intake

import (
	"fmt"
	"time"

	"freshet/sql/types"
	"freshet/sql/vec"
)

// Checker is the sieve of a captured table. It belongs to the epoch loop, since a
// row with unchanged values is whole only once the table has filled them in.
type Checker struct{ sieve *sieve }

func newChecker(c Config) (*Checker, error) {
	l, err := newLayout(c)
	if err != nil {
		return nil, err
	}
	return &Checker{l.newSieve()}, nil
}

// Decoded returns the table's columns that are not generated.
func (c *Checker) Decoded() []int { return c.sieve.decoded }

// Checked is the result of a check, valid until the next one.
type Checked struct {
	Rows    *vec.Batch // with all columns
	Newest  types.EventTime
	Rejects []Reject
	Counts  map[Reason]int64
}

// Check completes rows of a cut with their generated columns. One that fails
// becomes a removal, in rows too, so that its older version does not stay.
func (c *Captured) Check(rows *vec.Batch, now time.Time) Checked {
	s := c.Checker.sieve
	s.begin(c.Name, eventTimes{types.NoWatermark, types.NoWatermark}, now)
	s.slice, s.records.Rows, s.dropped = Slice{}, rows, s.dropped[:0]
	for i, weight := range rows.Weights {
		if weight < 0 {
			s.dropped.Set(i) // nothing is asked of it
		}
	}
	s.judge(rows)
	for i := range s.dropped.All() {
		rows.Weights[i] = -1
	}
	for i := range s.slice.Rejects {
		s.slice.Rejects[i].Position = c.Where()
	}
	s.picked.Cols, s.picked.Weights = s.working.Pick(s.picked.Cols[:0], s.delivered), rows.Weights
	return Checked{&s.picked, s.times.newest, s.slice.Rejects, s.slice.Counts}
}

// Where is the position of the cut's rejected rows.
func (c *Captured) Where() string { return fmt.Sprintf("%s:%d", c.Name, c.Offset) }
