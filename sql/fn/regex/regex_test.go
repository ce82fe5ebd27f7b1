package regex

import (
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

// Skipping ahead to the needle must not change what is found.
func FuzzNeedle(f *testing.F) {
	for _, c := range cases {
		f.Add(c.pattern, c.flags, c.text)
	}
	f.Fuzz(func(t *testing.T, pattern, flags, text string) {
		re, err := Compile(pattern, flags)
		if err != nil || !utf8.ValidString(text) {
			return
		}
		plain, s := *re, []byte(text)
		plain.needle, plain.lead = nil, 0
		got, want := slices.Collect(re.All(s, 0)), slices.Collect(plain.All(s, 0))
		if !slices.EqualFunc(got, want, slices.Equal) || re.Matches(s) != (len(want) > 0) {
			t.Errorf("%q on %q: got %v, want %v", pattern, text, got, want)
		}
	})
}
