package types

import "encoding/binary"

type isoForm uint8

const (
	notISO isoForm = iota
	isoLocal
	isoZoned
)

// parseISOTimestamp is the fast twin of parseMoment, for exactly
// YYYY-MM-DD[ T]HH:MM:SS[.f][Z|+hh[[:]mm]]. It leaves all else to that parser,
// errors and leap seconds included.
func parseISOTimestamp(text []byte) (wall, offset int64, form isoForm) {
	const (
		length = len("2006-01-02 15:04:05")
		// Subtracting a template by XOR leaves digits as 0 to 9 and separators as
		// 0. Adding the slack then sets the top bit of any byte that is more.
		dateTemplate, dateSlack = 0x2d30302d30303030, 0x7f76767f76767676 // 0000-00-
		timeTemplate, timeSlack = 0x30303a30303a3030, 0x76767f76767f7676 // 00:00:00
		topBits                 = 0x8080808080808080
	)
	if len(text) < length || text[10] != ' ' && text[10] != 'T' {
		return 0, 0, notISO
	}
	date := binary.LittleEndian.Uint64(text) ^ dateTemplate
	clock := binary.LittleEndian.Uint64(text[11:]) ^ timeTemplate
	day, ok := twoDigits(text[8], text[9])
	if !ok || (date|(date+dateSlack)|clock|(clock+timeSlack))&topBits != 0 {
		return 0, 0, notISO
	}
	date, clock = date*10+date>>8, clock*10+clock>>8 // each byte joins the digit after it
	year, month := uint32(date&0xff*100+date>>16&0xff), uint32(date>>40&0xff)
	hour, minute, second := int64(clock&0xff), int64(clock>>24&0xff), int64(clock>>48&0xff)
	if year == 0 || hour > 23 || minute > 59 || second > 59 || month-1 > 11 || day == 0 ||
		day > 28 && day > (Civil{int64(year), int64(month), day}).DaysInMonth() {
		return 0, 0, notISO
	}
	if month < 3 {
		year, month = year-1, month+12
	}
	days := daysSinceEra(year, month-3) + day - 1 - daysBeforeUnix
	wall = (days*86400 + hour*3600 + minute*60 + second) * MicrosPerSecond

	rest := text[length:]
	if len(rest) > 1 && rest[0] == '.' {
		micros, digits := parseISOFraction(rest[1:])
		if digits == 0 {
			return 0, 0, notISO
		}
		wall, rest = wall+micros, rest[1+digits:]
	}
	switch {
	case len(rest) == 0:
		return wall, 0, isoLocal
	case len(rest) == 1 && rest[0] == 'Z':
		return wall, 0, isoZoned
	}
	offset, form = parseISOOffset(rest)
	return wall, offset, form
}

// parseISOFraction reads up to nine digits. It reads none if they end in half a
// microsecond, which PostgreSQL rounds as its float happens to fall.
func parseISOFraction(text []byte) (micros int64, digits int) {
	for _, c := range text[:min(len(text), 9)] {
		if c-'0' > 9 {
			break
		}
		micros, digits = micros*10+int64(c-'0'), digits+1
	}
	if digits <= 6 {
		return micros * microsPerDigit[digits], digits
	}
	nanos := micros * microsPerDigit[digits-3]
	if nanos%1000 == 500 {
		return 0, 0
	}
	return (nanos + 500) / 1000, digits
}

func parseISOOffset(text []byte) (int64, isoForm) {
	minutes, ok := int64(0), len(text) == 3
	if len(text) == 5 || len(text) == 6 && text[3] == ':' {
		minutes, ok = twoDigits(text[len(text)-2], text[len(text)-1])
	}
	if !ok || text[0] != '+' && text[0] != '-' {
		return 0, notISO
	}
	hours, ok := twoDigits(text[1], text[2])
	if !ok || hours > maxOffsetHours || minutes > 59 {
		return 0, notISO
	}
	offset := hours*MicrosPerHour + minutes*MicrosPerMinute
	if text[0] == '-' {
		offset = -offset
	}
	return offset, isoZoned
}

func twoDigits(tens, ones byte) (int64, bool) {
	tens, ones = tens-'0', ones-'0'
	return int64(tens)*10 + int64(ones), tens <= 9 && ones <= 9
}
