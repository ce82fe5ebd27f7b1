package pgcatalog

import (
	"strings"

	"freshet/exec/system"
	"freshet/sql"
	"freshet/sql/fn"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// The functions here serve the queries of tools, and read no catalog.

func init() {
	pure := func(name, signatures, doc string, body func(arguments) error) {
		for signature := range strings.SplitSeq(signatures, ",") {
			register(function(name, signature, doc, body), fn.Immutable)
		}
	}
	pure("parse_ident", "text text[], text bool text[]", "Splits a qualified name; with false, whatever follows it is ignored.", parseIdent)
	pure("pg_size_pretty", "int8 text, numeric text", "Prints a number of bytes with a unit.", sizePretty)
	pure("pg_size_bytes", "text int8", "Reads a number of bytes with a unit.", sizeBytes)
	pure("pg_encoding_to_char", "int4 name", "Names the one encoding, UTF8, which is number 6.", func(a arguments) error {
		a.Out.AppendString(map[int64]string{utf8Encoding: "UTF8"}[a.int(0)])
		return nil
	})
	pure("pg_char_to_encoding", "name int4", "Returns 6 for UTF8, and else -1.", func(a arguments) error {
		if name := strings.ToUpper(strings.ReplaceAll(a.text(0), "-", "")); name == "UTF8" || name == "UNICODE" {
			return a.returnInt(utf8Encoding)
		}
		return a.returnInt(-1)
	})
	pure("oidvectortypes", "oid[] text", "Names the types in an oidvector.", func(a arguments) error {
		oids := vec.New(types.Of(types.OID))
		names := make([]string, oids.AppendElements(a.Args[0].Bytes(a.row)))
		for i, oid := range oids.Ints {
			names[i] = formatType(uint32(oid), -1, false)
		}
		a.Out.AppendString(strings.Join(names, ", "))
		return nil
	})
	for name, column := range map[string]string{
		"char_max_length": "character_maximum_length", "char_octet_length": "character_octet_length", "numeric_precision": "numeric_precision",
		"numeric_precision_radix": "numeric_precision_radix", "numeric_scale": "numeric_scale", "datetime_precision": "datetime_precision",
	} {
		pure("_pg_"+name, "oid int4 int4", "Is in information_schema, and returns the "+column+" of a type with a modifier.", func(a arguments) error {
			if t, ok := types.ByOID(a.oid(0)); ok {
				describeModifier(withModifier(t, int32(a.int(1))), func(described string, n int64) {
					if described == column {
						a.Out.Ints = append(a.Out.Ints, n)
					}
				})
			}
			return nil
		})
	}
}

func parseIdent(a arguments) error {
	var names []string
	for rest := a.text(0); ; {
		name, after, ok := cutIdent(strings.TrimLeft(rest, spaces))
		names, after = append(names, name), strings.TrimLeft(after, spaces)
		var more bool
		if rest, more = strings.CutPrefix(after, "."); !ok || !more && rest != "" && (len(a.Args) == 1 || a.flag(1)) {
			return errorf(sql.InvalidParameterValue, "string is not a valid identifier: %.200q", a.text(0))
		}
		if !more {
			a.Out.AppendBytes(system.TextArray(names))
			return nil
		}
	}
}

const spaces = " \t\n\r\f"

// cutIdent reads a name, which unlike one in a statement may have any length.
func cutIdent(text string) (name, rest string, ok bool) {
	if rest, quoted := strings.CutPrefix(text, `"`); quoted {
		var parts []string
		for quoted {
			if name, rest, ok = strings.Cut(rest, `"`); !ok {
				return "", "", false
			}
			parts = append(parts, name)
			rest, quoted = strings.CutPrefix(rest, `"`)
		}
		name = strings.Join(parts, `"`)
		return name, rest, name != ""
	}
	var folded []byte
	for i := range len(text) {
		c := text[i]
		if c >= 'A' && c <= 'Z' {
			c += 'a' - 'A'
		}
		if letter := c >= 'a' && c <= 'z' || c == '_' || c >= 0x80; !letter && (i == 0 || c != '$' && (c < '0' || c > '9')) {
			break
		}
		folded = append(folded, c)
	}
	return string(folded), text[len(folded):], len(folded) > 0
}
