package form

import (
	"bytes"
	"encoding/hex"
	"strconv"
	"testing"
	"time"

	"freshet/sql"
	"freshet/sql/types"
	"freshet/sql/vec"
)

var (
	of        = types.Of
	textArray = types.ArrayOf(of(types.Text))
)

// forms holds input, its text form or SQLSTATE, and its binary and JSON forms.
var forms = []struct {
	typ                       types.Type
	input, text, binary, json string
}{
	{of(types.Bool), " Yes", "t", "01", "true"},
	{of(types.Int2), "-2", "-2", "fffe", "-2"},
	{of(types.Int2), "32768", "22003", "", ""},
	{of(types.Int8), "1\xff", "22021", "", ""},
	{of(types.Float4), "1e6", "1e+06", "49742400", "1e+06"},
	{of(types.Float8), "1e23", "9.999999999999999e+22", "44b52d02c7e14af6", "9.999999999999999e+22"},
	{of(types.Float8), "-inf", "-Infinity", "fff0000000000000", `"-Infinity"`},
	{of(types.Numeric), "-12345.60", "-12345.60", "0003000140000002000109291770", "-12345.60"},
	{of(types.Numeric), "1e-5", "0.00001", "0001fffe0000000503e8", "0.00001"},
	{types.Type{ID: types.Numeric, Sized: true, Precision: 3, Scale: 1}, "99.95", "22003", "", ""},
	{types.Type{ID: types.Char, Sized: true, Precision: 3}, "é    ", "é  ", "c3a92020", `"é  "`},
	{types.Type{ID: types.Varchar, Sized: true, Precision: 1}, "ab", "22001", "", ""},
	{of(types.Bytea), `a\000`, `\x6100`, "6100", `"\\x6100"`},
	{of(types.Date), "2000-01-02", "2000-01-02", "00000001", `"2000-01-02"`},
	{of(types.Date), "-infinity", "-infinity", "80000000", `"-infinity"`},
	{of(types.TimestampTZ), "2000-01-01 01:00+01", "2000-01-01 00:00:00+00", "0000000000000000", `"2000-01-01T00:00:00+00:00"`},
	{of(types.Interval), "1 mon 2 days", "1 mon 2 days", "00000000000000000000000200000001", `"1 mon 2 days"`},
	{of(types.UUID), "x", "22P02", "", ""},
	{of(types.JSONB), "[1,2]", "[1, 2]", "015b312c20325d", "[1, 2]"},
	{textArray, "{}", "{}", "000000000000000000000019", "[]"},
	{textArray, `{ a\" , null}`, `{"a\"",NULL}`, "0000000100000001000000190000000200000001000000026122ffffffff", `["a\"",null]`},
	{textArray, "{{a}}", "0A000", "", ""},
	{textArray, "{a,}", "22P02", "", ""},
}

func TestForms(t *testing.T) {
	for _, c := range forms {
		v := vec.New(c.typ)
		if err := ParseText(v, []byte(c.input), time.UTC); err != nil {
			if code := sql.AsError(err).Code; string(code) != c.text || v.Len()+len(v.Data) > 0 {
				t.Errorf("%s %q: got %s and %d rows, want %s", c.typ, c.input, code, v.Len(), c.text)
			}
			continue
		}
		got := [...]string{string(AppendText(nil, v, 0, time.UTC)), hex.EncodeToString(AppendBinary(nil, v, 0)), string(AppendJSON(nil, v, 0, time.UTC))}
		if want := [...]string{c.text, c.binary, c.json}; got != want {
			t.Errorf("%s %q: got %q, want %q", c.typ, c.input, got, want)
		}
		checkRoundTrips(t, v)
	}
}

func TestRecord(t *testing.T) {
	cols := []*vec.Vector{vec.New(of(types.Text)), vec.New(of(types.Text)), vec.New(of(types.Text))}
	cols[0].AppendString(`a "b\`)
	cols[1].AppendNull()
	cols[2].AppendString("")
	if got, want := string(AppendRecord(nil, cols, 0, time.UTC)), `("a ""b\\",,"")`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func checkRoundTrips(t *testing.T, v *vec.Vector) {
	text := AppendText(nil, v, 0, time.UTC)
	if err := ParseBinary(v, AppendBinary(nil, v, 0)); err != nil {
		t.Fatalf("binary of %s %q: %v", v.Type, text, err)
	}
	if v.Type.ID.IsReg() { // only a catalog relates its two forms
		return
	}
	if v.Type.ID != types.Interval { // the extreme ones do not read back in PostgreSQL either
		if err := ParseText(v, text, time.UTC); err != nil {
			t.Fatalf("text of %s %q: %v", v.Type, text, err)
		}
	}
	for i := range v.Len() {
		if !bytes.Equal(v.AppendValue(nil, i), v.AppendValue(nil, 0)) {
			t.Fatalf("%s %q came back as %q", v.Type, text, AppendText(nil, v, i, time.UTC))
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range forms {
		binary, _ := hex.DecodeString(c.binary)
		f.Add(uint8(c.typ.ID), c.typ.Array, []byte(c.input))
		f.Add(uint8(c.typ.ID), c.typ.Array, binary)
	}
	for id := types.Bool; id <= types.RegDictionary; id++ {
		for _, text := range []string{"1", `\101`, "04:05:06.7", "2000-01-02 03:04:05 BC", `{"a": [1e3, "\u00e9"]}`, "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"} {
			for array, text := range map[bool]string{false: text, true: "{NULL," + strconv.Quote(text) + "}"} {
				if v := vec.New(types.Type{ID: id, Array: array}); ParseText(v, []byte(text), time.UTC) == nil {
					f.Add(uint8(id), array, []byte(text))
					f.Add(uint8(id), array, AppendBinary(nil, v, 0))
				}
			}
		}
	}
	f.Fuzz(func(t *testing.T, id uint8, array bool, data []byte) {
		typ := types.Type{ID: min(max(types.ID(id), types.Bool), types.RegDictionary), Array: array}
		if v := vec.New(typ); ParseText(v, data, time.UTC) == nil {
			checkRoundTrips(t, v)
		}
		if v := vec.New(typ); ParseBinary(v, data) == nil {
			checkRoundTrips(t, v)
		}
	})
}
