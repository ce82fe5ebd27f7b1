package types

import (
	"math"
	"strings"
	"time"

	"freshet/sql"
)

// maxOffsetHours bounds a numeric offset in the text of a timestamp.
const maxOffsetHours = 15

// moment is what the text of a date, time or timestamp says.
type moment struct {
	days    int64 // may be infinite
	micros  int64 // since midnight
	hasZone bool
	zone    *time.Location // nil if the zone is an offset
	offset  int64
}

// momentParser collects fields in any order, and then settles what they mean.
type momentParser struct {
	timeScanner
	moment
	id ID

	numbers  [3]numeral // of the date, as written
	count    int
	month    int64 // if it was written as a name
	hasDate  bool  // no more numbers belong to the date
	hasTime  bool
	special  bool // a word gave the whole value
	fields   clockFields
	meridiem string
	era      string
	err      error // more telling than a syntax error
}

// parseMoment is the general parser of type id's text. It reads what PostgreSQL
// does, except for dates whose field order would be a guess and words that need
// the clock.
func parseMoment(text []byte, id ID) (moment, error) {
	p := momentParser{timeScanner: timeScanner{text: text}, id: id}
	ok := len(text) <= maxTimeTextBytes
	for ok && p.more() {
		ok = p.field()
	}
	ok = ok && p.settleTime() && p.settleDate()
	switch {
	case p.err != nil:
		return moment{}, p.err
	case p.overflow:
		return moment{}, sql.Errorf(sql.DatetimeFieldOverflow, sql.NoPos, "date/time field value out of range: %s", quoteInput(text))
	case !ok:
		return moment{}, p.syntaxError()
	}
	return p.moment, nil
}

func (p *momentParser) syntaxError() *sql.Error { return timeSyntaxError(p.id, p.text) }

func timeSyntaxError(id ID, text []byte) *sql.Error {
	name := strings.TrimSuffix(Of(id).String(), " without time zone")
	return sql.Errorf(sql.InvalidDatetimeFormat, sql.NoPos, "invalid input syntax for type %s: %s", name, quoteInput(text))
}

// claim sets a flag, and reports whether it was clear.
func claim(flag *bool) bool {
	was := *flag
	*flag = true
	return !was
}

func (p *momentParser) field() bool {
	switch c := p.peek(0); {
	case p.atDigit(0):
		return p.numberField()
	case p.atLetter(0):
		return p.wordField()
	case c == '-' && p.atLetter(1):
		p.at++
		return p.word() == "infinity" && p.setSpecial(InfinitePast)
	case c == '+' || c == '-':
		return p.offsetField()
	}
	return false
}

func (p *momentParser) numberField() bool {
	n := p.digits()
	switch c := p.peek(0); {
	case c == ':':
		var ok bool
		p.fields, ok = p.clock(n.value, false)
		return ok && claim(&p.hasTime)
	case p.hasDate || p.id == Time && c != '/' && (c != '-' || n.width == 6):
		return p.compactTime(n)
	case c == '-' || c == '/' || c == '.':
		return p.addNumber(n) && p.restOfDate()
	case n.width == 8 && p.count == 0 && p.month == 0:
		return p.addNumber(numeral{n.value / 10000, 4}) && p.addNumber(numeral{n.value / 100 % 100, 2}) &&
			p.addNumber(numeral{n.value % 100, 2})
	}
	return p.addNumber(n)
}

// compactTime takes n as hhmm or hhmmss.
func (p *momentParser) compactTime(n numeral) bool {
	if n.width == 4 {
		n = numeral{n.value * 100, 6}
	}
	if n.width != 6 || !claim(&p.hasTime) {
		return false
	}
	p.fields = clockFields{n.value / 10000, n.value / 100 % 100, n.value % 100, p.fractionMicros()}
	p.overflow = p.overflow || p.fields.minute > 59 || p.fields.second > 60
	return true
}

func (p *momentParser) addNumber(n numeral) bool {
	if p.hasDate || n.width == 0 {
		return false
	}
	p.numbers[p.count] = n
	p.count++
	p.hasDate = p.count == 3 || p.count == 2 && (p.month != 0 || p.numbers[0].width > 2 && n.width == 3)
	return true
}

func (p *momentParser) addMonth(month int64) bool {
	if month == 0 || p.month != 0 || p.hasDate {
		return false
	}
	p.month, p.hasDate = month, p.count == 2
	return true
}

// restOfDate reads the parts of a date that follow the first, between separators.
func (p *momentParser) restOfDate() bool {
	separator, ok := p.peek(0), true
	for ok && !p.hasDate && p.take(separator) {
		if p.atLetter(0) {
			ok = p.addMonth(monthNamed(p.word()))
		} else {
			ok = p.addNumber(p.digits())
		}
	}
	if separator == '/' {
		p.take(':') // as in a web server's log: 10/Oct/2000:13:55:36
	}
	return ok && p.hasDate && p.peek(0) != separator
}

func (p *momentParser) offsetField() bool {
	sign := p.sign()
	p.more()
	n := p.digits()
	hours, minutes, seconds := n.value, int64(0), int64(0)
	if p.take(':') {
		minutes = p.digits().value
		if p.take(':') {
			seconds = p.digits().value
		}
	} else if n.width > 2 {
		hours, minutes = hours/100, hours%100
	}
	if hours > maxOffsetHours || minutes > 59 || seconds > 59 {
		p.err = sql.Errorf(sql.InvalidTimeZoneDisplacement, sql.NoPos, "time zone displacement out of range: %s", quoteInput(p.text))
		return false
	}
	p.offset = sign * (hours*3600 + minutes*60 + seconds) * MicrosPerSecond
	return n.width > 0 && claim(&p.hasZone)
}

func (p *momentParser) wordField() bool {
	start := p.at
	word := p.word()
	switch word {
	case "t":
		return (p.hasDate || p.id == Time) && p.atDigit(0)
	case "at", "on":
		return true
	case "am", "pm":
		word, p.meridiem = p.meridiem, word
		return word == ""
	case "ad", "bc":
		word, p.era = p.era, word
		return word == ""
	case "infinity":
		return p.setSpecial(InfiniteFuture)
	case "epoch":
		return p.setSpecial(0) && claim(&p.hasZone)
	case "allballs":
		return claim(&p.hasTime) && claim(&p.hasZone)
	case "now", "today", "tomorrow", "yesterday":
		p.err = sql.Errorf(sql.FeatureNotSupported, sql.NoPos, `date/time value "%s" is not supported`, word).
			WithHint("Use now() or current_date.")
		return false
	}
	if month := monthNamed(word); month != 0 {
		c := p.peek(0)
		return p.addMonth(month) && (c != '-' && c != '/' || p.restOfDate())
	}
	return isWeekdayName(word) || p.zoneField(start)
}

func (p *momentParser) setSpecial(days int64) bool {
	p.days = days
	return p.id != Time && claim(&p.special)
}

func (p *momentParser) zoneField(start int) bool {
	for p.atLetter(0) || p.atDigit(0) || strings.IndexByte("/_+-:", p.peek(0)) >= 0 {
		p.at++
	}
	name := string(p.text[start:p.at])
	zone, err := LookupZone(name)
	if err != nil && p.hasDate && strings.Contains(name, "/") {
		p.err = err
	}
	p.zone = zone
	return err == nil && claim(&p.hasZone)
}

// monthNamed returns the month that a lower-case word names, or 0.
func monthNamed(word string) int64 {
	for month := time.January; month <= time.December; month++ {
		if name := month.String(); strings.EqualFold(word, name) || strings.EqualFold(word, name[:3]) {
			return int64(month)
		}
	}
	if word == "sept" {
		return 9
	}
	return 0
}

func isWeekdayName(word string) bool {
	for day := time.Sunday; day <= time.Saturday; day++ {
		if name := day.String(); strings.EqualFold(word, name) || strings.EqualFold(word, name[:3]) {
			return true
		}
	}
	return word == "tues" || word == "weds" || word == "thur" || word == "thurs"
}

func (p *momentParser) settleTime() bool {
	hour := p.fields.hour
	if p.meridiem != "" {
		p.overflow = p.overflow || hour > 12
		if hour %= 12; p.meridiem == "pm" {
			hour += 12
		}
	}
	p.micros = hour*MicrosPerHour + p.fields.microsPastHour()
	p.overflow = p.overflow || hour > 24 || p.micros > MicrosPerDay
	return p.hasTime || p.id != Time
}

func (p *momentParser) settleDate() bool {
	if p.special || p.id == Time && !p.hasDate {
		return p.count == 0 && p.month == 0 && (!p.special || !p.hasTime)
	}
	year, day := p.numbers[0], p.numbers[p.count-min(p.count, 1)]
	c := Civil{Month: p.month}
	switch {
	case !p.hasDate:
		return false
	case p.month != 0 && year.width <= 2:
		year, day = day, year
	case year.width <= 2:
		p.err = p.syntaxError().WithHint("The order of day and month is never guessed. Write YYYY-MM-DD, or give the order to to_date or to_timestamp.")
		return false
	case p.count == 3:
		c.Month = p.numbers[1].value
	}
	c.Year, c.Day = year.value, day.value
	switch {
	case p.era == "bc":
		c.Year = 1 - c.Year
	case year.width <= 2:
		c.Year = 1970 + (c.Year+30)%100
	}
	valid := c.Valid()
	if p.count == 2 && p.month == 0 { // a day of the year
		c.Month, valid = 1, 1 <= c.Day && c.Day <= 366
	}
	if !valid || year.value > math.MaxInt32 || year.value == 0 && (year.width > 2 || p.era == "bc") {
		p.overflow = true
		return false
	}
	p.days = c.Days()
	return true
}
