package restate

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"freshet/sql"
	"freshet/sql/parse/lex"
)

// text is a statement that has parsed, with changes to some of its tokens.
type text struct {
	source string
	tokens []lex.Token
	edits  map[int]edit // by first token

	wholeRelation sql.Pos // of the name in CREATE SINK ... FROM name
}

type edit struct {
	last int
	with string
}

func newText(source string) *text {
	tokens, _ := lex.Scan(source)
	return &text{source: source, tokens: tokens, edits: map[int]edit{}}
}

func (t *text) String() string {
	var out strings.Builder
	done := int32(0)
	for _, first := range slices.Sorted(maps.Keys(t.edits)) {
		out.WriteString(t.source[done:t.tokens[first].Start] + t.edits[first].with)
		done = t.tokens[t.edits[first].last].End
	}
	return out.String() + t.source[done:]
}

// at returns the token that starts at pos.
func (t *text) at(pos sql.Pos) int {
	i, _ := slices.BinarySearchFunc(t.tokens, pos, func(token lex.Token, pos sql.Pos) int { return cmp.Compare(token.Pos, pos) })
	return i
}

// replaceName replaces the name at pos with all its qualifiers.
func (t *text) replaceName(pos sql.Pos, with string) {
	first := t.at(pos)
	t.edits[first] = edit{t.endOfName(first) - 1, with}
}

// endOfName returns the token after a name.
func (t *text) endOfName(first int) int {
	end := first + 1
	for t.tokens[end].Is(".") {
		end += 2
	}
	return end
}

// endOfItem returns the comma, parenthesis or end that follows an item of a list.
func (t *text) endOfItem(first int) int {
	for i, depth := first, 0; ; i++ {
		switch token := &t.tokens[i]; {
		case token.Kind == lex.End, depth == 0 && (token.Is(",") || token.Is(")")):
			return i
		case token.Is("("), token.Is("["):
			depth++
		case token.Is(")"), token.Is("]"):
			depth--
		}
	}
}

// endOfList returns the parenthesis that closes an open one.
func (t *text) endOfList(open int) int {
	end := t.endOfItem(open + 1)
	for t.tokens[end].Is(",") {
		end = t.endOfItem(end + 1)
	}
	return end
}
