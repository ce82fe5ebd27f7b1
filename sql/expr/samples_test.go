//go:build integration

package expr_test

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"freshet/sql/fn"
	"freshet/sql/types"
)

func split(s string) []string { return strings.Split(s, "§") }

// edges holds the spellings of each type that are worth trying, bad ones too.
var edges = map[types.ID][]string{
	types.Bool: split("t§f§ YES §of§o§0§2§tru"),
	types.Int8: split("0§1§-1§2§3§-3§10§ +7 §32767§-32768§2147483647§-2147483648§9223372036854775807§-9223372036854775808§9223372036854775808§1.5§§-"),
	types.Float8: split("0§-0§1§-1§0.5§1.5§2.5§-2.5§2§1000§1e15§123456789012345§0.0001§1e-5§1e6§NaN§inf§-Infinity§" +
		"1e300§1e-300§1e999§1e-999§3e38§2147483647.5§1_0§ 1e2 §x"),
	types.Numeric: split("0§0.00§1§-1§0.5§-0.5§2§10§1.05§0.999§-2.50§9999§10000§9999.995§1e-7§1e20§NaN§Infinity§-inf§" +
		"9223372036854775807§-9223372036854775808§18446744073709551616§99999999999999999999999999999999999999§.5§5.§.§1e§ 1E+2 "),
	types.Text:        split(`§a§ab§abc§b§abcabc§ a b §aXb§,§a,b,,c§héllo wörld§é§日本語§it's§a\b§%§_§select§NULL§foo_bar 1x§"q"`),
	types.Bytea:       split(`§abc§b§\x00ff§\x61 62§\x6§\xzz§a\\b\001§\9§\xc3a9§` + strings.Repeat("x", 57) + "§" + strings.Repeat("y", 130)),
	types.Date:        split("2024-02-29§1969-12-31§infinity§0044-03-15 BC§2023-02-29"),
	types.Time:        split("00:00§12:34:56.789§24:00§25:00"),
	types.Timestamp:   split("2024-02-29 12:34:56.75§1969-12-31 23:59:59.95§-infinity§x"),
	types.TimestampTZ: split("2024-02-29 12:34:56.75+02§1969-12-31 23:59:59.95§infinity§x"),
	types.Interval:    split("1 day§24 hours§-1 mon 2 days 00:00:01.5§0§x"),
	types.OID:         split("0§1§-1§2147483648§4294967295"),
	types.XID:         split("0§1§4294967295"),
	types.Letter:      split("§a§Z§é§ab"),
	types.UUID:        split("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11§{A0EEBC999C0B4EF8BB6D6BB9BD380A12}§a0ee-bc99-9c0b-4ef8-bb6d-6bb9-bd38-0a13§a0e-ebc999c0b4ef8bb6d6bb9bd380a11§"),
	types.JSONB:       split(`1§1.0§2.5§true§"a"§[1, 2]§{"b":1,"a":[]}§{`),
}

var (
	alike = map[types.ID]types.ID{
		types.Int2: types.Int8, types.Int4: types.Int8, types.Float4: types.Float8,
		types.Varchar: types.Text, types.Char: types.Text, types.JSON: types.JSONB,
	}
	arrayEdges = split(`{}§ { } §{1,2}§{ 1 , NULL }§{"1",2}§{"NULL",null}§{1,}§{,}§{1§{1}x§{"1"2}§{1"2"}§{\1}§{1 2}§{""}§1`)
	regexps    = split(`§a§b*§^a§c$§(a)(x)?(b)§a|ab§[a-c]+§[^a]§\s+§\w+§\y§.§(.)(.)§a.*?c§^(.*?)(b+)(.*)$§(,|^)b§[[:upper:]]§` +
		`a{2}§b{1,}§a{§(§a**§[b-a]§\q§***=.§(?i)AB§(?x) a b§é.§\u00e9§[]a]§(a*)b§.b§^`)
	numberPatterns = split(`999§9999.99§0999.90§FM9999.99§FM990.00§FM0.009§9,999,999§FM9G999D99§S9999§9999S§999.9S§999MI§MI999§SG999§999PR§FM999PR§` +
		`$9,999.00§L999§990.9%§"n="99§999.§9.9.9§`)
	sizes = regexp.MustCompile(`^(lpad|rpad|repeat|factorial|round|trunc|regexp_.*|subscript|slice)$`)
)

// samplesFor returns values for an argument that is more than any value of its
// type, or nil.
func samplesFor(f *fn.Function, i int, t types.Type) []string {
	isRegexp := strings.HasPrefix(f.Name, "regexp_") || slices.Contains([]string{"~", "~*", "!~", "!~*", "substring"}, f.Name)
	switch name := f.Name; {
	case t.Kind() == types.KindInt && sizes.MatchString(name):
		return split("-2§0§1§1§1§2§2§3§7§20")
	case t.Kind() == types.KindInt && (f.Args[0] == text || f.Args[0].Is(types.Bytea)):
		return split("-2§-1§0§1§2§3§4§7§2147483647")
	case name == "width_bucket" && t != int4: // PostgreSQL 15 can round a value past the upper bound
		return split("0§1§-1§0.3§2.5§10§1000§NaN§inf")
	case t != text:
		return nil
	case changesCase.MatchString(name):
		return split(`a§AB§abC§a%§%B%§foo_bar 1x§`)
	case isRegexp && i == 1:
		return regexps
	case name == "regexp_replace" && i == 2:
		return split(`§X§<\1>§\&\&§\\§\2\1§\q\`)
	case isRegexp && i > 1:
		return split("§§i§g§gi§n§x§q§z")
	case strings.HasSuffix(name, "~~") && i == 1, strings.HasSuffix(name, "_escape") && i == 0:
		return split(`§%§a%§%c§%b%§_§__§a_c%§%_b%§%a%a%§\%§a\\b§h_llo%§%_語§(a|b)#%§[%]\"a\".`)
	case strings.HasSuffix(name, "_escape"):
		return split(`§#§\§ab`)
	case name == "format" && i == 0:
		return split(`§a%%§%s§%s-%s§%I§%L§%2$s %s§%1$s%1$L§%5s|§%-5s|§%0$s§%§%d§%3$s`)
	case (name == "encode" || name == "decode") && i == 1:
		return split("hex§base64§ESCAPE§x")
	case name == "decode":
		return split(`§6162§YWJj§YQ==§YW Jj§YQ§a\\b§\001§\9`)
	case strings.HasPrefix(name, "convert_"):
		return split("UTF8")
	case name == "to_number" && i == 0:
		return split(`12§-12§ 12.34§1,234.5§12-§<12>§$1,234.56§+5§x§`)
	case name == "to_char" || name == "to_number":
		return numberPatterns
	}
	return nil
}

// sample returns text that mostly spells a value of type t.
func (o *oracle) sample(t types.Type, samples []string) string {
	switch {
	case samples != nil:
		return pick(o.Rand, samples)
	case t.Array && o.IntN(2) == 0:
		return pick(o.Rand, arrayEdges)
	case t.Array:
		elems := make([]string, o.IntN(4))
		for i := range elems {
			elems[i] = strconv.Quote(o.sample(t.Elem(), nil))
		}
		return "{" + strings.Join(elems, ",") + "}"
	case fn.CategoryOf(t) == fn.Numbers && o.IntN(2) == 0:
		return o.number(t)
	case alike[t.ID] != 0:
		t.ID = alike[t.ID]
	}
	return pick(o.Rand, edges[t.ID])
}

func (o *oracle) number(t types.Type) string {
	switch t.Kind() {
	case types.KindInt:
		return strconv.FormatInt(int64(o.Uint64())>>o.IntN(64), 10)
	case types.KindFloat:
		return strconv.FormatFloat(o.NormFloat64()*math.Pow10(o.IntN(9)-4), 'g', 1+o.IntN(17), 64)
	}
	digits := make([]byte, 1+o.IntN(1+o.IntN(types.MaxDigits)))
	for i := range digits {
		digits[i] = "0123456789009"[o.IntN(13)]
	}
	return pick(o.Rand, []string{"", "", "-"}) + string(digits) + "e-" + strconv.Itoa(o.IntN(len(digits)+3))
}
