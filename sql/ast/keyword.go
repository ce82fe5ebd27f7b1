package ast

import (
	"maps"
	"slices"
	"strings"
)

// WordClass says where a word may serve as a name without quotes. The classes
// are PostgreSQL's; none of the streaming keywords is reserved.
type WordClass uint8

// The classes of words.
const (
	Unreserved   WordClass = iota // any name
	ColumnWord                    // any name but a function's or a type's
	FunctionWord                  // only the name of a function or a type
	Reserved                      // only a label, after AS or a dot
)

// ClassOf returns the class of a word in lower case.
func ClassOf(word string) WordClass { return wordClasses[word] }

var wordClasses = func() map[string]WordClass {
	classes := make(map[string]WordClass)
	for class, words := range map[WordClass]string{
		ColumnWord: `between bigint bit boolean char character coalesce dec decimal exists extract float
			greatest grouping inout int integer interval least national nchar none normalize nullif numeric
			out overlay position precision real row setof smallint substring time timestamp treat trim values
			varchar xmlattributes xmlconcat xmlelement xmlexists xmlforest xmlnamespaces xmlparse xmlpi
			xmlroot xmlserialize xmltable`,
		FunctionWord: `authorization binary collation concurrently cross current_schema freeze full ilike
			inner is isnull join left like natural notnull outer overlaps right similar tablesample verbose`,
		Reserved: `all analyse analyze and any array as asc asymmetric both case cast check collate column
			constraint create current_catalog current_date current_role current_time current_timestamp
			current_user default deferrable desc distinct do else end except false fetch for foreign from
			grant group having in initially intersect into lateral leading limit localtime localtimestamp
			not null offset on only or order placing primary references returning select session_user some
			symmetric table then to trailing true union unique user using variadic when where window with`,
	} {
		for word := range strings.FieldsSeq(words) {
			classes[word] = class
		}
	}
	return classes
}()

// QuoteIdent returns name as SQL text, in double quotes only if it needs them,
// like PostgreSQL's quote_ident.
func QuoteIdent(name string) string {
	plain := name != "" && ClassOf(name) == Unreserved
	for i := 0; plain && i < len(name); i++ {
		c := name[i]
		plain = c >= 'a' && c <= 'z' || c == '_' || i > 0 && c >= '0' && c <= '9'
	}
	if plain {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// Keywords returns the words whose class is not Unreserved, sorted.
func Keywords() []string { return slices.Sorted(maps.Keys(wordClasses)) }
