package types

import (
	"bytes"
	"math/big"
	"math/rand/v2"
	"testing"
)

func TestParseSpanFields(t *testing.T) {
	for _, c := range []struct{ text, first, last, want string }{
		{"90", "minute", "minute", "01:30:00"},
		{"1.5", "second", "second", "00:00:01.5"},
		{"1.5", "day", "day", "1 day"},
		{"1 2", "day", "hour", "1 day 02:00:00"},
		{"1 2:03:04", "day", "minute", "1 day 02:03:00"},
		{"2:03", "minute", "second", "00:02:03"},
		{"1-2", "year", "month", "1 year 2 mons"},
		{"1-2", "year", "year", "1 year"},
	} {
		if s, err := ParseSpanFields([]byte(c.text), c.first, c.last); err != nil || string(s.AppendText(nil)) != c.want {
			t.Errorf("%+v: got %s, %v", c, s.AppendText(nil), err)
		}
	}
}

func TestSpanOrderIsThatOfLengths(t *testing.T) {
	const seed = 1
	r := rand.New(rand.NewPCG(seed, 0))
	random := func() (Span, *big.Int) {
		s := Span{Micros: r.Int64N(5)*12*MicrosPerHour - MicrosPerDay, Days: r.Int32N(3) * 30, Months: -r.Int32N(3)}
		if r.IntN(2) == 0 {
			s = Span{int64(r.Uint64()) >> r.IntN(64), int32(r.Uint32()) >> r.IntN(32), int32(r.Uint32()) >> r.IntN(32)}
		}
		length := big.NewInt(int64(s.Months)*30 + int64(s.Days))
		return s, length.Add(length.Mul(length, big.NewInt(MicrosPerDay)), big.NewInt(s.Micros))
	}
	for range 20_000 {
		a, aLength := random()
		b, bLength := random()
		if want := aLength.Cmp(bLength); a.Compare(b) != want || bytes.Compare(a.AppendKey(nil), b.AppendKey(nil)) != want {
			t.Fatalf("seed %d: %+v and %+v do not compare as %d", seed, a, b, want)
		}
	}
}

func FuzzParseSpan(f *testing.F) {
	for _, seed := range []string{"@ 1.5 years -2 mons 3d 04:05:06.7 ago", "P1Y2M3WT4.5H", "P0001-02-03T04:05:06", "-1-2 +3 -4:05"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		checkReadsBack(t, text, ParseSpan, func(dst []byte, s Span) []byte { return s.AppendText(dst) })
	})
}
