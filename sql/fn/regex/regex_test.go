package regex

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"freshet/sql"
)

// cases holds a text's matches with their groups, or a SQLSTATE.
var cases = []struct{ pattern, flags, text, want string }{
	{"a|ab", "", "ab", "ab"},
	{"a.*?b.*", "", "axbyb", "axb"},
	{`^(.*?)(\d+)(.*)$`, "", "a12b", "a12b,a,12,b"},
	{"b*", "", "abc", " b  "},
	{"^a", "", "aa\na", "a"},
	{"^a", "n", "aa\na", "a a"},
	{"a.b", "", "a\nb", "a\nb"},
	{`\yab`, "", "cab ab", "ab"},
	{"(&|^)id=([^&]*)", "", "ééééé&xid=1&id=2", "&id=2,&,2"},
	{`^(?:.*){1,1}?(\d+){1,1}.*$`, "", "a123b", "a123b,123"},
	{`\d+-(\d{1,2})`, "", "1 23-456", "23-45,45"},
	{"A.", "iq", "ab a.", "a."},
	{`(a)\1`, "", "", "0A000"},
	{"a(?=b)", "", "", "0A000"},
	{"a)(", "", "", "2201B"},
	{"a{256}", "", "", "2201B"},
	{"a", "z", "", "22023"},
}

func TestMatches(t *testing.T) {
	for _, c := range cases {
		var got []string
		if re, err := Compile(c.pattern, c.flags); err != nil {
			got = []string{string(sql.AsError(err).Code)}
		} else {
			for m := range re.All([]byte(c.text), 0) {
				groups := make([]string, re.Groups()+1)
				for n := range groups {
					text, _ := m.Group([]byte(c.text), n)
					groups[n] = string(text)
				}
				got = append(got, strings.Join(groups, ","))
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%q on %q: got %q, want %q", c.pattern, c.text, got, c.want)
		}
	}
}

func FuzzShortcuts(f *testing.F) {
	for _, c := range cases {
		f.Add(c.pattern, c.flags, c.text)
	}
	f.Fuzz(func(t *testing.T, pattern, flags, text string) {
		if re, err := Compile(pattern, flags); err == nil && utf8.ValidString(text) {
			checkShortcuts(t, re, pattern, text)
		}
	})
}

// plain returns re without its needle and its straight form.
func plain(re Regexp) *Regexp {
	re.needle, re.lead, re.straight = nil, 0, nil
	return &re
}

func checkShortcuts(t *testing.T, re *Regexp, pattern, text string) {
	t.Helper()
	s := []byte(text)
	var got []Match
	for m := range re.All(s, 0) {
		got = append(got, slices.Clone(m))
	}
	want := slices.Collect(plain(*re).All(s, 0))
	if !slices.EqualFunc(got, want, slices.Equal) || re.Matches(s) != (len(want) > 0) {
		t.Fatalf("%q on %q: got %v, want %v", pattern, text, got, want)
	}
}

func TestStraightPatternsMatchLikeTheEngine(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	some := func(most int, pieces ...string) (text string) {
		for range random.IntN(most + 1) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	straight := 0
	for range 5000 {
		pattern := some(6, "a", "b", "é", "ab", ".", "[^a]", "[ab]", `\d`, "(a*)", "([^b]+)", "(1b?)", "*", "+", "?", "{2}", "{1,2}", "^", "$")
		re, err := Compile(pattern, "")
		if err != nil || re.straight == nil {
			continue
		}
		straight++
		for range 10 {
			checkShortcuts(t, re, pattern, some(8, "a", "a", "b", "1", "é", "€", strings.Repeat("a", 30)))
		}
	}
	if straight < 1000 {
		t.Errorf("only %d patterns were straight", straight)
	}
}

func BenchmarkFind(b *testing.B) {
	re, err := Compile("[?&]session=([^&]*)", "")
	if err != nil {
		b.Fatal(err)
	}
	url := []byte("https://www.example.com/shop/garden/tools/item.htm?query=1&session=162413440")
	for name, re := range map[string]*Regexp{"straight": re, "plain": plain(*re)} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				re.Find(url, 0)
			}
		})
	}
}
