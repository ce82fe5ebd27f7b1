package types

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"freshet/sql"
)

func mustLoadZone(t testing.TB, name string) *time.Location {
	t.Helper()
	zone, err := LoadZone(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func TestCalendarAgreesWithPackageTime(t *testing.T) {
	const seed = 1
	r := rand.New(rand.NewPCG(seed, 0))
	for i := range int64(200_000) {
		days := i - 50_000
		if i%2 == 0 {
			days = firstDay + r.Int64N(endDay-firstDay)
		}
		want := time.Unix(days*86400, 0).UTC()
		wantYear, wantWeek := want.ISOWeek()
		c := CivilOf(days)
		year, week := ISOWeek(days)
		if c != (Civil{int64(want.Year()), int64(want.Month()), int64(want.Day())}) || !c.Valid() || c.Days() != days ||
			year != int64(wantYear) || week != int64(wantWeek) || Weekday(days+1) != int64(want.Weekday()) {
			t.Fatalf("seed %d: day %d is %v in week %d of %d, want %v", seed, days, c, week, year, want)
		}
	}
}

func TestClockRemembersOnlyWhatHolds(t *testing.T) {
	const seed = 2
	r := rand.New(rand.NewPCG(seed, 0))
	for _, name := range []string{"Europe/Berlin", "Australia/Lord_Howe", "Pacific/Apia", "XST3XDT"} {
		zone := mustLoadZone(t, name)
		clock, instant := ClockIn(zone), int64(-100*365*MicrosPerDay)
		for range 20_000 {
			instant += r.Int64N(30*MicrosPerDay) - 11*MicrosPerDay
			if _, want := time.UnixMicro(instant).In(zone).Zone(); clock.Offset(instant) != int64(want)*MicrosPerSecond {
				t.Fatalf("seed %d: %s at %d has offset %d, want %d s", seed, name, instant, clock.Offset(instant), want)
			}
		}
	}
}

func TestLoadZone(t *testing.T) {
	for name, want := range map[string]string{
		"utc": "+00", "europe/BERLIN": "+02", "america/port-au-prince": "-04", "etc/gmt+5": "-05", "us/pacific": "-07",
		"CET": "+02", "pst": "-08", "5.5": "+05:30", "-8": "-08", "+05:30": "-05:30", "utc+3": "-03", "<+03>-3": "+03",
		"CET-1CEST,M3.5.0,M10.5.0/3": "+02", "antarctica/mcmurdo": "+12",
		"": "", "Local": "", "Europe": "", "Europe/Nowhere": "", "../zoneinfo/UTC": "", "NaN": "", "UTC+24": "", "A1B,M13.1.0": "",
	} {
		zone, err := LoadZone(name)
		if err != nil {
			if want != "" || sql.AsError(err).Code != sql.InvalidParameterValue {
				t.Errorf("LoadZone(%q): %v", name, err)
			}
			continue
		}
		for _, zone := range []*time.Location{zone, mustLoadZone(t, zone.String())} {
			clock := ClockIn(zone)
			if got := AppendZoneOffset(nil, clock.Offset(Civil{2024, 7, 1}.Days()*MicrosPerDay)); string(got) != want {
				t.Errorf("%q, loaded as %q, is at %s in July, want %q", name, zone, got, want)
			}
		}
	}
}

// What PostgreSQL would guess, or take from its clock, is refused.
func TestTimestampsThatAreNotGuessed(t *testing.T) {
	for text, want := range map[string]sql.Code{
		"01/02/2024": sql.InvalidDatetimeFormat, "24-01-02 10:00": sql.InvalidDatetimeFormat,
		"13.01.2024": sql.InvalidDatetimeFormat, "now": sql.FeatureNotSupported, "today": sql.FeatureNotSupported,
	} {
		if _, err := ParseTimestamp([]byte(text)); err == nil || sql.AsError(err).Code != want || sql.AsError(err).Hint == "" {
			t.Errorf("%s: got %v, want %s with a hint", text, err, want)
		}
	}
}

func TestFitMicros(t *testing.T) {
	for text, want := range map[string]string{
		"2024-01-01 00:00:00.25": "2024-01-01 00:00:00.3", "1999-01-01 00:00:00.25": "1999-01-01 00:00:00.2",
		"2024-12-31 23:59:59.96": "2025-01-01 00:00:00", "infinity": "infinity",
	} {
		micros, err := ParseTimestamp([]byte(text))
		if got := AppendTimestamp(nil, Type{ID: Timestamp, Sized: true, Precision: 1}.FitMicros(micros)); err != nil || string(got) != want {
			t.Errorf("%s: got %s, %v, want %s", text, got, err, want)
		}
	}
}

// checkISOTwin reports whether the fast path took text.
func checkISOTwin(t *testing.T, text []byte) bool {
	wall, offset, form := parseISOTimestamp(text)
	if form == notISO {
		return false
	}
	m, err := parseMoment(text, TimestampTZ)
	if err != nil || m.days*MicrosPerDay+m.micros != wall || m.offset != offset || m.hasZone != (form == isoZoned) {
		t.Fatalf("%q: the fast path gives %d at %d, the general one %+v, %v", text, wall, offset, m, err)
	}
	return true
}

func TestISOTimestampAgreesWithGeneralParser(t *testing.T) {
	const seed, rounds = 3, 100_000
	r := rand.New(rand.NewPCG(seed, 0))
	zones, taken := []string{"", "Z", "+02", "-0330", "+05:45", "+16", "-01:60"}, 0
	for range rounds {
		text := fmt.Appendf(nil, "%04d-%02d-%02d%c%02d:%02d:%02d%.*s%s", r.IntN(10000), r.IntN(14), r.IntN(33), " T"[r.IntN(2)],
			r.IntN(25), r.IntN(61), r.IntN(61), r.IntN(12), fmt.Sprintf(".%010d", r.Int64N(1e10)), zones[r.IntN(len(zones))])
		if r.IntN(4) == 0 {
			text[r.IntN(len(text))] = byte(r.Uint32())
		}
		if checkISOTwin(t, text) {
			taken++
		}
	}
	if taken < rounds/5 {
		t.Errorf("seed %d: the fast path took only %d of %d", seed, taken, rounds)
	}
}

// checkReadsBack checks that what parses is printed as text with the same value.
func checkReadsBack[T comparable](t *testing.T, text []byte, parse func([]byte) (T, error), print func([]byte, T) []byte) {
	value, err := parse(text)
	if err != nil {
		if sql.AsError(err).Code == sql.InternalError {
			t.Fatalf("%q: %v has no SQLSTATE", text, err)
		}
		return
	}
	printed := print(nil, value)
	if again, err := parse(printed); err != nil || again != value {
		t.Fatalf("%q is %v and prints as %q, which is %v, %v", text, value, printed, again, err)
	}
}

func FuzzParseTimestamp(f *testing.F) {
	for _, seed := range []string{
		"2024-03-31T02:30:00.123456789+05:30", "Jan 8 1999 4:05 PM PST", "0044-03-15 BC", "20240102T030405Z",
		"-infinity", "24:00", "10/Oct/2000:13:55:36 -0700", "2024.366 Europe/Paris",
	} {
		f.Add([]byte(seed))
	}
	zone := mustLoadZone(f, "Europe/Berlin")
	f.Fuzz(func(t *testing.T, text []byte) {
		checkISOTwin(t, text)
		checkReadsBack(t, text, ParseDate, AppendDate)
		checkReadsBack(t, text, ParseTime, AppendTime)
		checkReadsBack(t, text, ParseTimestamp, AppendTimestamp)
		checkReadsBack(t, text, func(text []byte) (int64, error) { return ParseTimestampTZ(text, zone) },
			func(dst []byte, t int64) []byte { return AppendTimestampTZ(dst, t, zone) })
	})
}

func FuzzLoadZone(f *testing.F) {
	for _, seed := range []string{"asia/tokyo", "-3.5", "EST5EDT,M3.2.0,M11.1.0", "<+03>-3", "cest"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		zone, err := LoadZone(name)
		if err != nil {
			return
		}
		first, again := ClockIn(zone), ClockIn(mustLoadZone(t, zone.String()))
		for _, instant := range []int64{0, 200 * MicrosPerDay} {
			if first.Offset(instant) != again.Offset(instant) {
				t.Fatalf("%q loads as %q, which is another zone", name, zone)
			}
		}
	})
}

func BenchmarkParseTimestampTZ(b *testing.B) {
	for name, text := range map[string]string{
		"seconds": "2024-06-02 15:04:05", "millis": "2024-06-02T15:04:05.123Z",
		"offset": "2024-06-02 15:04:05.123456+05:30", "general": "2024-6-2 15:04:05.123",
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for text := []byte(text); b.Loop(); {
				if _, err := ParseTimestampTZ(text, time.UTC); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
