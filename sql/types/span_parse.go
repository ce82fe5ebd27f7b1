package types

import (
	"math"
	"slices"

	"freshet/sql"
)

// ParseSpan reads PostgreSQL's text forms of an interval.
func ParseSpan(text []byte) (Span, error) { return parseSpan(text, Second, false) }

// ParseSpanFields reads the text of a qualified literal such as
// INTERVAL '90' MINUTE or INTERVAL '1 2' DAY TO HOUR. The field names are lower
// case and singular, and last equals first if only one is given.
func ParseSpanFields(text []byte, first, last string) (Span, error) {
	from, to := TimeUnitNamed(first), TimeUnitNamed(last)
	if to == NoUnit || from < to {
		return Span{}, sql.Errorf(sql.SyntaxError, sql.NoPos, "invalid interval fields: %s to %s", first, last)
	}
	s, err := parseSpan(text, to, from == Minute && to == Second)
	if to > Second && to != Week {
		s = s.Truncate(to)
	}
	return s, err
}

// spanParser sums the parts of an interval's text.
type spanParser struct {
	timeScanner
	years, months, days, micros int64
	seen                        uint16 // a bit for each TimeUnit
}

// parseSpan gives bare as the unit of a last number that has none.
func parseSpan(text []byte, bare TimeUnit, minutesFirst bool) (Span, error) {
	p := spanParser{timeScanner: timeScanner{text: text}}
	ok := len(text) <= maxTimeTextBytes
	if p.take('P') {
		ok = ok && p.iso()
	} else {
		ok = ok && p.verbose(bare, minutesFirst)
	}
	switch {
	case p.overflow || max(p.years, p.months, p.days) > math.MaxInt32 || min(p.years, p.months, p.days) < math.MinInt32:
		return Span{}, sql.Errorf(sql.IntervalFieldOverflow, sql.NoPos, "interval field value out of range: %s", quoteInput(text))
	case !ok:
		return Span{}, timeSyntaxError(Interval, text)
	}
	return SpanOf(p.years*12+p.months, p.days, p.micros)
}

// spanTerm is a number with the unit written after it, if any, or a time.
type spanTerm struct {
	whole    int64
	fraction float64
	unit     TimeUnit
	isTime   bool // whole counts microseconds
}

// verbose reads PostgreSQL's own form and the SQL standard's, which mix freely.
func (p *spanParser) verbose(bare TimeUnit, minutesFirst bool) bool {
	terms, ago := make([]spanTerm, 0, 8), false
	p.more()
	p.take('@')
	for !ago && p.more() {
		if !p.atLetter(0) {
			term, ok := p.term(minutesFirst)
			if !ok {
				return false
			}
			terms = append(terms, term)
			continue
		}
		word := p.word()
		if ago = word == "ago"; ago {
			break
		}
		unit, last := TimeUnitNamed(word), len(terms)-1
		if unit == NoUnit || unit == Quarter || last < 0 || terms[last].unit != NoUnit {
			return false
		}
		terms[last].unit = unit
	}
	if len(terms) == 0 || p.more() || !p.addTerms(terms, bare) {
		return false
	}
	if ago {
		p.overflow = p.overflow || p.micros == math.MinInt64
		p.years, p.months, p.days, p.micros = -p.years, -p.months, -p.days, -p.micros
	}
	return true
}

func (p *spanParser) term(minutesFirst bool) (spanTerm, bool) {
	sign := p.sign()
	p.more()
	n := p.digits()
	switch {
	case n.width == 0 && (p.peek(0) != '.' || !p.atDigit(1)):
		return spanTerm{}, false
	case p.peek(0) == ':':
		c, ok := p.clock(n.value, minutesFirst)
		micros := sign * c.microsPastHour()
		p.accumulate(&micros, sign*c.hour, MicrosPerHour)
		return spanTerm{whole: micros, isTime: true}, ok
	case p.take('-'):
		months := p.digits()
		p.overflow = p.overflow || months.value > 11
		p.accumulate(&months.value, n.value, 12)
		return spanTerm{whole: sign * months.value, unit: Month}, months.width > 0 && p.peek(0) != '-' && p.peek(0) != '.'
	}
	return spanTerm{whole: sign * n.value, fraction: float64(sign) * p.fraction()}, p.peek(0) != '.'
}

// addTerms works from the right, since a number before hours counts days. It
// reports whether no unit was given twice.
func (p *spanParser) addTerms(terms []spanTerm, unit TimeUnit) bool {
	const belowSecond = 1<<Millisecond | 1<<Microsecond
	for _, t := range slices.Backward(terms) {
		if t.unit != NoUnit {
			unit = t.unit
		}
		units := uint16(1) << unit
		switch {
		case t.isTime:
			unit, units = Microsecond, 1<<Hour|1<<Minute|1<<Second|belowSecond
		case unit == Second && t.fraction != 0:
			units |= belowSecond
		}
		if p.seen&units != 0 {
			return false
		}
		p.seen |= units
		p.add(t.whole, t.fraction, unit)
		if t.isTime || unit == Hour {
			unit = Day
		}
	}
	return true
}

// iso reads ISO 8601's forms after the P: 1Y2M3DT4H5M6S, or 0001-02-03T04:05:06.
func (p *spanParser) iso() bool {
	date := isoPart{"YMWD", []TimeUnit{Year, Month, Week, Day}, '-', []TimeUnit{Year, Month, Day}}
	clock := isoPart{"HMS", []TimeUnit{Hour, Minute, Second}, ':', []TimeUnit{Hour, Minute, Second}}
	return len(p.text) > 1 && p.isoPart(date) && (!p.take('T') || p.isoPart(clock)) && p.at == len(p.text)
}

// isoPart describes the date or the time of an ISO 8601 duration.
type isoPart struct {
	designators string
	designated  []TimeUnit
	separator   byte
	positional  []TimeUnit
}

func (p *spanParser) isoPart(part isoPart) bool {
	atEnd := func() bool { return p.at == len(p.text) || p.peek(0) == 'T' }
	for designated, position := false, 0; !atEnd(); {
		sign := p.sign()
		if !p.atDigit(0) && (p.peek(0) != '.' || !p.atDigit(1)) {
			return false
		}
		n := p.digits()
		whole, fraction := sign*n.value, float64(sign)*p.fraction()
		if i := slices.Index([]byte(part.designators), p.peek(0)); i >= 0 && position == 0 {
			p.at++
			p.add(whole, fraction, part.designated[i])
			designated = true
			continue
		}
		// Six or eight digits would be the positional form without separators.
		if designated || position == len(part.positional) || n.width >= 6 || !atEnd() && !p.take(part.separator) {
			return false
		}
		p.add(whole, fraction, part.positional[position])
		position++
	}
	return true
}

// add carries the fraction down to smaller units, but from years only to months.
func (p *spanParser) add(whole int64, fraction float64, unit TimeUnit) {
	length := unit.Length()
	p.accumulate(&p.years, whole, int64(length.Months/12))
	p.accumulate(&p.months, whole, int64(length.Months%12))
	p.accumulate(&p.days, whole, int64(length.Days))
	p.accumulate(&p.micros, whole, length.Micros)
	if unit >= Year {
		p.accumulate(&p.months, int64(math.RoundToEven(fraction*float64(length.Months/12)*12)), 1)
		return
	}
	if unit >= Day {
		var days float64
		days, fraction = math.Modf(fraction * float64(length.Days+length.Months*DaysPerMonth))
		p.accumulate(&p.days, int64(days), 1)
		length.Micros = MicrosPerDay
	}
	micros, rest := math.Modf(fraction * float64(length.Micros))
	if math.Abs(rest) > 0.5 {
		micros += math.Copysign(1, rest)
	}
	p.accumulate(&p.micros, int64(micros), 1)
}

// accumulate adds n * scale, where scale is not negative, to a sum.
func (p *spanParser) accumulate(sum *int64, n, scale int64) {
	total, ok := addExact(*sum, n*scale)
	*sum, p.overflow = total, p.overflow || !ok || scale != 0 && n*scale/scale != n
}
