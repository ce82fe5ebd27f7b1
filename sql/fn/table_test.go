package fn

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"freshet/sql/form"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// anySpellings are tried on every type, which keeps those that it can read.
var anySpellings = strings.Split(`§0§1§-1§2§7§-32768§2.50§-0§NaN§infinity§-infinity§1e37§1e-300§-9223372036854775808§a§é%_§%s %2$*1$L§(a)|b*§g§hex§`+
	`FM9,990.9S§day§UTC§2024-02-29 12:00§12:00§1 mon§{}§{1,NULL}§{a}§[1]§{"a":1}§a0eebc999c0b4ef8bb6d6bb9bd380a11`, "§")

// arbitraryColumn leaves values that no kernel could read in the slots of NULLs.
func arbitraryColumn(r *rand.Rand, t types.Type, rows int) *vec.Vector {
	v := vec.New(t)
	for v.Len() < rows {
		if r.IntN(40) > 0 {
			_ = form.ParseText(v, []byte(anySpellings[r.IntN(len(anySpellings))]), time.UTC)
			continue
		}
		v.Nulls.Set(v.Len())
		switch t.Kind() {
		case types.KindBytes:
			v.AppendString("\xff\x00[")
		case types.KindInt:
			v.Ints = append(v.Ints, int64(r.Uint64()))
		case types.KindDecimal:
			v.Decimals = append(v.Decimals, types.Decimal{Hi: r.Int64(), Scale: r.Int32()})
		default:
			v.AppendNull()
		}
	}
	return v
}

func concreteType(t types.Type) types.Type {
	if t.ID == Any.ID || t == Anything {
		t.ID = types.Numeric
	}
	return t
}

// Each kernel gives a row the same result in a batch as alone, ignores the slots
// of NULLs, and fails only if its entry says that it can.
func TestKernelsKeepTheirContract(t *testing.T) {
	const rows = 24
	for seed, id := range slices.Sorted(maps.Keys(byID)) {
		f, r := byID[id], rand.New(rand.NewPCG(uint64(seed), 0))
		if f.Volatility > Zoned {
			continue
		}
		newCall := func(rows int) *Call {
			return &Call{Env: &Env{Zone: time.UTC}, Rows: rows, Constant: make([]bool, len(f.Args)), Out: vec.New(concreteType(f.Result))}
		}
		batch := newCall(rows)
		for _, t := range f.Args {
			batch.Args = append(batch.Args, arbitraryColumn(r, concreteType(t), rows))
		}
		if batch.Invoke(f.New(), !f.SeesNulls); batch.Out.Len() != rows || f.Total && len(batch.Errors) > 0 {
			t.Fatalf("%s gave %d rows and errors %v", id, batch.Out.Len(), batch.Errors)
		}
		for row := range rows {
			alone := newCall(1)
			for i, a := range batch.Args {
				alone.Args, alone.Constant[i] = append(alone.Args, vec.New(a.Type)), true
				alone.Args[i].AppendFrom(a, row)
			}
			alone.Invoke(f.New(), !f.SeesNulls)
			failed := slices.ContainsFunc(batch.Errors, func(e RowError) bool { return e.Row == row })
			if failed != (len(alone.Errors) > 0) || !bytes.Equal(batch.Out.AppendValue(nil, row), alone.Out.AppendValue(nil, 0)) {
				t.Errorf("%s differs alone on %s", id, form.AppendRecord(nil, alone.Args, 0, time.UTC))
				break
			}
		}
	}
}

func FuzzPatterns(f *testing.F) {
	for _, pattern := range anySpellings {
		f.Add(pattern, "-12.5")
	}
	f.Fuzz(func(t *testing.T, pattern, text string) {
		for _, id := range []string{"~~*(text,text)bool", "to_number(text,text)numeric", "to_char(numeric,text)text", "similar_to_escape(text,text)text", "format(text,any)text"} {
			f := byID[id]
			c := Call{Env: &Env{Zone: time.UTC}, Rows: 1, Constant: make([]bool, 2), Out: vec.New(f.Result)}
			inputs := []string{text, pattern}
			if f.Result == tText && f.Args[0] == tText {
				slices.Reverse(inputs)
			}
			for i, input := range inputs {
				if c.Args = append(c.Args, vec.New(concreteType(f.Args[i]))); form.ParseText(c.Args[i], []byte(input), time.UTC) != nil {
					c.Args[i].AppendNull()
				}
			}
			if c.Invoke(f.New(), !f.SeesNulls); c.Out.Len() != 1 || types.CheckText(c.Out.Data) != nil {
				t.Errorf("%s gave %d rows of %q", id, c.Out.Len(), c.Out.Data)
			}
		}
	})
}
