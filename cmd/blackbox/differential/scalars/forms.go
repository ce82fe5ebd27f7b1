package scalars

import "slices"

// formsOfEveryType give any type $T. Casts from ‹any› also try those that do not exist.
var formsOfEveryType = []string{
	"CASE WHEN ‹bool› THEN ‹T› ELSE ‹T› END",
	"CASE WHEN ‹bool› THEN ‹T› WHEN ‹bool› THEN ‹T› END",
	"CASE ‹U› WHEN ‹U› THEN ‹T› WHEN ‹U› THEN ‹T› ELSE ‹T› END",
	"‹coalesce¦nullif¦greatest¦least›(‹T›, ‹T›)",
	"‹coalesce¦greatest¦least›(‹T›, ‹T›, ‹T›)",
	"CAST(‹any› AS $T)", "‹string›::$T", "‹T›::text::$T", "(ARRAY[‹T›, ‹T›])[‹small›]",
}

var numberForms = []string{
	"(‹T› ‹+¦-¦*¦/› ‹T›)", "(‹T› ‹+¦-¦*¦/› ‹number›)", "(‹integer› ‹+¦-¦*¦/¦%› ‹T›)", "(‹-¦+¦@› ‹T›)", "abs(‹T›)", "‹number›::$T", "‹number›::$T",
	"‹coalesce¦nullif¦greatest¦least›(‹T›, ‹number›)", "CASE WHEN ‹bool› THEN ‹integer› ELSE ‹T› END", "‹jsonb›::$T",
}

var integerForms = slices.Concat(numberForms, []string{
	"(‹T› ‹%¦&¦|¦#› ‹integer›)", "(‹T› ‹<<¦>>› ‹int4›)", "(~ ‹T›)", "‹mod¦gcd¦lcm›(‹T›, ‹T›)",
})

var stampForms = []string{
	"(‹T› ‹+¦-› ‹interval›)", "(‹interval› + ‹T›)", "‹moment›::$T", "‹T›::$T(‹0¦2›)", "date_trunc(‹unit›, ‹T›)", "(‹stamp› AT TIME ZONE ‹zone›)",
	"date_bin(‹'15 minutes'¦'7 days'¦'1 month'›, ‹T›, '2001-01-01')", "‹coalesce¦greatest¦least¦nullif›(‹T›, ‹moment›)",
}

// forms are the expressions that give each type.
var forms = map[Type][]string{
	"bool": {
		"(‹U› ‹compare› ‹U›)", "(‹U› ‹compare› ‹U›)", "(‹number› ‹compare› ‹number›)", "(‹string› ‹compare› ‹string›)", "(‹moment› ‹compare› ‹moment›)",
		"(‹bool› ‹AND¦OR› ‹bool›)", "(‹bool› ‹AND¦OR› ‹bool› ‹AND¦OR› ‹bool›)", "(NOT ‹bool›)", "(‹bool› IS ‹¦NOT ›‹TRUE¦FALSE¦UNKNOWN›)",
		"(‹any› ‹IS NULL¦IS NOT NULL¦ISNULL¦NOTNULL›)", "(‹U› IS ‹¦NOT ›DISTINCT FROM ‹U›)", "(‹number› IS DISTINCT FROM ‹number›)",
		"(‹U› ‹¦NOT ›BETWEEN ‹¦SYMMETRIC ›‹U› AND ‹U›)", "(‹number› BETWEEN ‹number› AND ‹number›)",
		"(‹U› ‹¦NOT ›IN (‹U›, ‹U›, ‹U›))", "(‹number› ‹¦NOT ›IN (‹number›, ‹number›))",
		"(‹number› ‹compare› ‹ANY¦ALL› (‹int4[]›))", "(‹string› ‹=¦<¦LIKE¦NOT LIKE¦ILIKE› ‹ANY¦ALL› (‹text[]›))", "(‹exact› = ANY (‹numeric[]›))",
		"((‹U›, ‹number›) ‹compare› (‹U›, ‹number›))", "((‹U›, ‹int4›) IS ‹¦NOT ›NULL)", "((‹int4›, ‹bool›) ‹¦NOT ›IN ((‹int4›, ‹bool›), (‹int4›, ‹bool›)))",
		"(‹string› ‹¦NOT ›‹LIKE¦ILIKE› ‹like›‹¦¦ ESCAPE '#'›)", "(‹string› LIKE ‹string›)", "(‹string› ‹¦NOT ›SIMILAR TO ‹similar›)",
		"(‹string› ‹~¦~*¦!~¦!~*› ‹regexp›)", "starts_with(‹string›, ‹string›)", "isfinite(‹moment›)", "‹int4›::bool",
		"((‹moment›, ‹moment›) OVERLAPS (‹moment›, ‹interval›))",
		"(‹jsonb› ‹@>¦<@› ‹jsonb›)", "(‹jsonb› ? ‹string›)", "(‹jsonb› ‹?|¦?&› ‹text[]›)", "(‹int4[]› ‹@>¦<@¦&&› ‹int4[]›)", "(‹array› && ‹array›)",
	},
	"int2": integerForms,
	"int8": integerForms,
	"int4": slices.Concat(integerForms, []string{
		"‹length¦char_length¦octet_length¦bit_length¦ascii›(‹string›)", "‹length¦octet_length›(‹bytea›)", "position(‹string› IN ‹string›)", "strpos(‹string›, ‹string›)",
		"(‹date› - ‹date›)", "‹bool›::int4", "‹scale¦min_scale›(‹numeric›)", "get_byte(‹bytea›, ‹small›)", "‹num_nulls¦num_nonnulls›(‹any›, ‹any›)",
		"cardinality(‹array›)", "‹array_length¦array_lower¦array_upper›(‹array›, ‹small›)", "array_position(‹int4[]›, ‹integer›)", "(‹int4[]›)[‹int4›]",
		"jsonb_array_length(‹jsonb›)", "‹regexp_count¦regexp_instr›(‹string›, ‹regexp›)", "width_bucket(‹number›, ‹0¦-2.5¦100›, ‹1¦100›, ‹small›)",
	}),
	"numeric": slices.Concat(numberForms, []string{
		"(‹T› % ‹exact›)", "‹div¦mod›(‹T›, ‹exact›)", "‹round¦trunc¦ceil¦floor¦sign¦trim_scale›(‹T›)", "‹round¦trunc›(‹exact›, ‹small›)",
		"‹number›::numeric(‹5, 2¦3¦20, 6¦2, 2›)", "‹sqrt¦ln¦log¦exp›(‹T›)", "(‹T› ^ ‹small›)", "power(‹T›, ‹0.5¦2.0¦-1.5›)",
		"extract(‹field› FROM ‹moment›)", "extract(‹field› FROM ‹interval›)", "extract(‹field› FROM ‹time›)", "to_number(‹exact›::text, ‹digitform›)",
	}),
	"float4": numberForms,
	"float8": slices.Concat(numberForms, []string{
		"‹round¦trunc¦ceil¦floor¦sign¦sqrt›(‹number›)", "‹exp¦ln¦log¦cbrt¦sin¦cos¦atan¦asin¦tanh¦degrees¦radians›(‹float›)", "(‹float› ^ ‹number›)",
		"power(‹integer›, ‹small›)", "atan2(‹number›, ‹number›)", "(|/ ‹number›)", "date_part(‹unit›, ‹moment›)", "date_part('epoch', ‹interval›)",
	}),
	"text": {
		"(‹string› || ‹string›)", "(‹string› || ‹any›)", "(‹any› || ‹string›)", "‹any›::text", "‹any›::text", "concat(‹any›, ‹any›)", "concat_ws(‹string›, ‹any›, ‹any›)",
		"‹upper¦lower¦initcap¦reverse¦md5¦btrim¦ltrim¦rtrim¦quote_ident›(‹string›)", "‹quote_literal¦quote_nullable›(‹any›)",
		"trim(‹BOTH¦LEADING¦TRAILING› ‹string› FROM ‹string›)", "‹left¦right¦substr›(‹string›, ‹int4›)", "repeat(‹string›, ‹small›)",
		"substring(‹string› FROM ‹int4› FOR ‹int4›)", "substring(‹string› FOR ‹small›)", "substring(‹string› FROM ‹regexp›)",
		"substring(‹string› SIMILAR ‹similar› ESCAPE '#')", "substring(‹string› FROM ‹similar› FOR '#')",
		"overlay(‹string› PLACING ‹string› FROM ‹small›‹¦ FOR 2›)", "‹lpad¦rpad›(‹string›, ‹small›, ‹string›)",
		"‹replace¦translate›(‹string›, ‹string›, ‹string›)", "split_part(‹string›, ‹string›, ‹small›)", "chr(‹int4›)", "to_hex(‹integer›)",
		`regexp_replace(‹string›, ‹regexp›, ‹'-'¦'<\1>'¦'\&\&'›‹¦, 'g'¦, 'gi'›)`, "regexp_substr(‹string›, ‹regexp›, ‹small›)",
		"format(‹'%s-%s'¦'%L %I'¦'%2$s%1$5s'¦'%-4s|'›, ‹any›, ‹any›)", "to_char(‹moment›, ‹timeform›)", "to_char(‹number›, ‹digitform›)",
		"encode(‹bytea›, ‹'hex'¦'base64'¦'escape'›)", "(‹jsonb› ->> ‹key›)", "(‹json› ->> ‹key›)", "(‹jsonb› #>> ‹text[]›)", "‹jsonb_typeof¦jsonb_pretty›(‹jsonb›)",
		"array_to_string(‹array›, ‹string›‹¦, '*'›)", "(‹text[]›)[‹small›]", "‹coalesce¦greatest¦nullif›(‹string›, ‹string›)",
	},
	"varchar": {"‹any›::varchar", "‹any›::varchar(‹1¦3›)"},
	"char(4)": {"‹any›::char(4)", "‹string›::char", "‹string›::bpchar"},
	"bytea": {
		"(‹T› || ‹T›)", "substring(‹T› FROM ‹small› FOR ‹small›)", "sha256(‹T›)", "convert_to(‹string›, 'UTF8')",
		"decode(‹string›, ‹'hex'¦'base64'¦'escape'›)", "set_byte(‹T›, ‹small›, ‹int4›)",
	},
	"date": {"(‹T› ‹+¦-› ‹integer›)", "(‹small› + ‹T›)", "‹moment›::date", "date(‹stamp›)", "make_date(‹2024¦-1¦0›, ‹small›, ‹int4›)"},
	"time": {"(‹T› ‹+¦-› ‹interval›)", "‹stamp›::time", "‹interval›::time", "‹T›::time(‹0¦2›)", "make_time(‹small›, ‹int4›, ‹float8›)"},
	"timestamp": slices.Concat(stampForms, []string{
		"(‹date› ‹+¦-› ‹interval›)", "(‹date› + ‹time›)", "make_timestamp(2024, ‹small›, ‹small›, ‹small›, ‹int4›, ‹float8›)",
	}),
	"timestamptz": slices.Concat(stampForms, []string{"to_timestamp(‹number›)", "date_trunc(‹unit›, ‹date›)", "(‹date› AT TIME ZONE ‹zone›)"}),
	"interval": {
		"(‹T› ‹+¦-› ‹T›)", "(- ‹T›)", "(‹T› ‹*¦/› ‹number›)", "(‹number› * ‹T›)", "(‹stamp› - ‹moment›)", "(‹time› - ‹time›)", "age(‹moment›, ‹moment›)",
		"‹justify_days¦justify_hours¦justify_interval›(‹T›)", "date_trunc(‹unit›, ‹T›)", "‹time›::interval", "‹T›::interval(0)",
		"make_interval(‹¦1, ¦hours => 2, ›‹years¦days¦mins¦secs¦minutes› => ‹small›)",
	},
	"uuid": {"md5(‹string›)::uuid"},
	"json": {"to_json(‹any›)", "(‹T› -> ‹key›)", "(‹T› #> ‹text[]›)", "json_build_object(‹string›, ‹any›)", "json_build_array(‹any›, ‹any›)", "‹jsonb›::json"},
	"jsonb": {
		"to_jsonb(‹any›)", "(‹T› ‹->¦-› ‹key›)", "(‹T› ‹#>¦#-¦-› ‹text[]›)", "(‹T› || ‹T›)", "(‹T›)[‹key›]", "jsonb_set(‹T›, ‹text[]›, ‹T›)", "jsonb_strip_nulls(‹T›)",
		"jsonb_build_object(‹any›, ‹any›, 'a', ‹any›)", "jsonb_build_array(‹any›, ‹any›)", "‹json›::jsonb",
	},
	"int4[]": {
		"ARRAY[‹int4›, ‹int2›]", "(‹T› || ‹T›)", "(‹T› || ‹integer›)", "(‹int4› || ‹T›)", "‹array_append¦array_remove¦array_positions›(‹T›, ‹int4›)",
		"(‹T›)[‹small›:‹small›]", "(‹T›)[:‹small›]", "‹array›::int4[]", "array_replace(‹T›, ‹int4›, ‹int4›)",
	},
	"text[]": {
		"ARRAY[‹string›, ‹string›]", "(‹T› || ‹text›)", "array_cat(‹T›, ‹T›)", "string_to_array(‹string›, ‹string›)", "‹array›::text[]",
		"‹regexp_match¦regexp_split_to_array›(‹string›, ‹regexp›)", "ARRAY[‹any›]::text[]",
	},
	"numeric[]": {"ARRAY[‹exact›, ‹numeric›]", "(‹T› || ‹exact›)", "(‹T› || ‹int4[]›)", "‹array›::numeric(4, 1)[]"},
}

var chainLeaves = map[Type][]string{
	"int4": {"1", "2", "3", "5", "7", "id"},
	"bool": {"true", "false", "NULL::bool", "bool_0"},
	"text": {"'a'::text", "'1'::text", "'%'::text", "'t'::text"},
}

// chainForms cannot fail on any value, so an error is one of syntax or of types.
var chainForms = map[Type][]string{
	"int4": {
		"‹int4› ‹+¦-¦*› ‹int4›", "‹int4› ‹+¦-¦*› ‹int4›", "‹int4› ‹&¦|¦#› ‹int4›", "‹int4› ‹/¦%¦<<¦>>› ‹2¦3›", "‹int4› ^ 2",
		"‹-¦+¦~¦@› ‹int4›", "‹int4›::int8", "‹bool›::int4",
	},
	"bool": {
		"‹bool› ‹AND¦OR› ‹bool›", "‹bool› ‹AND¦OR› ‹bool›", "NOT ‹bool›", "‹int4› ‹=¦<¦>=¦<>› ‹int4›", "‹bool› ‹=¦<› ‹bool›", "‹text› ‹=¦~¦LIKE¦NOT LIKE› ‹text›",
		"‹bool› ‹IS TRUE¦IS NOT FALSE¦IS NULL¦NOTNULL›", "‹int4› IS NULL", "‹bool› IS ‹¦NOT ›DISTINCT FROM ‹bool›", "‹int4› ‹¦NOT ›BETWEEN ‹int4› AND ‹int4›",
		"‹bool› BETWEEN ‹bool› AND ‹bool›", "‹int4› ‹¦NOT ›IN (‹int4›, 2)", "‹bool› IN (‹bool›)", "‹int4› = ANY (ARRAY[‹int4›])",
	},
	"text": {"‹text› || ‹text›", "‹text› || ‹int4›", "‹int4› || ‹text›", "‹text› || ‹bool›", "‹int4›::text", `‹text› COLLATE "C"`},
}
