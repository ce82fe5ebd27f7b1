package plan

import (
	"time"

	"freshet/sql/types"
)

// Calendar is the length of TUMBLE or CUMULATE windows that follow the clock of a zone.
// Months count from January 1970, whole weeks from a Monday, and other days from
// 1970-01-01. The window's offset moves each bound on that clock.
type Calendar struct {
	Zone         Zone
	Days, Months int64 `json:",omitzero"` // exactly one is set

	// Step is that of a CUMULATE whose steps follow the clock too, and divide this
	// length. Other steps are StepMicros of elapsed time, and the last may be shorter.
	Step *Calendar `json:",omitzero"`
}

// Zone is a time zone that is stored by its name.
type Zone struct{ *time.Location }

// MarshalText returns the zone's name.
func (z Zone) MarshalText() ([]byte, error) { return []byte(z.String()), nil }

// UnmarshalText loads the zone of a name.
func (z *Zone) UnmarshalText(name []byte) (err error) {
	z.Location, err = types.LoadZone(string(name))
	return err
}

// Periods finds the windows of a Calendar. It belongs to one goroutine.
type Periods struct {
	Calendar
	offset     int64
	clock      types.Clock
	start, end int64 // of the last that was found

	stepMicros int64
	steps      *Periods // of the calendar's Step
}

// Periods returns the windows of w, which has a Calendar.
func (w *Window) Periods() *Periods {
	p := &Periods{Calendar: *w.Calendar, offset: w.OffsetMicros, clock: types.ClockIn(w.Calendar.Zone.Location), stepMicros: w.StepMicros}
	if p.Step != nil {
		p.steps = &Periods{Calendar: *p.Step, offset: p.offset, clock: p.clock}
	}
	return p
}

// StepAround returns the bounds of the step that holds t. A TUMBLE's is its window.
func (p *Periods) StepAround(t int64) (start, end int64) {
	if p.steps != nil {
		return p.steps.Around(t)
	}
	if start, end = p.Around(t); p.stepMicros != 0 {
		start = t - (t-start)%p.stepMicros
		end = min(end, start+p.stepMicros)
	}
	return start, end
}

// Around returns the bounds of the window that holds t. They must be finite.
func (p *Periods) Around(t int64) (start, end int64) {
	if p.start <= t && t < p.end {
		return p.start, p.end
	}
	// Near a change of the clock, the day that it shows may belong to a neighbour.
	day, _ := types.FloorDiv(p.clock.Wall(t)-p.offset, types.MicrosPerDay)
	n := p.number(day)
	for p.begin(n) > t {
		n--
	}
	for p.begin(n+1) <= t {
		n++
	}
	p.start, p.end = p.begin(n), p.begin(n+1)
	return p.start, p.end
}

const (
	unixYear    = 1970
	firstMonday = 4 // in days since 1970-01-01
)

func (p *Periods) firstDay() int64 {
	if p.Days%7 == 0 {
		return firstMonday
	}
	return 0
}

// number returns the number of the window that holds a day.
func (p *Periods) number(day int64) (n int64) {
	if p.Months == 0 {
		n, _ = types.FloorDiv(day-p.firstDay(), p.Days)
		return n
	}
	date := types.CivilOf(day)
	n, _ = types.FloorDiv(12*(date.Year-unixYear)+date.Month-1, p.Months)
	return n
}

// begin returns the instant at which window n starts. If the clock shows that
// time twice, it is the first.
func (p *Periods) begin(n int64) int64 {
	day := p.firstDay() + n*p.Days
	if p.Months != 0 {
		day = types.Civil{Year: unixYear, Month: 1, Day: 1}.AddMonths(n * p.Months).Days()
	}
	wall := day*types.MicrosPerDay + p.offset
	if early := wall - p.clock.Offset(wall-types.MicrosPerDay); p.clock.Wall(early) == wall {
		return early
	}
	return p.clock.Instant(wall)
}

// Of returns the watermark that a term makes of its column's.
func (t MarkTerm) Of(watermark types.EventTime) types.EventTime {
	watermark, w := watermark.Shift(t.ShiftMicros), t.StartOf
	switch {
	case w == nil:
		return watermark
	case !w.Fits(int64(watermark)):
		return watermark.Shift(-w.SizeMicros)
	}
	start, _ := w.Periods().Around(int64(watermark))
	return types.EventTime(start)
}
