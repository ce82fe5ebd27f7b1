package restate

import (
	"slices"
	"strings"

	"freshet/sql/ast"
	"freshet/sql/catalog"
	"freshet/sql/parse/lex"
)

// follow makes a name in a query mean what it meant. A relation whose columns
// have changed becomes a subquery that yields the old ones, and an alias keeps the
// old name for the query to use.
func (t *text) follow(ref catalog.Reference, r *catalog.Relation) {
	first := t.at(ref.Pos)
	next := &t.tokens[t.endOfName(first)]
	name, drifted := spell(r), t.drifted(ref, r)
	switch {
	case ref.Pos == t.wholeRelation && drifted:
		t.edits[first-1] = edit{first - 1, "AS"} // was FROM
		t.replaceName(ref.Pos, oldColumns(ref, r))
		return
	case drifted:
		name = "(" + oldColumns(ref, r) + ")"
	case ref.Name == r.Name && ref.Schema == r.Schema && (ref.Qualified || r.Schema == catalog.PublicSchema):
		return
	}
	if (drifted || ref.Name != r.Name && t.qualifies(ref.Name)) && !startsAlias(next) && !t.isArgument(first) {
		name += " AS " + ast.QuoteIdent(ref.Name)
	}
	t.replaceName(ref.Pos, name)
}

// drifted reports whether the present columns of r could change the query's meaning.
func (t *text) drifted(ref catalog.Reference, r *catalog.Relation) bool {
	now := r.ColumnNames()
	added := now[len(ref.Columns):]
	if !slices.Equal(now[:len(ref.Columns)], ref.Columns) {
		return true
	}
	for i := 1; i < len(t.tokens) && len(added) > 0; i++ {
		token, before := &t.tokens[i], &t.tokens[i-1]
		star := token.Is("*") && slices.ContainsFunc([]string{"select", "all", "distinct", ",", ".", ")"}, before.Is)
		if star || token.Is("natural") || token.Pos == t.wholeRelation || isName(token) && slices.Contains(added, token.Text) {
			return true
		}
	}
	return false
}

func oldColumns(ref catalog.Reference, r *catalog.Relation) string {
	columns := make([]string, len(ref.Columns))
	for i, was := range ref.Columns {
		if columns[i] = ast.QuoteIdent(r.Columns[i].Name); r.Columns[i].Name != was {
			columns[i] += " AS " + ast.QuoteIdent(was)
		}
	}
	return "SELECT " + strings.Join(columns, ", ") + " FROM " + spell(r)
}

// qualifies reports whether a name stands before a dot anywhere.
func (t *text) qualifies(name string) bool {
	for i := 1; i < len(t.tokens); i++ {
		if before := &t.tokens[i-1]; t.tokens[i].Is(".") && isName(before) && before.Text == name {
			return true
		}
	}
	return false
}

// isArgument reports whether a name is that of a table function's input.
func (t *text) isArgument(first int) bool {
	before := &t.tokens[first-1]
	return before.Is("table") || before.Is("=>") ||
		before.Is("(") && slices.ContainsFunc([]string{"tumble", "hop", "cumulate", "session", "changes"}, t.tokens[first-2].Is)
}

func isName(token *lex.Token) bool { return token.Kind == lex.Word || token.Kind == lex.Quoted }

func startsAlias(token *lex.Token) bool {
	if token.Kind != lex.Word || token.Is("as") {
		return isName(token)
	}
	return token.Class != ast.Reserved && token.Class != ast.FunctionWord && !slices.ContainsFunc([]string{"emit", "ttl", "asof"}, token.Is)
}
