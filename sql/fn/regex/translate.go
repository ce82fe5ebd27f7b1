package regex

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"freshet/sql"
)

// options are the flags of a pattern.
type options struct {
	foldCase    bool
	lineDot     bool // . and [^x] do not match a newline
	lineAnchors bool // ^ and $ match at a newline
	expanded    bool
	literal     bool
}

// set applies flags, and returns the first that it does not know, or 0.
func (o *options) set(flags string) (unknown rune) {
	for _, flag := range flags {
		switch flag {
		case 'i', 'c':
			o.foldCase = flag == 'i'
		case 'm', 'n', 's':
			o.lineDot, o.lineAnchors = flag != 's', flag != 's'
		case 'p', 'w':
			o.lineDot, o.lineAnchors = flag == 'p', flag == 'w'
		case 'x', 't':
			o.expanded = flag == 'x'
		case 'q':
			o.literal = true
		default:
			return flag
		}
	}
	return 0
}

func invalid(reason string) error {
	return sql.Errorf(sql.InvalidRegularExpression, sql.NoPos, "invalid regular expression: %s", reason)
}

func unsupported(what, hint string) error {
	return sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "%s not supported in regular expressions", what).WithHint("%s", hint)
}

// translator rewrites one of PostgreSQL's advanced expressions in Go's syntax.
type translator struct {
	options
	rest string
	out  strings.Builder

	depth      int
	repeatable bool // a quantifier may follow
	decided    bool // a quantifier or an alternation has set shortest
	shortest   bool // the whole pattern prefers the shortest match
}

func (t *translator) skip(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *translator) next() rune {
	r, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return r
}

func (t *translator) emit(text string, repeatable bool) {
	t.out.WriteString(text)
	t.repeatable = repeatable
}

func literal(r rune) string { return fmt.Sprintf(`\x{%x}`, r) }

func (t *translator) run() error {
	if err := t.prefixes(); err != nil {
		return err
	}
	for _, mode := range []struct {
		on   bool
		text string
	}{{t.foldCase, "(?i)"}, {!t.lineDot, "(?s)"}, {t.lineAnchors, "(?m)"}} {
		if mode.on {
			t.emit(mode.text, false)
		}
	}
	for t.rest != "" {
		if t.literal {
			t.emit(literal(t.next()), true)
		} else if err := t.token(); err != nil {
			return err
		}
	}
	return nil
}

// prefixes reads a director and embedded options.
func (t *translator) prefixes() error {
	if t.literal = t.literal || t.skip("***="); t.literal {
		return nil
	}
	t.skip("***:")
	if len(t.rest) < 3 || !strings.HasPrefix(t.rest, "(?") || !unicode.IsLetter(rune(t.rest[2])) {
		return nil
	}
	flags, rest, closed := strings.Cut(t.rest[2:], ")")
	if t.rest = rest; !closed || t.set(flags) != 0 {
		return invalid("invalid embedded option")
	}
	return nil
}

func (t *translator) token() error {
	switch r := t.next(); {
	case t.expanded && unicode.IsSpace(r):
	case t.expanded && r == '#':
		_, t.rest, _ = strings.Cut(t.rest, "\n")
	case r == '\\':
		return t.escape()
	case r == '[':
		return t.brackets()
	case r == '(':
		return t.group()
	case r == ')':
		if t.depth--; t.depth < 0 {
			return invalid("parentheses () not balanced")
		}
		t.emit(")", true)
	case r == '*' || r == '+' || r == '?':
		return t.quantifier(string(r), true)
	case r == '{' && t.rest != "" && t.rest[0]-'0' <= 9:
		return t.bound()
	case r == '|':
		t.shortest, t.decided = t.shortest && t.depth > 0, true
		t.emit("|", false)
	case r == '^' || r == '$' || r == '.':
		t.emit(string(r), r == '.')
	default:
		t.emit(literal(r), true)
	}
	return nil
}

func (t *translator) group() error {
	switch {
	case t.skip("?#"):
		_, t.rest, _ = strings.Cut(t.rest, ")")
		return nil
	case t.skip("?=") || t.skip("?!") || t.skip("?<=") || t.skip("?<!"):
		return unsupported("look-ahead and look-behind are", "Match the context too and capture the part you need, or combine two tests with AND.")
	case t.skip("?:"):
		t.emit("(?:", false)
	default:
		t.emit("(", false)
	}
	t.depth++
	return nil
}

func (t *translator) quantifier(text string, hasPreference bool) error {
	if !t.repeatable {
		return invalid("quantifier operand invalid")
	}
	lazy := t.skip("?")
	if lazy {
		text += "?"
	}
	if hasPreference && !t.decided {
		t.shortest, t.decided = lazy, true
	}
	t.emit(text, false)
	return nil
}

func (t *translator) bound() error {
	counts, rest, closed := strings.Cut(t.rest, "}")
	if t.rest = rest; !closed {
		return invalid("braces {} not balanced")
	}
	parts := strings.SplitN(counts, ",", 2)
	for i, part := range parts {
		if n, err := strconv.ParseUint(part, 10, 8); err == nil {
			parts[i] = strconv.FormatUint(n, 10)
		} else if part != "" {
			return invalid("invalid repetition count(s)")
		}
	}
	return t.quantifier("{"+strings.Join(parts, ",")+"}", len(parts) == 2)
}

var (
	constraints = map[string]string{"A": `\A`, "Z": `\z`, "y": `\b`, "Y": `\B`}
	classes     = map[rune]string{'d': `\d`, 'D': `\D`, 'w': `\w`, 'W': `\W`, 's': "[:space:]", 'S': "[:^space:]"}
	controls    = map[rune]rune{'a': '\a', 'b': '\b', 'B': '\\', 'e': 0x1b, 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v'}
	hexDigits   = map[rune][2]int{'u': {4, 4}, 'U': {8, 8}, 'x': {1, 8}}
)

func (t *translator) escape() error {
	name := t.rest[:min(1, len(t.rest))]
	switch {
	case constraints[name] != "":
		t.next()
		t.emit(constraints[name], false)
	case name == "m" || name == "M":
		return unsupported(`\m and \M are`, `Use \y, which matches at either end of a word.`)
	case name >= "1" && name <= "9":
		return unsupported("back-references are", "Capture the parts with regexp_match and compare them.")
	default:
		member, err := t.escapedMember()
		t.emit("["+member+"]", true)
		return err
	}
	return nil
}

// escapedMember reads what follows a backslash as a member of a bracket expression.
func (t *translator) escapedMember() (string, error) {
	if t.rest == "" {
		return "", invalid(`invalid escape \ sequence`)
	}
	switch r := t.next(); {
	case classes[r] != "":
		return classes[r], nil
	case controls[r] != 0:
		return literal(controls[r]), nil
	case r == 'c' && t.rest != "":
		return literal(t.next() & 0x1f), nil
	case r == '0':
		return t.code("01234567", 8, 0, 2)
	case hexDigits[r][0] > 0:
		return t.code("0123456789abcdefABCDEF", 16, hexDigits[r][0], hexDigits[r][1])
	case r >= utf8.RuneSelf || !unicode.IsLetter(r) && !unicode.IsDigit(r):
		return literal(r), nil
	}
	return "", invalid(`invalid escape \ sequence`)
}

func (t *translator) code(digits string, base, least, most int) (string, error) {
	n := min(most, len(t.rest)-len(strings.TrimLeft(t.rest, digits)))
	r, err := strconv.ParseInt("0"+t.rest[:n], base, 32)
	if t.rest = t.rest[n:]; err != nil || n < least {
		return "", invalid(`invalid escape \ sequence`)
	}
	return literal(rune(r)), nil
}

func (t *translator) brackets() error {
	t.emit("[", false)
	negated := t.skip("^")
	if negated {
		t.emit("^", false)
	}
	if negated && t.lineDot {
		t.emit(`\n-\n`, false)
	}
	for first := true; first || !t.skip("]"); first = false {
		member, err := t.member()
		if err != nil {
			return err
		}
		t.emit(member, false)
	}
	t.emit("]", true)
	return nil
}

func (t *translator) member() (string, error) {
	switch {
	case t.rest == "":
		return "", invalid("brackets [] not balanced")
	case t.skip("[.") || t.skip("[=") || t.skip("[:<:]") || t.skip("[:>:]"):
		return "", unsupported("collating elements, equivalence classes and [[:<:]] are", `List the characters, or use \y for the edge of a word.`)
	case t.skip("[:"):
		name, rest, closed := strings.Cut(t.rest, ":]")
		if t.rest = rest; !closed || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz") != "" {
			return "", invalid("invalid character class")
		}
		return "[:" + name + ":]", nil
	case t.skip(`\`):
		return t.escapedMember()
	case t.skip("-"):
		return "-", nil
	}
	return literal(t.next()), nil
}
