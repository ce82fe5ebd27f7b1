package scalars

// edges are the values of each type, as text.
var edges = map[Type][]string{
	"bool":    {"t", "f"},
	"int2":    {"0", "1", "-1", "2", "3", "7", "-12", "255", "32767", "-32768"},
	"int4":    {"0", "1", "-1", "2", "3", "5", "-7", "31", "100", "65536", "2147483647", "-2147483648"},
	"int8":    {"0", "1", "-1", "2", "10", "-64", "4294967296", "9007199254740993", "9223372036854775807", "-9223372036854775808"},
	"numeric": {"0", "0.00", "1", "1.0", "-1", "0.5", "1.5", "-2.5", "3.14159", "0.0001", "100", "99.995", "-12345.678", "2147483647.5", "10000000000000000000"},
	"float4":  {"0", "-0", "1", "-1.5", "2.5", "0.1", "16777216", "1e-30", "3e38", "NaN", "Infinity", "-Infinity"},
	"float8":  {"0", "-0", "1", "-1", "0.5", "2.5", "-3.5", "0.1", "1234.5678", "1e15", "5e22", "9223372036854775808", "1e-300", "1.7e308", "NaN", "Infinity", "-Infinity"},
	"text": {"", " ", "a", "b", "abc", "ABC", "a b  c ", " 12 ", "-3", "1.50", "1e2", "true", "a,b,,c", "it's", `a\b`, "100%", "a_c", "日本語", "x€y",
		"2024-02-29", "12:30", "1 day", "{1,2}", `{"a": 1}`, "NULL", "line\nbreak"},
	"varchar":     {"", "a", "a ", "abc", "7", "Hello World"},
	"char(4)":     {"", "a", "abc", "abcd", " a", "12"},
	"bytea":       {"", "a", "abc", `\x00`, `\xff00fe`, `\x5c27`},
	"date":        {"1970-01-01", "1969-12-31", "2000-02-29", "2024-01-31", "2024-03-31", "2021-01-03", "0001-01-01", "0044-03-15 BC", "9999-12-31", "infinity", "-infinity"},
	"time":        {"00:00", "00:00:00.000001", "02:30", "12:00", "13:14:15.678", "23:59:59.999999", "24:00"},
	"timestamp":   {"1970-01-01", "1969-12-31 23:59:59.5", "2000-02-29 12:00", "2024-01-31 23:59:59.999999", "2024-03-31 02:30", "2024-10-27 02:30", "0001-01-01", "9999-12-31 23:00", "infinity", "-infinity"},
	"timestamptz": {"1970-01-01Z", "1999-12-31 23:30-05", "2024-03-31 01:00Z", "2024-10-27 00:30Z", "2024-11-03 06:00:00.25Z", "1900-06-01 12:00+02", "infinity", "-infinity"},
	"interval":    {"0", "1 us", "1 second", "-90 minutes", "24 hours", "1 day", "30 days", "1 month", "-1 year 2 months", "1 month -1 day 02:03:04.5", "1000 years"},
	"uuid":        {"00000000-0000-0000-0000-000000000000", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "FFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFF"},
	"json":        {"null", "1.0", `"a"`, "[]", `[1, "b" ,null]`, `{"b":1, "a":{"a":[2]}, "b":3}`},
	"jsonb":       {"null", "true", "1", "1.0", "-2.5", `"a"`, `"12"`, "[]", "{}", `[1, "a", [2], null]`, `["a", "b"]`, `{"a": 1}`, `{"a": {"b": [1, 2]}, "abc": null, "b": "x"}`},
	"int4[]":      {"{}", "{1}", "{1,2,3}", "{3,1,1}", "{NULL}", "{0,NULL,-1}"},
	"text[]":      {"{}", "{a}", "{a,b}", "{a,b,0}", `{"",NULL,"NULL"}`, `{"a b","c\"d"}`},
	"numeric[]":   {"{}", "{1.0}", "{1,2.50}", "{NULL,0.5}"},
}

// bareLiterals take their type from their spelling.
var bareLiterals = map[Type][]string{
	"bool":     {"true", "false"},
	"int4":     {"0", "1", "2", "3", "10", "(-1)", "2147483647", "(-2147483648)"},
	"int8":     {"2147483648", "(-9223372036854775808)"},
	"numeric":  {"0.0", "1.", ".5", "2.50", "1e3", "1.5e-3", "9223372036854775808"},
	"text":     {`E'a\tb'`, "$$a'b$$", `U&'\20AC'`},
	"date":     {"date '2023-12-31'"},
	"interval": {"interval '2' day", "interval '1-2' year to month", "interval '1:30.55' minute to second(1)"},
}

// words are the holes that take fixed text, where any operand would nearly
// always be an error or ask for a huge result.
var words = map[string][]string{
	"small":   {"0", "1", "1", "2", "2", "3", "5", "(-1)", "(-2)", "NULL", "id", "(id - 3)"},
	"compare": {"=", "<>", "!=", "<", "<=", ">", ">="},
	"field": {"year", "quarter", "month", "week", "day", "hour", "minute", "second", "milliseconds", "microseconds",
		"dow", "isodow", "doy", "isoyear", "epoch", "decade", "century", "timezone"},
	"unit": {"'second'", "'minute'", "'hour'", "'day'", "'week'", "'month'", "'quarter'", "'year'", "'century'"},
	"zone": {"'UTC'", "'Europe/Berlin'", "'America/New_York'", "'PST'", "'+03'", "interval '-90 minutes'"},
	"like": {"'a%'", "'%c'", "'%b%'", "'_'", "'a_c'", `'a\_c'`, `'%\%'`, "'%'", "''", "'_%_'", "'a#_c'", "'A%'"},
	"regexp": {"'a'", "'^a.c$'", "'b*'", `'\d+'`, `'(\w)(\w)?'`, "'[^a-c]+'", `'\s+'`, "','", "'a|ab|abc'", "'.*?c'", "''", "'('",
		"'[, ]b([^,]*)'", `'^(\d+)-(\d+)'`, "'a(.*)c'", `'([a-z]+),([a-z]*)'`, `'\.\d{1,2}$'`},
	"similar":   {"'a%'", "'(a|b)%'", "'_b_'", "'[0-9 ]+'", "'a.c'", `'%#"b_#"%'`, `'#"a%#"c'`, `'a#"%'`, `'%#"[0-9]+#"%'`},
	"key":       {"'a'", "'b'", "'abc'", "0", "1", "(-1)"},
	"timeform":  {"'YYYY-MM-DD HH24:MI:SS.US'", "'Dy, FMDD Mon YY'", "'IYYY-IW-ID'", "'HH12:MI am TZ'", "'Q DDD J'"},
	"digitform": {"'999'", "'FM9990.00'", "'9,999.9'", "'S0000'", "'999D99MI'", "'999PR'"},
}
