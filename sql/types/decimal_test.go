package types

import (
	"bytes"
	"math/big"
	"math/rand/v2"
	"strconv"
	"testing"

	"freshet/sql"
)

func decimalOrCode(d Decimal, err error) string {
	if err != nil {
		return string(sql.AsError(err).Code)
	}
	return d.String()
}

func mustDecimal(t *testing.T, text string) Decimal {
	t.Helper()
	d, err := ParseDecimal([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestDecimalResults(t *testing.T) {
	const nines = "99999999999999999999999999999999999999"
	for _, c := range []struct {
		op         func(Decimal, Decimal) (Decimal, error)
		a, b, want string
	}{
		{Decimal.Add, "1.50", "-0.5", "1.00"},
		{Decimal.Add, nines, "1", "22003"},
		{Decimal.Add, "1e30", "1e-30", "22003"},
		{Decimal.Plus, "1e30", "1e-30", "1000000000000000000000000000000.0000000"},
		{Decimal.Plus, nines, "0.5", "22003"},
		{Decimal.Minus, "inf", "inf", "NaN"},
		{Decimal.Mul, "0.908", "1000", "908.000"},
		{Decimal.Times, "1e19", "1e19", "22003"},
		{Decimal.Div, "1", "3", "0.33333333333333333333"},
		{Decimal.Div, "10", "4", "2.5000000000000000"},
		{Decimal.Div, "1e37", "3.00", "3333333333333333333333333333333333333.3"},
		{Decimal.Div, "1", "0", "22012"},
		{Decimal.Div, "1", "-inf", "0"},
		{Decimal.Mod, "-7.5", "2", "-1.5"},
		{Decimal.Quo, "-7.5", "2", "-3"},
		{Decimal.Power, "2", "0.5", "1.4142135623730950"},
		{Decimal.Power, "-2", "3", "-8.0000000000000000"},
		{Decimal.Log, "2", "64", "6.0000000000000000"},
	} {
		if got := decimalOrCode(c.op(mustDecimal(t, c.a), mustDecimal(t, c.b))); got != c.want {
			t.Errorf("%s, %s: got %s, want %s", c.a, c.b, got, c.want)
		}
	}
}

func randomDecimal(t *testing.T, r *rand.Rand) Decimal {
	digits := make([]byte, 1+r.IntN(MaxDigits))
	alphabet := []string{"0123456789", "09", "0001", "9"}[r.IntN(4)]
	for i := range digits {
		digits[i] = alphabet[r.IntN(len(alphabet))]
	}
	return mustDecimal(t, []string{"", "-"}[r.IntN(2)]+string(digits)+"e-"+strconv.Itoa(r.IntN(1+r.IntN(90))))
}

func TestDecimalAgainstRationals(t *testing.T) {
	for seed := range uint64(2000) {
		r := rand.New(rand.NewPCG(seed, 0))
		a, b := randomDecimal(t, r), randomDecimal(t, r)
		x, y := a.Rat(), b.Rat()
		if a.Compare(b) != x.Cmp(y) || bytes.Compare(a.AppendKey(nil), b.AppendKey(nil)) != x.Cmp(y) {
			t.Fatalf("seed %d: %s and %s are ordered wrongly", seed, a, b)
		}
		check := func(name string, op func(Decimal) (Decimal, error), exact *big.Rat, scale int32) {
			want := decimalOrCode(ParseDecimal([]byte(exact.FloatString(int(scale)))))
			if got := decimalOrCode(op(b)); got != want {
				t.Fatalf("seed %d: %s %s %s = %s, want %s", seed, a, name, b, got, want)
			}
		}
		check("+", a.Plus, new(big.Rat).Add(x, y), max(a.Scale, b.Scale))
		check("-", a.Minus, new(big.Rat).Sub(x, y), max(a.Scale, b.Scale))
		check("*", a.Times, new(big.Rat).Mul(x, y), a.Scale+b.Scale)
		if q, err := a.Div(b); err == nil {
			check("/", a.Div, new(big.Rat).Quo(x, y), q.Scale)
		} else if y.Sign() != 0 {
			check("/", a.Div, new(big.Rat).Quo(x, y), 0)
		}
	}
}

func FuzzParseDecimal(f *testing.F) {
	for _, s := range []string{"0", "-1.50", "1e37", ".5e-990", "NaN", "1e99999999999999999999", "0.999999999999999999999999999999999999999"} {
		f.Add([]byte(s))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		d, err := ParseDecimal(text)
		if err != nil {
			return
		}
		if again := mustDecimal(t, d.String()); again != d || !bytes.Equal(d.Trim().AppendKey(nil), d.AppendKey(nil)) {
			t.Errorf("%q is %s, then %s", text, d, again)
		}
	})
}
