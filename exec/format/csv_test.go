package format

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	"freshet/sql/option"
)

func TestDecodeCSV(t *testing.T) {
	const two = "a int4, b text"
	checkDecodeCases(t, "csv", []decodeCase{
		{"header", "a int4, user_name text, c int4", nil, byteOrderMark + "x, User Name ,A\r\n0,n,1\r\n\r\n0,m,2", []string{"(1,n,)", "(2,m,)"}},
		{"no header", "_z int4, " + two, option.Set{"header": "false"}, "junk,1,x\n", []string{"(1,x)"}},
		{"null and empty", two, nil, "a,b\n,\n\"\",\"\"\n", []string{"(,)", `(,"")`}},
		{"one column keeps its NULLs", "b text", nil, "b\nx\n\ny\n", []string{"(x)", "()", "(y)"}},
		{"options", two, option.Set{"delimiter": `\t`, "quote": "'", "escape": `\`, "null": "NA"}, "a\tb\nNA\t'NA'\n1\t\n2\t'it\\'s'\n",
			[]string{"(,NA)", `(1,"")`, "(2,it's)"}},
		{"quotes", two, nil, "a,b\n1,\"x,\"\"y\"\"\r\"\n2,5\" pipe\n3, \"z\" \n", []string{"(1,\"x,\"\"y\"\"\r\")", `(2,"5"" pipe")`, "(3,z)"}},
		{"quoted newline", "a int4, _b text", nil, "a,b\n1,\"x\n2,y\"\n3,z\n", []string{"(1)", "(3)"}},
		{"unclosed quote", two, nil, "a,b\n1,\"x\n2,y\n3,\"z\"\n4,\"w\n5,v\n", []string{"!quote", "(2,y)", "(3,z)", "!unterminated", "(5,v)"}},
		{"field counts", two, nil, "a,b\n1\n2,x,y\n3,x,,\nx,x\n", []string{"!found 1", "!found 3", "(3,x)", `!column "a"`}},
		{"spaces after delimiters", two, nil, "a, b\n1, x \n2, \n", []string{`(1,"x ")`, "(2,)"}},
		{"whole numbers with a point", two, nil, "a,b\n3.0,x\n3.000,x\n", []string{"(3,x)", "!3.000"}},
		{"semicolons", two, nil, "a;b\n1;x,y\n", []string{`(1,"x,y")`}},
		{"carriage returns", two, nil, "a,b\r1,x\r2,\"y\r3,z\r", []string{"(1,x)", "!unterminated", "(3,z)"}},
		{"title", two, nil, "Sales,\n\na,b\n1,x\n", []string{"!not the header", "(1,x)"}},
		{"header missing", two, nil, "1,x\n2,y\n", []string{"!header = false"}},
		{"header repeats", two, nil, "a,b,a\n", []string{`!"a" more than once`}},
		{"times", "t timestamp, _u int4", option.Set{"timestamp_unit": "milliseconds"}, "t,u\n1500,\n2024-01-01T10:00,\n",
			[]string{`("1970-01-01 00:00:01.5")`, `("2024-01-01 10:00:00")`}},
		{"encoding", two, nil, "a,b\n1,caf\xe9\n", []string{"!UTF8"}},
	})
}

func FuzzCSV(f *testing.F) {
	for _, text := range []string{"1,x\n2,\"y\n\"\"\"\n", "1,\"x\n2,y", "1,x\r2,\"y\"z\r\n", ",\n\n,,"} {
		f.Add(text)
	}
	in := newReading(f, "csv", "a int4, b text, c timestamp", nil)
	f.Fuzz(func(t *testing.T, text string) {
		in.decodeEveryWay(t, "a,b\n"+text)
		reader := csv.NewReader(strings.NewReader(text))
		reader.FieldsPerRecord = -1
		want, err := reader.ReadAll()
		if err != nil || strings.Contains(text, "\r") { // encoding/csv rewrites carriage returns
			return
		}
		var got [][]string
		s := csvSplitter{delimiter: ',', quote: '"', escape: '"'}
		for start := 0; start < len(text); {
			end, next, err := s.split([]byte(text), start, true)
			if err != nil {
				t.Fatalf("%q: %v", text, err)
			}
			var record []string
			for _, f := range s.fields {
				record = append(record, string(f.text))
			}
			if end > start {
				got = append(got, record)
			}
			start = next
		}
		if !slices.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("%q: got %q, want %q", text, got, want)
		}
	})
}
