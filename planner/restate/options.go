package restate

import (
	"slices"
	"strings"

	"freshet/sql/ast"
	"freshet/sql/option"
	"freshet/sql/parse"
)

// Concealed returns a CREATE statement without the credentials in its options.
func Concealed(definition string, options []ast.Option) string {
	return WithOptions(definition, slices.DeleteFunc(slices.Clone(options), func(o ast.Option) bool {
		_, hidden := option.Conceal(o.Name, o.Value)
		return o.Secret || hidden == nil
	}))
}

// WithOptions returns the CREATE statement of a relation with a connector, with
// some options set and their credentials left out. Options follow any query, so
// the places of its names stay the same.
func WithOptions(definition string, options []ast.Option) string {
	if len(options) == 0 {
		return definition
	}
	var written []ast.Option
	if statements, _ := parse.Statements(definition); len(statements) == 1 { // else in the syntax of another version
		switch s := statements[0].(type) {
		case *ast.CreateTable:
			written = s.Options
		case *ast.CreateSink:
			written = s.Options
		}
	}
	if written == nil {
		return definition
	}
	t, added := newText(definition), ""
	for _, o := range options {
		value := "SECRET " + ast.QuoteIdent(o.Value)
		if !o.Secret {
			shown, _ := option.Conceal(o.Name, o.Value)
			value = quote(shown)
		}
		switch i := slices.IndexFunc(written, func(old ast.Option) bool { return strings.EqualFold(old.Name, o.Name) }); {
		case i < 0:
			added += ", " + optionName(o.Name) + " = " + value
		case written[i].ValuePos == written[i].Pos:
			value = optionName(o.Name) + " = " + value
			fallthrough
		default:
			first := t.at(written[i].ValuePos)
			t.edits[first] = edit{t.endOfItem(first) - 1, value}
		}
	}
	end := t.endOfList(t.at(written[0].Pos) - 1)
	t.edits[end] = edit{end, added + ")"}
	return t.String()
}

func optionName(name string) string {
	if ast.QuoteIdent(name) == name {
		return name
	}
	return quote(name)
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
