package types

import (
	"bytes"
	"cmp"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"freshet/sql"
)

func TestJSONBKeysSortAsPostgreSQL(t *testing.T) {
	ascending := [][]string{
		{`[]`}, {`null`}, {`""`}, {`"\n"`}, {`"a"`, `"\u0061"`}, {`"ab"`}, {`"b"`},
		{`-10`}, {`-1.5`}, {`-1`, `-1.00`}, {`-0.01`}, {`0`, `-0.0`}, {`0.5`}, {`2`}, {`10`, `1e1`, `10.0`}, {`false`}, {`true`},
		{`[null]`}, {`[2]`}, {`[[]]`}, {`[1, 1]`, `[1.0,1]`}, {`{}`}, {`{"aa": 9}`}, {`{"b": 1}`}, {`{"a": 1, "b": 1}`, `{"b":1,"a":0,"a":1}`},
	}
	var keys [][]byte
	var ranks []int
	for rank, equals := range ascending {
		for _, text := range equals {
			value, err := AppendJSONB(nil, []byte(text))
			if err != nil {
				t.Fatal(text, err)
			}
			keys, ranks = append(keys, AppendJSONBKey(nil, value)), append(ranks, rank)
		}
	}
	for i, a := range keys {
		for j, b := range keys {
			if bytes.Compare(a, b) != cmp.Compare(ranks[i], ranks[j]) || ranks[i] != ranks[j] && bytes.HasPrefix(a, b) {
				t.Errorf("the keys of %s and %s are %x and %x", ascending[ranks[i]], ascending[ranks[j]], a, b)
			}
		}
	}
}

func TestJSONBLimits(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for text, want := range map[string]sql.Code{
		nested(MaxJSONDepth): "", nested(MaxJSONDepth + 1): sql.StatementTooComplex,
		"1e999": "", "1e1000": sql.NumericValueOutOfRange, "1e-99999999999999999999": sql.NumericValueOutOfRange,
		"[" + strings.Repeat("1e999,", maxJSONBBytes/1000) + "1]": sql.ProgramLimitExceeded,
	} {
		var got sql.Code
		if _, err := AppendJSONB(nil, []byte(text)); err != nil {
			got = sql.AsError(err).Code
		}
		if got != want {
			t.Errorf("%.30s: got %q, want %q", text, got, want)
		}
	}
}

func FuzzJSON(f *testing.F) {
	for _, seed := range []string{`{"b": [1.50e1, -0, "\ud83d\ude00\/"], "a": {}, "a": null}`, ` [true, false] `, `"\u0000"`, `01`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		err := CheckJSON(text)
		if (err == nil) != json.Valid(text) && bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) <= MaxJSONDepth {
			t.Fatalf("%q: %v, and encoding/json disagrees", text, err)
		}
		value, err := AppendJSONB(nil, text)
		if err != nil || !utf8.Valid(text) {
			return
		}
		if again, err := AppendJSONB(nil, value); err != nil || !bytes.Equal(again, value) {
			t.Fatalf("%q becomes %q and then %q, %v", text, value, again, err)
		}
		if !JSONBContains(value, value, func(int) {}) || len(AppendJSONBKey(nil, value)) == 0 {
			t.Fatalf("%q does not contain itself, or has no key", value)
		}
		var want, got any
		if json.Unmarshal(text, &want) == nil && (json.Unmarshal(value, &got) != nil || !reflect.DeepEqual(got, want)) {
			t.Fatalf("%q becomes %q", text, value)
		}
	})
}

func BenchmarkAppendJSONB(b *testing.B) {
	text := []byte(`{"customer": "Ada Lovelace", "id": 1815, "total": 12.50, "tags": ["new", "gift"], "address": {"city": "London"}}`)
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	var dst []byte
	for b.Loop() {
		dst, _ = AppendJSONB(dst[:0], text)
	}
}
