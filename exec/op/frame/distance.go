package frame

import (
	"bytes"
	"math"
	"time"

	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// The keys of all values lie between these two, and those of NULL outside them.
var (
	belowValues = []byte{0x00, 0xff}
	aboveValues = append([]byte{0xfe}, bytes.Repeat([]byte{0xff}, 64)...)
)

// distance is the offset of a RANGE frame. It turns a row into a limit: bytes that
// compare with peer keys as the row's value, moved by the offset, does with theirs.
// A value that is moved out of its type's range lies beyond all others.
type distance struct {
	plan.SortKey
	offset *vec.Vector
	clock  types.Clock
	steady bool // every day of the clock has 24 hours

	moved *vec.Vector // one value
	key   []byte
}

// landing says where a moved value lies.
type landing uint8

const (
	onValue    landing = iota // it is distance.moved
	afterValue                // between that date and the next
	outOfRange
)

func newDistance(by []plan.SortKey, columns []types.Type, offset *vec.Vector, zone *time.Location) (*distance, error) {
	if len(by) != 1 {
		return nil, sql.Errorf(sql.WindowingError, sql.NoPos, "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column")
	}
	t := columns[by[0].Column]
	if want, ok := plan.RangeOffsetType(t); !ok || want.Kind() != offset.Type.Kind() {
		return nil, sql.Errorf(sql.FeatureNotSupported, sql.NoPos,
			"RANGE with offset PRECEDING/FOLLOWING is not supported for column type %s and offset type %s", t, offset.Type).
			WithHint("Order by a number or a time, or use ROWS or GROUPS.")
	}
	if !validOffset(t, offset) {
		return nil, sql.Errorf(sql.InvalidPrecedingOrFollowing, sql.NoPos, "invalid preceding or following size in window function")
	}
	if t.ID != types.TimestampTZ {
		zone = time.UTC
	}
	d := &distance{SortKey: by[0], offset: offset, clock: types.ClockIn(zone), steady: zone.String() == "UTC", moved: vec.New(t)}
	d.moved.Resize(1)
	return d, nil
}

func validOffset(column types.Type, offset *vec.Vector) bool {
	switch kind := offset.Type.Kind(); {
	case kind == types.KindInt:
		return offset.Ints[0] >= 0
	case kind == types.KindFloat:
		return offset.Floats[0] >= 0
	case kind == types.KindDecimal:
		return !offset.Decimals[0].IsNaN() && offset.Decimals[0].Sign() >= 0
	case column.ID == types.Time:
		return offset.Spans[0].Micros >= 0
	}
	return offset.Spans[0].Compare(types.Span{}) >= 0
}

// limit returns the limit of the start or end of row i's frame. It is valid until
// the next call.
func (d *distance) limit(cols []*vec.Vector, i int, following, end bool) []byte {
	return d.find(cols[d.Column], i, move{up: following != d.Desc, high: end != d.Desc})
}

// horizon is a limit that errs on the far side. It takes in all rows within the
// distance of row i, and all that have row i within theirs, although rounding and
// calendars make those two differ.
func (d *distance) horizon(cols []*vec.Vector, i int, following bool) []byte {
	return d.find(cols[d.Column], i, move{up: following != d.Desc, high: following != d.Desc, generous: true})
}

type move struct {
	up       bool // towards greater values
	high     bool // the limit bounds values from above
	generous bool
}

func (d *distance) find(v *vec.Vector, i int, m move) []byte {
	if v.IsNull(i) {
		d.key = v.AppendOrderedKey(d.key[:0], i, d.Order)
		return d.key
	}
	landed := onValue
	switch kind := v.Type.Kind(); {
	case kind == types.KindFloat:
		d.moved.Floats[0] = moveFloat(v.Floats[i], d.offset.Floats[0], m)
	case kind == types.KindDecimal:
		d.moved.Decimals[0] = moveDecimal(v.Decimals[i], d.offset.Decimals[0], m)
	case kind == types.KindSpan:
		d.moved.Spans[0], landed = moveSpan(v.Spans[i], d.offset.Spans[0], m)
	case d.offset.Type.Kind() == types.KindInt:
		d.moved.Ints[0], landed = moveInt(v.Ints[i], d.offset.Ints[0], m)
	case v.Type.ID == types.Time:
		d.moved.Ints[0], landed = moveInt(v.Ints[i], d.offset.Spans[0].Micros, m)
	default:
		d.moved.Ints[0], landed = d.moveMoment(v.Ints[i], m)
	}
	switch {
	case landed == outOfRange && m.up == d.Desc:
		return belowValues
	case landed == outOfRange:
		return aboveValues
	case landed == afterValue && d.Desc:
		d.moved.Ints[0]++
	}
	if d.key = d.moved.AppendOrderedKey(d.key[:0], 0, d.Order); landed == afterValue {
		d.key = append(d.key, 0)
	}
	return d.key
}

func moveInt(n, offset int64, m move) (int64, landing) {
	switch {
	case m.up && n <= math.MaxInt64-offset:
		return n + offset, onValue
	case !m.up && n >= math.MinInt64+offset:
		return n - offset, onValue
	}
	return 0, outOfRange
}

func signOf(up bool) int {
	if up {
		return 1
	}
	return -1
}

// moveFloat follows PostgreSQL: NaN stays, and infinity less infinity admits every number.
func moveFloat(f, offset float64, m move) float64 {
	if m.generous {
		const roundingError = 0x1p-50
		offset += (math.Abs(f) + offset) * roundingError
	}
	moved := f + float64(signOf(m.up))*offset
	if math.IsNaN(moved) && !math.IsNaN(f) {
		return math.Inf(signOf(m.high))
	}
	return moved
}

func moveDecimal(n, offset types.Decimal, m move) types.Decimal {
	if !m.up {
		offset = offset.Neg()
	}
	moved, err := n.Plus(offset)
	switch {
	case err != nil && m.up == m.high: // up to infinity, without it
		return largestDecimal(m.up)
	case err != nil:
		return infiniteDecimal(m.up)
	case moved.IsNaN() && !n.IsNaN():
		return infiniteDecimal(m.high)
	}
	return moved
}

func largestDecimal(positive bool) types.Decimal {
	largest := types.Decimal{Hi: 0x4b3b4ca85a86c47a, Lo: 0x098a223fffffffff} // 38 nines
	if positive {
		return largest
	}
	return largest.Neg()
}

func infiniteDecimal(positive bool) types.Decimal {
	d, _ := types.DecimalOfFloat(math.Inf(signOf(positive)), types.Float8) // infinity always converts
	return d
}

func moveSpan(s, offset types.Span, m move) (types.Span, landing) {
	apply := s.Sub
	if m.up {
		apply = s.Add
	}
	moved, err := apply(offset)
	if err != nil {
		return moved, outOfRange
	}
	return moved, onValue
}

// moveMoment moves a date or a timestamp. Infinities stay, and a finite moment
// never reaches them.
func (d *distance) moveMoment(t int64, m move) (int64, landing) {
	if !types.IsFinite(t) {
		return t, onValue
	}
	offset, date := d.offset.Spans[0], d.moved.Type.ID == types.Date
	var err error
	if !m.up {
		offset, err = offset.Neg()
	}
	valid := true
	if date {
		t, valid = types.TimestampOf(t, 0)
	}
	if err == nil && valid {
		t, err = d.clock.AddSpan(t, offset)
	}
	if err != nil || !valid {
		return int64(signOf(m.up)) * (types.InfiniteFuture - 1), onValue
	}
	if m.generous && (offset.Months != 0 || !d.steady) {
		t, _ = moveInt(t, min(calendarSlack(offset), types.InfiniteFuture-max(t, 0)), m)
	}
	if !date {
		return t, onValue
	}
	days, micros := types.FloorDiv(t, types.MicrosPerDay)
	if micros > 0 {
		return days, afterValue
	}
	return days, onValue
}

// calendarSlack bounds how much the length of an offset depends on where it starts.
func calendarSlack(offset types.Span) (micros int64) {
	switch {
	case offset.Months != 0:
		return 10 * types.MicrosPerDay
	case offset.Days != 0:
		return 2 * types.MicrosPerDay
	}
	return 0
}
