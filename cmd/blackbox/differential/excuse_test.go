//go:build integration

package differential

import (
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
)

// excuses are the known differences from PostgreSQL. Each sees the innermost
// expression that differs, so all its operands agree. Case conversion beyond
// ASCII is avoided instead: no generated text has such a letter.
var excuses = []struct {
	name    string
	applies func(comparison) bool
}{
	{"a numeric holds 38 digits", exceedsNumeric},
	{"float functions differ in the last digits", differsInLastDigits},
	{"either of two errors may win", isOtherError},
	{"an operand that cannot matter may be evaluated or not", isNeedlessError},
	{"a char without a length has no trailing spaces", losesPadding},
	{"arrays have one dimension", func(c comparison) bool { return strings.Contains(c.got.message, "more than one dimension") }},
	{"some calls resolve that PostgreSQL refuses", acceptsMore},
	{"a bad time may be malformed or out of range", isEitherTimeError},
	{"stray punctuation in a time is an error", skipsPunctuation},
	{"to_char keeps the place of the sign after NaN or an overflow", keepsSignPlace},
	{"gcd and lcm take only integers", func(c comparison) bool { return numericGCD.MatchString(c.got.message) }},
	{"patterns have no back-references", func(c comparison) bool { return strings.HasPrefix(c.got.message, "back-references") }},
	{"the greatest of json is refused even where it is never evaluated", func(c comparison) bool {
		return strings.HasSuffix(c.got.message, "json < json") && c.operandRaises(c.got.code)
	}},
	{"PostgreSQL 15 overflows unnoticed", overflowsInPostgres},
}

// excuse names the known difference that explains c, if any.
func excuse(c comparison) string {
	for _, e := range excuses {
		if e.applies(c) {
			return e.name
		}
	}
	return ""
}

func unquote(value string) string {
	text, _ := strconv.Unquote(value) // NULL gives no text
	return text
}

// only returns the value of a one-row answer of a type.
func (a answer) only(oid uint32) (string, bool) {
	if len(a.rows) != 1 || a.types[0] != oid {
		return "", false
	}
	return unquote(a.rows[0]), true
}

func exceedsNumeric(c comparison) bool {
	const maxDigits = 38
	want, ok := c.want.only(pgtype.NumericOID)
	whole, fraction, _ := strings.Cut(strings.TrimLeft(want, "-0"), ".")
	if !ok || len(whole)+len(fraction) <= maxDigits {
		return false
	}
	if len(whole) > maxDigits {
		return c.got.code == "22003"
	}
	got, _ := c.got.only(pgtype.NumericOID)
	exact, _ := new(big.Rat).SetString(want)
	return strings.TrimLeft(got, "-") == strings.TrimLeft(exact.FloatString(maxDigits-len(whole)), "-")
}

var transcendental = regexp.MustCompile(`^(exp|ln|log|cbrt|sin|cos|atan2?|asin|tanh|power)\(|^\(§ \^`)

func differsInLastDigits(c comparison) bool {
	gotText, _ := c.got.only(pgtype.Float8OID)
	wantText, _ := c.want.only(pgtype.Float8OID)
	got, gotErr := strconv.ParseFloat(gotText, 64)
	want, wantErr := strconv.ParseFloat(wantText, 64)
	return gotErr == nil && wantErr == nil && transcendental.MatchString(c.expression.Format) &&
		got != want && math.Abs(got-want) <= 1e-13*math.Abs(want)
}

func (c comparison) operandRaises(code string) bool {
	return slices.ContainsFunc(c.inner, func(inner comparison) bool { return inner.want.code == code })
}

// isOtherError accepts two errors of which one is an operand's own, so that the
// expression is wrong in two ways.
func isOtherError(c comparison) bool {
	return c.got.failed() && c.want.failed() && c.got.code != codeInternal && (c.operandRaises(c.got.code) || c.operandRaises(c.want.code))
}

var shortCircuit = regexp.MustCompile(`\b(AND|OR|IN|BETWEEN|CASE|coalesce)\b|^\(\(§, §\)`)

// isNeedlessError accepts an operand's error on one server only, beside a NULL or
// in a form that can stop early. PostgreSQL folds constants before it looks at
// guards, and drops a strict call of a constant NULL with its other operands.
func isNeedlessError(c comparison) bool {
	failure := c.want
	if c.got.failed() {
		failure = c.got
	}
	if c.got.failed() == c.want.failed() || strings.HasPrefix(failure.code, "42") || !c.operandRaises(failure.code) {
		return false
	}
	if c.got.failed() && isGuard.MatchString(c.expression.Format) {
		return false
	}
	return shortCircuit.MatchString(c.expression.Format) || strings.Contains(c.expression.String(), "NULL") ||
		slices.ContainsFunc(c.inner, func(inner comparison) bool { return slices.Contains(inner.want.rows, "NULL") })
}

func losesPadding(c comparison) bool {
	unpadded := func(a answer) string { return strings.NewReplacer(" ", "", `\"`, "").Replace(strings.Join(a.rows, "")) }
	isChar := slices.Equal(c.want.types, []uint32{pgtype.BPCharOID}) || slices.Equal(c.want.types, []uint32{pgtype.BPCharArrayOID})
	return isChar && slices.Equal(c.got.types, c.want.types) && unpadded(c.got) == unpadded(c.want) && !sizedChar.MatchString(c.expression.String())
}

// sizedChar matches a column, or a cast to a length.
var sizedChar = regexp.MustCompile(`^char_.$|::char(\(4\))?$|^CAST.* char\(4\)\)$`)

var numericGCD = regexp.MustCompile(`^function (gcd|lcm)\(.*numeric.*\) does not exist`)

var polymorphicRefusal = regexp.MustCompile(`^could not determine polymorphic type|^operator is not unique: unknown \S+ unknown$|^function trunc\(unknown\) is not unique|^operator does not exist: [a-z ]+\[\] \S+ [a-z ]+\[\]$`)

func acceptsMore(c comparison) bool { return polymorphicRefusal.MatchString(c.want.message) }

func isEitherTimeError(c comparison) bool {
	return min(c.got.code, c.want.code) == "22007" && slices.Contains([]string{"22008", "22009", "22015"}, max(c.got.code, c.want.code))
}

// skipsPunctuation accepts that PostgreSQL reads '{1,2,3}' as a date.
func skipsPunctuation(c comparison) bool {
	return c.got.code == "22007" && !c.want.failed() && strings.ContainsAny(c.got.message, "{}[],%")
}

func keepsSignPlace(c comparison) bool {
	got, _ := c.got.only(pgtype.TextOID)
	want, _ := c.want.only(pgtype.TextOID)
	return strings.HasPrefix(c.expression.Format, "to_char(") && (strings.HasSuffix(want, "#.") || strings.HasSuffix(want, "NaN")) &&
		len(got) == len(want)+1 && strings.HasPrefix(got, want)
}

// overflowsInPostgres accepts the age of infinity, and right() of the least integer.
func overflowsInPostgres(c comparison) bool {
	hasOperand := func(suffix string) bool {
		return slices.ContainsFunc(c.inner, func(inner comparison) bool { return strings.HasSuffix(strings.Join(inner.want.rows, ""), suffix) })
	}
	return strings.HasPrefix(c.expression.Format, "age(") && hasOperand(`infinity"`) ||
		strings.HasPrefix(c.expression.Format, "right(") && hasOperand(`-2147483648"`)
}

// isGuard matches the forms whose skipped operands must never fail in Freshet.
var isGuard = regexp.MustCompile(`^(CASE WHEN|coalesce)`)
