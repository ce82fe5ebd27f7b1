package parse

import (
	"strconv"
	"strings"

	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/parse/lex"
)

// A parser is a cursor over tokens. Its rules report an error by panicking
// with a failure, which whole turns back into a result.
type parser struct {
	src     string
	tokens  []lex.Token
	at      int
	tok     *lex.Token // &tokens[at]
	scanErr *sql.Error // why the last token is Invalid, if it is
	// opensQuery tells, for each token, whether it is a ( around a query.
	opensQuery []bool
	// depth is the level of the current rule, and peak the deepest level of
	// anything it has read so far.
	depth, peak int
	// targetDepth is the level of the select-list entry being read, or 0.
	targetDepth int
}

type failure struct{ err *sql.Error }

func newParser(text string) *parser {
	tokens, err := lex.Scan(text)
	return &parser{src: text, tokens: tokens, tok: &tokens[0], scanErr: err, opensQuery: findQueries(tokens)}
}

// next returns the current token and moves on, but never past the last.
func (p *parser) next() *lex.Token {
	t := p.tok
	if p.at+1 < len(p.tokens) {
		p.at++
		p.tok = &p.tokens[p.at]
	}
	return t
}

// peek returns the token n past the current one, or the last.
func (p *parser) peek(n int) *lex.Token { return &p.tokens[min(p.at+n, len(p.tokens)-1)] }

// is reports whether these keywords or symbols come next, in order.
func (p *parser) is(sequence ...string) bool {
	for i, text := range sequence {
		if !p.peek(i).Is(text) {
			return false
		}
	}
	return true
}

// accept moves past the sequence if all of it comes next.
func (p *parser) accept(sequence ...string) bool {
	if !p.is(sequence...) {
		return false
	}
	for range sequence {
		p.next()
	}
	return true
}

func (p *parser) expect(sequence ...string) {
	for _, text := range sequence {
		if !p.tok.Is(text) {
			p.unexpected()
		}
		p.next()
	}
}

// acceptAny moves past one of the choices and returns it, or else "".
func (p *parser) acceptAny(choices ...string) string {
	if !isAny(p.tok, choices...) {
		return ""
	}
	return p.next().Text
}

func (p *parser) expectAny(choices ...string) string {
	if !isAny(p.tok, choices...) {
		p.unexpected()
	}
	return p.next().Text
}

func isAny(t *lex.Token, choices ...string) bool {
	for _, text := range choices {
		if t.Is(text) {
			return true
		}
	}
	return false
}

func (p *parser) expectKind(kind lex.Kind) *lex.Token {
	if p.tok.Kind != kind {
		p.unexpected()
	}
	return p.next()
}

// smallInteger reads digits that fit in 32 bits.
func (p *parser) smallInteger() int32 {
	n, err := strconv.ParseInt(p.tok.Text, 10, 32)
	if err != nil {
		p.unexpected()
	}
	p.expectKind(lex.Integer)
	return int32(n)
}

// textFrom returns the source from first to the token before the current one.
func (p *parser) textFrom(first *lex.Token) string { return p.src[first.Start:p.tokens[p.at-1].End] }

// list reads one or more items between commas.
func list[T any](p *parser, item func() T) []T {
	items := []T{item()}
	for p.accept(",") {
		items = append(items, item())
	}
	return items
}

// parenList reads a list in parentheses.
func parenList[T any](p *parser, item func() T) []T {
	p.expect("(")
	items := list(p, item)
	p.expect(")")
	return items
}

// enter starts a level of nesting; leave takes its result.
func (p *parser) enter() (outerPeak int) {
	outerPeak, p.peak = p.peak, p.depth
	p.depth++
	p.deepen()
	return outerPeak
}

func (p *parser) leave(outerPeak int) {
	p.depth--
	p.peak = max(p.peak, outerPeak)
}

// deepen notes that all read since enter gets a new parent. That is how
// 1+1+1+... grows deep without any recursion.
func (p *parser) deepen() {
	if p.peak++; p.peak > ast.MaxDepth {
		raise(sql.Errorf(sql.StatementTooComplex, p.tok.Pos, "statement is nested more than %d levels deep", ast.MaxDepth).
			WithHint("Each operator, join or set operation in a chain adds a level. Use a list, such as IN or VALUES, or split the statement."))
	}
}

func raise(err *sql.Error) { panic(failure{err}) }

// invalid fails with a syntax error that has a message of its own.
func invalid(pos sql.Pos, format string, args ...any) {
	raise(sql.Errorf(sql.SyntaxError, pos, format, args...))
}

// refuse fails for a feature that Freshet lacks.
func refuse(pos sql.Pos, feature, hint string) {
	raise(sql.Errorf(sql.FeatureNotSupported, pos, "%s is not supported", feature).WithHint("%s", hint))
}

// refuseAt fails if the keywords of a feature that Freshet lacks come next.
func (p *parser) refuseAt(hint string, keywords ...string) {
	if p.is(keywords...) {
		refuse(p.tok.Pos, strings.ToUpper(strings.Join(keywords, " ")), hint)
	}
}

// unexpected blames the current token.
func (p *parser) unexpected() {
	switch t := p.tok; t.Kind {
	case lex.Invalid:
		raise(p.scanErr)
	case lex.End:
		invalid(t.Pos, "syntax error at end of input")
	default:
		invalid(t.Pos, `syntax error at or near "%s"`, lex.Excerpt(p.src[t.Start:t.End]))
	}
}
