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
		{"null and empty", two, nil, "a,b\n,\r\n\"\",\"\"\n ,x\n", []string{"(,)", `(,"")`, "(,x)"}},
		{"blank rows", two, nil, "a;b\r\n;\r\n1;x\r\n\r\n ; ;\r\n", []string{"(1,x)"}},
		{"blank rows kept", two, option.Set{"skip_blank_rows": "false"}, "a,b\n,\n\n", []string{"(,)"}},
		{"loose headings", "user_name text, OrderId int4, id int4", nil, "User-Name,order  id,_id,\nx,1,2,note\ny,2,3\n", []string{"(x,1,)", "(y,2,)"}},
		{"day and month", "d date, t timestamp", nil, "d,t\n01/02/2024,\n,13.02.2024 10:00\n2024/02/01,2 Feb 2024 10:00\n",
			[]string{"!date_order", "!date_order", `(2024-02-01,"2024-02-02 10:00:00")`}},
		{"date_order", "d date, t timestamp", option.Set{"date_order": "DMY"}, "d,t\n01/02/24,1.2.2024 3:04 PM\n02/13/2024,\n",
			[]string{`(2024-02-01,"2024-02-01 15:04:00")`, "!out of range"}},
		{"offsets", "t timestamp", nil, "t\n2024-01-01T02:00:00+02:00\n2024-01-01T00:00:00Z\n2023-12-31 19:00 EST\n", slices.Repeat([]string{`("2024-01-01 00:00:00")`}, 3)},
		{"separators", "a int4, n numeric", nil, "a;n\n1;1,5\n1.000;1\n1;1.234,5\nNA;1\n", []string{"!decimal_separator", "!thousands_separator", "!decimal_separator", "!null = 'NA'"}},
		{"decimal comma", "n numeric", option.Set{"decimal_separator": ",", "delimiter": ";"}, "n\n-1,50\n1.234\n", []string{"(-1.50)", "!thousands_separator"}},
		{"thousands", "a int4, n float8", option.Set{"decimal_separator": ",", "thousands_separator": "."}, "a;n\n1.000;1.234.567,5\n1;1.5\n1;0.125\n",
			[]string{"(1000,1234567.5)", "!thousands_separator", "!thousands_separator"}},
		{"header in another encoding", two, nil, "a,stra\xdfe\n", []string{"!not in UTF-8"}},
		{"one column keeps its NULLs", "b text", nil, "b\nx\n\r\ny\n\n", []string{"(x)", "()", "(y)"}},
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
		{"header missing", two, nil, "1,x\n2,y\n", []string{"!header = false"}},
		{"header repeats", two, nil, "a,b,a\n", []string{`!"a" more than once`}},
		{"times", "t timestamp, _u int4", option.Set{"timestamp_unit": "milliseconds"}, "t,u\n1500,\n2024-01-01T10:00,\n",
			[]string{`("1970-01-01 00:00:01.5")`, `("2024-01-01 10:00:00")`}},
		{"encoding", two, nil, "a,b\n1,caf\xe9\n", []string{"!encoding = "}},
	})
}

func TestTitleIsSkipped(t *testing.T) {
	in := newReading(t, "csv", "a int4, b text", nil)
	for _, title := range []string{"Sales,\n\n", "sep=;\r\n", "Exported,\"2024\n", "A;report\nby;me;too\n"} {
		text := title + "a;b\n1;x\n"
		if got := in.decode(t, text, func() int { return len(text) }, false); got != "(1,x)" {
			t.Errorf("%q: got %s", text, got)
		}
	}
	if got := in.decodeEveryWay(t, "Sales\n"); !strings.Contains(got, "not the header") {
		t.Errorf("a title alone gave %q", got)
	}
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
