package fn

import (
	"strings"
	"unicode/utf8"

	"freshet/sql"
)

// patternField is what a keyword of to_char's patterns stands for.
type patternField uint8

const (
	patLiteral patternField = iota
	patExact                // FX

	patHour12
	patHour24
	patMinute
	patSecond
	patFraction
	patSecondOfDay
	patMeridiem
	patYear
	patYearWithComma
	patCentury
	patQuarter
	patMonth
	patWeekOfYear
	patWeekOfMonth
	patDayOfYear
	patDay

	// The rest need a calendar or a zone, which an interval lacks.
	patEra
	patMonthName
	patRomanMonth
	patDayName
	patWeekday
	patJulian
	patISOYear
	patISOWeek
	patISODayOfYear
	patISOWeekday
	patZoneName
	patOffset
	patOffsetHours
	patOffsetMinutes
)

type patternKeyword struct {
	text  string
	field patternField
	width int      // in digits, or the length to which a name is padded
	names []string // the words that the field is written in, in the keyword's case
}

var (
	monthNames  = strings.Fields("January February March April May June July August September October November December")
	dayNames    = strings.Fields("Sunday Monday Tuesday Wednesday Thursday Friday Saturday")
	romanMonths = strings.Fields("I II III IV V VI VII VIII IX X XI XII")
)

// patternKeywords has each keyword before any that is a prefix of it.
var patternKeywords = spellKeywords([]patternKeyword{
	{"FX", patExact, 0, nil},
	{"HH24", patHour24, 2, nil}, {"HH12", patHour12, 2, nil}, {"HH", patHour12, 2, nil}, {"MI", patMinute, 2, nil},
	{"SSSSS", patSecondOfDay, 0, nil}, {"SSSS", patSecondOfDay, 0, nil}, {"SS", patSecond, 2, nil},
	{"MS", patFraction, 3, nil}, {"US", patFraction, 6, nil},
	{"FF1", patFraction, 1, nil}, {"FF2", patFraction, 2, nil}, {"FF3", patFraction, 3, nil},
	{"FF4", patFraction, 4, nil}, {"FF5", patFraction, 5, nil}, {"FF6", patFraction, 6, nil},
	{"AM", patMeridiem, 0, []string{"AM", "PM"}}, {"A.M.", patMeridiem, 0, []string{"A.M.", "P.M."}},
	{"PM", patMeridiem, 0, []string{"AM", "PM"}}, {"P.M.", patMeridiem, 0, []string{"A.M.", "P.M."}},
	{"AD", patEra, 0, []string{"AD", "BC"}}, {"A.D.", patEra, 0, []string{"A.D.", "B.C."}},
	{"BC", patEra, 0, []string{"AD", "BC"}}, {"B.C.", patEra, 0, []string{"A.D.", "B.C."}},
	{"Y,YYY", patYearWithComma, 0, nil},
	{"YYYY", patYear, 4, nil}, {"YYY", patYear, 3, nil}, {"YY", patYear, 2, nil}, {"Y", patYear, 1, nil},
	{"IYYY", patISOYear, 4, nil}, {"IYY", patISOYear, 3, nil}, {"IY", patISOYear, 2, nil},
	{"IW", patISOWeek, 2, nil}, {"IDDD", patISODayOfYear, 3, nil}, {"ID", patISOWeekday, 1, nil}, {"I", patISOYear, 1, nil},
	{"CC", patCentury, 2, nil}, {"Q", patQuarter, 1, nil}, {"J", patJulian, 0, nil},
	{"Month", patMonthName, 9, monthNames}, {"Mon", patMonthName, 3, monthNames},
	{"MM", patMonth, 2, nil}, {"RM", patRomanMonth, 4, romanMonths},
	{"WW", patWeekOfYear, 2, nil}, {"W", patWeekOfMonth, 1, nil},
	{"Day", patDayName, 9, dayNames}, {"Dy", patDayName, 3, dayNames},
	{"DDD", patDayOfYear, 3, nil}, {"DD", patDay, 2, nil}, {"D", patWeekday, 1, nil},
	{"TZH", patOffsetHours, 2, nil}, {"TZM", patOffsetMinutes, 2, nil}, {"TZ", patZoneName, 0, nil}, {"OF", patOffset, 2, nil},
})

// spellKeywords gives each keyword as written, in upper case and in lower case.
func spellKeywords(keywords []patternKeyword) (spelt []patternKeyword) {
	for _, k := range keywords {
		for _, spell := range []func(string) string{strings.Clone, strings.ToUpper, strings.ToLower} {
			s := patternKeyword{text: spell(k.text), field: k.field, width: k.width}
			for _, name := range k.names {
				if k.width == 3 {
					name = name[:3]
				}
				s.names = append(s.names, spell(name))
			}
			spelt = append(spelt, s)
		}
	}
	return spelt
}

// patternItem is a keyword with its modifiers, or one character of text.
type patternItem struct {
	patternKeyword
	unpadded bool   // FM
	ordinal  string // "TH", "th" or ""
	quoted   bool
}

// maxPatternBytes bounds a pattern, whose compiled form is far larger.
const maxPatternBytes = 4096

func compileTimePattern(pattern string) ([]patternItem, error) {
	if len(pattern) > maxPatternBytes {
		return nil, errorf(sql.ProgramLimitExceeded, "date/time pattern is longer than %d bytes", maxPatternBytes)
	}
	var items []patternItem
	for quoted := false; pattern != ""; {
		if !quoted {
			item, rest := cutPatternKeyword(pattern)
			if pattern = rest; item.field != patLiteral {
				items = append(items, item)
				continue
			}
		}
		if rest, ok := strings.CutPrefix(pattern, `"`); ok || rest == "" {
			pattern, quoted = rest, !quoted
			continue
		}
		if len(pattern) > 1 && pattern[0] == '\\' && (quoted || pattern[1] == '"') {
			pattern = pattern[1:]
		}
		_, size := utf8.DecodeRuneInString(pattern)
		items = append(items, patternItem{patternKeyword: patternKeyword{text: pattern[:size]}, quoted: quoted})
		pattern = pattern[size:]
	}
	return items, nil
}

// cutPatternKeyword drops a prefix such as FM even if no keyword follows.
func cutPatternKeyword(pattern string) (item patternItem, rest string) {
	prefix, rest := cutModifier(pattern, "FM", "fm", "TM", "tm")
	for _, k := range patternKeywords {
		if after, ok := strings.CutPrefix(rest, k.text); ok {
			// TM asks for names in the session's language, which is English, unpadded.
			item = patternItem{patternKeyword: k}
			item.unpadded = strings.EqualFold(prefix, "FM") || prefix != "" && (k.field == patMonthName || k.field == patDayName)
			item.ordinal, rest = cutModifier(after, "TH", "th")
			break
		}
	}
	return item, rest
}

func cutModifier(pattern string, modifiers ...string) (modifier, rest string) {
	for _, m := range modifiers {
		if rest, ok := strings.CutPrefix(pattern, m); ok {
			return m, rest
		}
	}
	return "", pattern
}

// powersOfTen goes up to the digits of a microsecond.
var powersOfTen = [...]int64{1, 10, 100, 1000, 10_000, 100_000, 1_000_000}
