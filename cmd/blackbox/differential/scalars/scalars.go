// Package scalars generates random scalar expressions over every type, and a
// table of edge values for them to read. Its forms are written from
// PostgreSQL's manual, not from Freshet's function table, so that they also find
// what the table lacks.
package scalars

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"freshet/cmd/blackbox/differential/phrase"
)

// Type is the name of a SQL type, or of one of the families.
type Type string

// families are the holes that accept several types.
var families = map[Type][]Type{
	"integer": {"int2", "int4", "int4", "int8"},
	"float":   {"float4", "float8"},
	"exact":   {"int2", "int4", "int8", "numeric", "numeric"},
	"number":  {"int2", "int4", "int8", "numeric", "float4", "float8"},
	"string":  {"text", "text", "text", "varchar", "char(4)"},
	"stamp":   {"timestamp", "timestamptz"},
	"moment":  {"date", "timestamp", "timestamptz"},
	"array":   {"int4[]", "text[]", "numeric[]"},
	"any":     allTypes,
}

var allTypes = slices.Sorted(maps.Keys(edges))

// Operand is the sort of every part that is an expression by itself.
const Operand phrase.Sort = "operand"

// Rows is the size of the table, whose column id counts from 0.
const Rows = 8

// Generator makes expressions over a table named edge.
type Generator struct{ phrase.Dice }

// Table returns the statements that create and fill the table, with two columns
// of each type.
func (g Generator) Table() string {
	columns, rows := []string{"id int PRIMARY KEY"}, make([]string, Rows)
	for _, t := range allTypes {
		columns = append(columns, column(t, 0)+" "+string(t), column(t, 1)+" "+string(t))
	}
	for id := range rows {
		values := []string{fmt.Sprint(id)}
		for _, t := range allTypes {
			values = append(values, g.value(t), g.value(t))
		}
		rows[id] = "(" + strings.Join(values, ", ") + ")"
	}
	return "CREATE TABLE edge (" + strings.Join(columns, ", ") + "); INSERT INTO edge VALUES " + strings.Join(rows, ", ")
}

var identifier = strings.NewReplacer("[]", "s", "(4)", "")

func column(t Type, n int) string { return fmt.Sprint(identifier.Replace(string(t)), "_", n) }

func (g Generator) value(t Type) string {
	if g.Percent(8) {
		return "NULL"
	}
	return phrase.Quote(phrase.Pick(g.Dice, edges[t]))
}

// Expression returns a tree of any type, of which a few are ill-typed.
func (g Generator) Expression() *phrase.Phrase {
	return g.compound(g.member(Type(g.Word("any", "any", "number", "text", "bool"))), g.Between(1, 3))
}

func (g Generator) member(t Type) Type {
	if members, ok := families[t]; ok {
		return phrase.Pick(g.Dice, members)
	}
	return t
}

func (g Generator) operand(t Type, depth int) *phrase.Phrase {
	if g.Percent(2) {
		t = "any"
	}
	if t = g.member(t); depth > 0 && g.Percent(60) {
		return g.compound(t, depth)
	}
	return phrase.New(g.leaf(t)).As(Operand)
}

func (g Generator) leaf(t Type) string {
	switch roll := g.IntN(100); {
	case roll < 55:
		return column(t, g.IntN(2))
	case roll < 62 && !slices.Contains(families["float"], t): // as a numeric, it might need more than 38 digits
		return g.value(t) // of unknown type
	case roll < 80 && bareLiterals[t] != nil:
		return phrase.Pick(g.Dice, bareLiterals[t])
	}
	return g.value(t) + "::" + string(t)
}

// compound fills a form. In it, ‹T› is the result's type and ‹U› is one other
// type throughout.
func (g Generator) compound(t Type, depth int) *phrase.Phrase {
	choices := formsOfEveryType
	if g.Percent(80) {
		choices = forms[t]
	}
	form := strings.ReplaceAll(phrase.Pick(g.Dice, choices), "$T", string(t))
	variables := map[string]Type{"T": t, "U": g.member("any")}
	return g.Fill(form, func(hole string) *phrase.Phrase {
		if choices, ok := words[hole]; ok {
			return phrase.New(phrase.Pick(g.Dice, choices))
		}
		if t, ok := variables[hole]; ok {
			return g.operand(t, depth-1)
		}
		return g.operand(Type(hole), depth-1)
	}).As(Operand)
}

// Chain returns operators over harmless values, with parentheses only where a
// coin says so. What it means, if anything, is for precedence to decide.
func (g Generator) Chain() *phrase.Phrase {
	return g.chain(Type(g.Word("int4", "bool", "bool", "text")), g.Between(2, 4))
}

func (g Generator) chain(t Type, depth int) *phrase.Phrase {
	if depth == 0 || g.Percent(15) {
		return phrase.New(phrase.Pick(g.Dice, chainLeaves[t]))
	}
	form := phrase.Pick(g.Dice, chainForms[t])
	if g.Percent(25) {
		form = "(" + form + ")"
	}
	return g.Fill(form, func(hole string) *phrase.Phrase { return g.chain(Type(hole), depth-1) }).As(Operand)
}
