//go:build integration

package fn

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"freshet/sql"
	"freshet/sql/pgtest"
	"freshet/sql/types"
)

var sampleSeed = flag.Uint64("sample-seed", 1, "the seed of the random samples")

// query returns s as SQL.
func (s sample) query() string {
	var args []string
	for _, a := range s.args {
		literal := "'" + strings.ReplaceAll(a.text, "'", "''") + "'"
		if a.null {
			literal = "NULL"
		}
		args = append(args, "("+literal+"::"+a.String()+")")
	}
	call := `pg_catalog."` + s.name + `"(` + strings.Join(args, ", ") + ")"
	switch last := len(args) - 1; {
	case s.name == "" || strings.HasPrefix(s.name, "::"):
		call = args[0] + s.name
	case isSymbol(s.name):
		call = strings.Join(args[:last], "") + " " + s.name + " " + args[last]
	case s.name == "array":
		call = "ARRAY[" + strings.Join(args, ", ") + "]"
	case s.name == "subscript" || s.name == "slice":
		call = args[0] + "[" + strings.Join(args[1:], ":") + "]"
	}
	return fmt.Sprintf("SET TIME ZONE '%s'; SELECT %s", s.zone, call)
}

func (s sample) resultInPostgreSQL(t *testing.T, conn *pgconn.PgConn) string {
	results, err := conn.Exec(t.Context(), s.query()).ReadAll()
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	} else if err != nil {
		t.Fatal(err)
	}
	if value := results[1].Rows[0][0]; value != nil {
		return strconv.Quote(string(value))
	}
	return "NULL"
}

func TestSamplesAgainstPostgreSQL(t *testing.T) {
	conn := pgtest.Start(t).Connect(t)
	eachSample(t, func(s sample, line, want string) {
		if got := s.resultInPostgreSQL(t, conn); got != want {
			t.Errorf("%s in %s: PostgreSQL gives %s, the file %s", line, s.zone, got, want)
		}
	})
	g := sampler{rand.New(rand.NewPCG(*sampleSeed, 0))}
	for _, family := range strings.Split(strings.TrimSpace(sampleFamilies), "\n") {
		fields, failures := strings.Fields(family), 0
		for i := 0; i < 300 && failures < 3; i++ {
			s := sample{zone: g.expand("$zone"), name: strings.TrimPrefix(g.oneOf(fields[0], ","), "read")}
			shared := g.oneOf("timestamp,timestamptz", ",")
			for _, field := range fields[1:] {
				name, rule, _ := strings.Cut(strings.ReplaceAll(g.oneOf(field, ","), "TS", shared), ":")
				if rule == "" {
					rule = strings.ReplaceAll(name, "[]", "s")
				}
				s.args = append(s.args, sampleArg{sampleType(name), g.expand("$" + rule), g.IntN(20) == 0})
			}
			if got, want := s.result(t), s.resultInPostgreSQL(t, conn); got != want && !isEitherIntervalError(got, want) {
				t.Errorf("seed %d: %s: got %s, want %s", *sampleSeed, s.query(), got, want)
				failures++
			}
		}
	}
}

// isEitherIntervalError allows for text that is both malformed and too large,
// where the error depends on the order of reading.
func isEitherIntervalError(a, b string) bool {
	return min(a, b) == string(sql.InvalidDatetimeFormat) && max(a, b) == string(sql.IntervalFieldOverflow)
}

// sampleFamilies has a line for each kind of random sample: the names, then for
// each argument its types. A type may name the rule of its text after a colon.
// TS is timestamp or timestamptz, the same throughout a sample.
const sampleFamilies = `
read TS:spelt
read timestamptz:spelt
read TS,date
read date:spelt
read time:spelttime
read interval:speltspan
read interval:isospan
read interval
read jsonb,json
read jsonb:number
read jsonb:brokenjson,json:brokenjson
+,- TS,date,time,interval interval
- TS TS
- date date,int4
+ date time,int4
- time time
*,/ interval float8
::date,::time TS
::timestamptz timestamp,date
::timestamp timestamptz,date
::time,justify_days,justify_hours,justify_interval,- interval
age TS:finite TS:finite
overlaps TS TS,interval TS TS,interval
overlaps time time,interval time time,interval
extract text:field TS
extract text:zonefield TS:finite,time
extract text:field date,time,interval
date_part text:wholefield TS,date,time,interval
date_trunc text:unit TS,interval
date_trunc text:unit timestamptz text:zonename
date_bin interval:stride TS TS
timezone text:zonename,interval:stride TS
make_date int4:year int4 int4
make_timestamptz int4:year int4:month int4:month int4 int4 float8 text:knownzone
make_interval int4 int4 int4 int4 int4 int4 float8
to_timestamp float8:unix
to_char TS text:pattern
to_char interval text:spanpattern
to_timestamp,to_date text:scanned text:scanpattern
to_timestamp text:scannedtime text:scantimepattern
->,->> jsonb,json text:key,int4
subscript jsonb text:key,int4
#>,#>> jsonb,json:jsonb text[]:path
jsonb_extract_path,jsonb_extract_path_text jsonb text:key text:key
@>,<@,|| jsonb jsonb
?,- jsonb text:key
?|,?&,-,#- jsonb text[]:path
- jsonb int4
jsonb_set jsonb text[]:path jsonb bool
jsonb_typeof,jsonb_array_length,jsonb_strip_nulls,jsonb_pretty,::json jsonb
json_typeof,json_array_length,::jsonb json
::bool,::int2,::int8,::float8,::numeric jsonb:scalar
to_json,to_jsonb,json_build_array,jsonb_build_array TS,date,interval,json,jsonb,float8,bool,int4[],text[]:path,text:key
json_build_object,jsonb_build_object text:key,int4,bool,date int4,json text:key TS,jsonb,int4[]
@>,<@,&&,||,array_cat int4[] int4[]
@>,&& numeric[] numeric[]
||,array_append,subscript,array_length,array_lower,array_upper,array_position,array_positions,array_remove int4[] int4
||,array_prepend text:key text[]:path
slice,array_replace,array_position int4[] int4 int4
array_to_string text[]:path,int4[] text:key text:key
cardinality,array_ndims text[]:path
array int4 int4 int4
`

// sampleRules is a grammar of texts. Bars part the choices, $name expands a
// rule, <a..b> is a number padded to the width of a, and ~ only ends a name.
var sampleRules = map[string]string{
	"zone":      "UTC|Europe/Berlin|America/New_York|Australia/Lord_Howe|America/St_Johns|asia/kolkata|-3.5|XST3XDT",
	"zonename":  "$knownzone|$knownzone|Nowhere/Land",
	"knownzone": "UTC|europe/berlin|America/Sao_Paulo|CET|pdt|UTC+3|+02:30|-4|EST5EDT",
	"bool":      "t|f", "int4": "<0..4>|<0..4>|-<1..4>|<5..70>", "year": "<1900..2100>|-<0..50>", "month": "<1..13>",
	"float8": "<0..61>|-<0..9>.<0..999>|0.<0..9999>|<0..59>.<0..999999>", "unix": "<0..2000000000>.<0..9999999>|-<0..99999999999>|1e20|NaN|-Infinity",
	"int4s":    "{}|{$int4}|{$int4,$int4}|{$int4,NULL,$int4}|{<0..2>,<0..2>,<0..2>,<0..2>}",
	"numerics": "{}|{1.0,2}|{1}|{2.00,NULL}|{<0..2>.0}",

	"day":         "<1970..2050>-<01..12>-<01..28>|<1970..2050>-<01..12>-<01..28>|<0001..9999>-<01..12>-<28..31>|2024-03-<09..31>|2024-10-<05..28>|2024-11-<02..04>|<1999..2030>-12-<28..31>|<1999..2030>-01-<01..04>",
	"time":        "<00..23>:<00..59>:<00..59>|<00..03>:<00..59>|<00..23>:<00..59>:<00..59>.<0..999999>|00:00",
	"date":        "$day|$day|$day|$day|<0001..2100>-02-28 BC|infinity|-infinity",
	"timestamp":   "$finite|$finite|$finite|$finite|infinity|-infinity",
	"finite":      "$day $time|$day $time|$day $time|$day~T$time|2024-03-31 <01..03>:30|2024-10-27 <01..03>:30|<0001..2100>-02-28 $time BC",
	"timestamptz": "$timestamp|$day $time$offset",
	"offset":      "Z|+<00..16>|-<00..12>:<00..61>|+<0000..1459>| -<0..9>|+05:30:15",
	"speltday": "$day|<1990..2030>/<1..13>/<1..32>|<1990..2030>.<01..12>.<01..28>|<1990..2030><01..12><01..31>|$monthname <1..31>, <1900..2100>|" +
		"<1..31> $monthname <1900..2100>|<01..31>-$monthname-<00..99>|<1990..2030>-$monthname-<01..31>|$monthname-<01..28>-<1990..2030>|" +
		"Tue, <01..28> $monthname <1990..2030>|<1990..2030>.<001..365>|<10000..290000>-01-01|0000-01-01",
	"monthname": "Jan|february|MAR|Sept|December",
	"spelttime": "$time|<0..25>:<0..60>|<1..13>:<00..59> $meridiem|<0..23>:<0..59>:<58..61>|<00..23><00..59><00..59>|24:00:00|$time$offset|<00..23>:00:00.<0..999999999>",
	"meridiem":  "AM|pm",
	"spelt":     "$speltday|$speltday $spelttime|$speltday $time $zoneword| $day~T$time$offset |$day $time BC|epoch|Mon Jan <1..31> $time <1990..2030>|$day junk|$day $time $time|",
	"zoneword":  "UTC|z|PST|cest|Europe/Paris|america/sao_paulo|GMT+2|EST5EDT|Nowhere/Land|SGT",

	"sign":     "|||-|+",
	"interval": "$sign<0..30> mons $sign<0..70> days $sign<0..50>:<00..59>:<00..59>.<0..999999>|$sign<0..40> days|$sign<0..30> hours|$sign<0..1500> months|$sign<0..99999> ms",
	"stride":   "<0..90> minutes|<1..9> days|1 month|-1 hour|<1..999> ms",
	"amount":   "$sign<0..99>|$sign<0..99>.<0..999>|.<0..99>|$sign<0..9999999999>",
	"term":     "$amount $spanunit|$amount$spanunit",
	"spanunit": "us|ms|s|seconds|min|m|h|hours|d|days|week|mon|months|y|years|decade|century|millennium",
	"speltspan": "$term|$term $term|@ $term $term $term ago|$amount|$sign<0..99>-<0..12>|$sign<0..9>-<0..11> $sign<0..40> $sign<0..99>:<00..60>:<00..61>|" +
		"<0..9> days <0..99>:<0..59>|<0..60>:<0..59>.<0..99>|<1..9> <1..9> hours|1 fortnight|",
	"isospan": "P$part~Y$part~M$part~DT$part~H$part~M$part~S|P$part~W|PT$part~M|P$part~DT$part~S|P<0000..9999>-<00..12>-<00..30>T<00..23>:<00..59>:<00..59>|P|P1X|PT",
	"part":    "<0..99>|-<0..99>|<0..9>.<0..999>",

	"wholefield": "minute|hour|day|week|month|quarter|year|decade|century|millennium|dow|isodow|doy|isoyear|microseconds|HOURS|fortnight",
	"field":      "$wholefield|$wholefield|second|milliseconds|epoch|julian",
	"zonefield":  "timezone|timezone_hour|timezone_minute",
	"unit":       "microseconds|milliseconds|second|minute|hour|day|week|month|quarter|year|decade|century|millennium|DAYS|fortnight",

	"spankeyword":     "HH24|mi|SS|MS|US|FF2|SSSS|AM|p.m.|YYYY|YYY|YY|Y|MM|DD|DDD|WW|W|CC",
	"keyword":         "$spankeyword|$spankeyword|HH|HH12|Y,YYY|IYYY|IY|I|IW|ID|IDDD|Q|J|D|RM|rm|Month|MONTH|mon|Day|DY|dy|BC|a.d.|TZ|tz|TZH|TZM|OF",
	"pattern":         `$keyword $keyword|FM$keyword-$keyword|$keyword"at DD"$keyword|DDth FMDDDTH $keyword|TMMonth \"é$keyword|YYYY-MM-DD"T"HH24:MI:SS|`,
	"spanpattern":     "$spankeyword $spankeyword|FM$spankeyword|Day|HH24:MI:SS",
	"scanned":         "$day|<1990..2030><01..12><01..31>|<01..31>/<01..12>/<00..99>|<1..31> $monthname <1990..2030>| <1990..2030>  <1..12> <1..7>|<1990..2030>-<1..366>|<1..21> <00..99>|x",
	"scanpattern":     "YYYY-MM-DD|YYYYMMDD|DD/MM/YY|DD Mon YYYY|DD Month YYYY|FXYYYY MM DD|IYYY IW ID|YYYY-DDD|CC YY|YYYY MM W|J|IYYY-MM|YYY",
	"scannedtime":     "$day $time|$day~T$time|$day <1..13>:<00..59> $meridiem|$day $time -<00..16>:<00..59>|$day $time+<00..12>",
	"scantimepattern": `YYYY-MM-DD HH24:MI:SS|YYYY-MM-DD"T"HH24:MI:SS.US|YYYY-MM-DD HH:MI AM|YYYY-MM-DD HH24:MI:SS.MS|YYYY-MM-DD HH24:MI:SS TZH:TZM|YYYY-MM-DD HH24:MITZH`,

	"key":        `a|b|aa|0|1|-1|é"`,
	"path":       "{}|{$step}|{$step}|{$step,$step}|{$step,$step,$step}",
	"step":       "a|a|b|aa|0|0|1|-1|-5|5|NULL",
	"number":     "<0..3>|-<0..9>.<000..100>|<0..99>.<0..99>e$sign<0..12>|-0|0.0e<0..3>|<1..9>E+<0..20>",
	"scalar":     `null|true|false|<0..2>|1.0|$number|$string|$string`,
	"string":     `"a"|"b"|"aa"|"\u0061"|"0"|"é\""|"\ud83d\ude00\n\/\u0001"`,
	"json":       "$jsonb| $jsonb ",
	"jsonb":      "$scalar|[]|{}|[$value]|[$value,$value , $scalar]|{$string:$value}|{$string : $value,$string:$value,$string:$scalar}",
	"value":      "$scalar|$jsonb",
	"brokenjson": `[$value,]|{$string}|$value $value|01|1.|-|"\x"|"\u0000"|"\ud83d"|[$value|tru|{1:2}||1e`,
}

type sampler struct{ *rand.Rand }

func (g sampler) oneOf(choices, separator string) string {
	list := strings.Split(choices, separator)
	return list[g.IntN(len(list))]
}

var sampleHole = regexp.MustCompile(`\$[a-z]+[48]?s?|<\d+\.\.\d+>|~`)

func (g sampler) expand(text string) string {
	return sampleHole.ReplaceAllStringFunc(text, func(hole string) string {
		if from, to, ok := strings.Cut(strings.Trim(hole, "<>"), ".."); ok {
			low, _ := strconv.ParseInt(from, 10, 64)
			high, _ := strconv.ParseInt(to, 10, 64)
			return string(types.AppendPadded(nil, low+g.Int64N(high-low+1), len(from)))
		}
		rule, ok := sampleRules[hole[1:]]
		if !ok && hole != "~" {
			panic("no rule for " + hole)
		}
		return g.expand(g.oneOf(rule, "|"))
	})
}
