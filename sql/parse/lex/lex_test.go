package lex

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"
)

func describe(text string) string {
	tokens, err := Scan(text)
	if err != nil {
		return fmt.Sprintf("%s at %d: %s", err.Code, err.Pos, err.Message)
	}
	tags := [...]string{Operator: "op:", Quoted: "name:", String: "str:", Bits: "bits:", Integer: "int:", Decimal: "dec:", Param: "param:"}
	var parts []string
	for _, t := range tokens[:len(tokens)-1] {
		parts = append(parts, tags[t.Kind]+t.Text)
	}
	return strings.Join(parts, " ")
}

var cases = []struct{ text, want string }{
	{`SeLect ÉA a$1 "A""b"`, `select Éa a$1 name:A"b`},
	{strings.Repeat("é", 40), strings.Repeat("é", 31)},
	{`"` + strings.Repeat("a", 70) + `"`, "name:" + strings.Repeat("a", 63)},
	{"1 1. .5 1.5E-3 1..2 $12", "int:1 dec:1. dec:.5 dec:1.5E-3 int:1 .. int:2 param:12"},
	{"a /* b /* c */ d */ e -- f\ng", "a e g"},
	{"<=-+ @- != => ::: := */**/ ||--", "<= - + op:@- <> => :: : := * op:||"},
	{`'a''b\' ''`, `str:a'b\ str:`},
	{"'a' -- c\n 'b' 'c' /**/\n'd'", "str:ab str:c str:d"},
	{`E'\n\101\x41\xg\q\'''\u00e9\uD83D\uDE00\U0001F600\303\251'`, "str:\nAAxgq''é😀😀é"},
	{"e'a'\n'\\t'", "str:a\t"},
	{`U&'\00e9\+01F600\\' u&"!0061!!" /**/ UESCAPE '!' u & x`, `str:é😀\ name:a! u op:& x`},
	{`$$a'$b$$ $t$ $$ $T$ $t$`, "str:a'$b str: $$ $T$ "},
	{`B'01' x'fF' n'a'`, "bits:b01 bits:xfF nchar str:a"},

	{"é 'a", `42601 at 3: unterminated quoted string at or near "'a"`},
	{`e'a\'`, `42601 at 1: unterminated quoted string at or near "e'a\'"`},
	{`"a`, `42601 at 1: unterminated quoted identifier at or near ""a"`},
	{`x'a`, `42601 at 1: unterminated hexadecimal string literal at or near "x'a"`},
	{`$a$ $b$`, `42601 at 1: unterminated dollar-quoted string at or near "$a$ $b$"`},
	{`a /* /* */`, `42601 at 3: unterminated /* comment at or near "/* /* */"`},
	{`""`, `42601 at 1: zero-length delimited identifier at or near """"`},
	{"12ab", `42601 at 1: trailing junk after numeric literal at or near "12ab"`},
	{"1e+", `42601 at 1: trailing junk after numeric literal at or near "1e+"`},
	{"$1a", `42601 at 1: trailing junk after parameter at or near "$1a"`},
	{strings.Repeat("@", 300), `42601 at 1: operator too long at or near "` + strings.Repeat("@", 200) + `..."`},
	{`e'\u12'`, "22025 at 3: invalid Unicode escape"},
	{`e'\u0000'`, "42601 at 3: invalid Unicode escape value"},
	{`u&'é\d800'`, "42601 at 5: invalid Unicode surrogate pair"},
	{`u&'a' uescape 'a'`, `42601 at 15: invalid Unicode escape character at or near "'a'"`},
	{`e'\xff'`, `22021 at 0: invalid byte sequence for encoding "UTF8": 0xff`},
	{`e'\0'`, `22021 at 0: invalid byte sequence for encoding "UTF8": 0x00`},
	{"-- \xc3", `22021 at 0: invalid byte sequence for encoding "UTF8": 0xc3`},
	{"'\x00'", `22021 at 0: invalid byte sequence for encoding "UTF8": 0x00`},
}

func TestScan(t *testing.T) {
	for _, c := range cases {
		if got := describe(c.text); got != c.want {
			t.Errorf("%q\n got %q\nwant %q", c.text, got, c.want)
		}
	}
}

// Tokens lie in order, know their place, and mean the same when scanned alone.
func FuzzScan(f *testing.F) {
	for _, c := range cases {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		tokens, err := Scan(text)
		if last := tokens[len(tokens)-1].Kind; err == nil && last != End || err != nil && last != Invalid {
			t.Fatalf("last token is of kind %d, error is %v", last, err)
		}
		end := int32(0)
		for _, tok := range tokens[:len(tokens)-1] {
			if tok.Start < end || tok.End <= tok.Start || int(tok.Pos) != utf8.RuneCountInString(text[:tok.Start])+1 || checkEncoding(tok.Text) != nil {
				t.Fatalf("bad token %+v", tok)
			}
			end = tok.End
			if alone, _ := Scan(text[tok.Start:end]); alone[0].Kind != tok.Kind || alone[0].Text != tok.Text && tok.Text != "nchar" {
				t.Fatalf("%+v scans alone as %+v", tok, alone[0])
			}
		}
	})
}
