package setting

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/parse/lex"
	"freshet/sql/types"
)

const isoDateStyle = "ISO, MDY"

// An assigner checks a value, stores its parsed form in v if there is a field
// for it, and returns the text that SHOW prints.
type assigner func(v *Values, a assignment) (string, error)

type assignment struct{ name, text string }

func (a assignment) invalid(hint string) error {
	return sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "invalid value for parameter %q: %q", a.name, a.text).
		WithHint("%s", hint)
}

func (a assignment) unsupported(supported ...string) error {
	return sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "parameter %q cannot be set to %q", a.name, a.text).
		WithHint("Use %s.", strings.Join(supported, " or "))
}

func (a assignment) choice(choices ...string) (string, error) {
	if text := strings.ToLower(a.text); slices.Contains(choices, text) {
		return text, nil
	}
	return "", a.invalid("Available values: " + strings.Join(choices, ", ") + ".")
}

func (a assignment) list() []string {
	return strings.FieldsFunc(a.text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// OnOff returns the text of a boolean setting.
func OnOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}

func anyText(_ *Values, a assignment) (string, error) { return a.text, nil }

func only(supported ...string) assigner {
	return func(_ *Values, a assignment) (string, error) {
		if text := strings.ToLower(a.text); slices.Contains(supported, text) {
			return text, nil
		}
		return "", a.unsupported(supported...)
	}
}

func boolean(_ *Values, a assignment) (string, error) {
	switch strings.ToLower(a.text) {
	case "on", "true", "t", "yes", "y", "1":
		return "on", nil
	case "off", "false", "f", "no", "n", "0":
		return "off", nil
	}
	return "", a.invalid("Use on or off.")
}

func onlyBool(supported bool) assigner {
	return func(v *Values, a assignment) (string, error) {
		text, err := boolean(v, a)
		if err == nil && text != OnOff(supported) {
			err = a.unsupported(OnOff(supported))
		}
		return text, err
	}
}

// clientEncoding takes the encodings that need no conversion. Like PostgreSQL,
// it looks only at letters and digits.
func clientEncoding(_ *Values, a assignment) (string, error) {
	switch strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, a.text) {
	case "utf8", "unicode":
		return "UTF8", nil
	case "sqlascii":
		return "SQL_ASCII", nil
	}
	return "", a.unsupported("UTF8")
}

func clientMinMessages(v *Values, a assignment) (string, error) {
	text, err := a.choice("debug5", "debug4", "debug3", "debug2", "debug1", "debug", "log", "notice", "warning", "error")
	v.HideWarnings = text == "error"
	v.HideNotices = v.HideWarnings || text == "warning"
	return text, err
}

func dateStyle(_ *Values, a assignment) (string, error) {
	for _, word := range a.list() {
		if !slices.Contains([]string{"iso", "mdy", "us", "noneuro", "noneuropean"}, strings.ToLower(word)) {
			return "", a.unsupported("'" + isoDateStyle + "'")
		}
	}
	return isoDateStyle, nil
}

func isolation(_ *Values, a assignment) (string, error) {
	if strings.EqualFold(a.text, "serializable") {
		return "", sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "isolation level SERIALIZABLE is not supported").
			WithHint("Use REPEATABLE READ, which reads at one epoch and fails on a write conflict.")
	}
	return a.choice(RepeatableRead, ReadCommitted, ReadUncommitted)
}

func defaultIsolation(v *Values, a assignment) (text string, err error) {
	v.DefaultIsolation, err = isolation(v, a)
	return v.DefaultIsolation, err
}

func defaultReadOnly(v *Values, a assignment) (string, error) {
	text, err := boolean(v, a)
	v.DefaultReadOnly = text == "on"
	return text, err
}

// searchPath reads a list of names, which need not be those of schemas yet.
func searchPath(v *Values, a assignment) (string, error) {
	v.SearchPath = []string{}
	var spelt []string
	for rest := strings.TrimSpace(a.text); rest != ""; {
		match := listedName.FindStringSubmatch(rest)
		if match == nil {
			return "", a.invalid("Write the names of schemas, separated by commas.")
		}
		name := lex.Fold(match[2]) + strings.ReplaceAll(match[1], `""`, `"`)
		v.SearchPath, spelt, rest = append(v.SearchPath, name), append(spelt, ast.QuoteIdent(name)), rest[len(match[0]):]
	}
	return strings.Join(spelt, ", "), nil
}

// listedName matches the first name of a list, quoted or plain.
var listedName = regexp.MustCompile(`^(?:"((?:[^"]|"")*)"|([^\s",]+))\s*(?:,\s*|$)`)

func unboundedState(v *Values, a assignment) (string, error) {
	text, err := a.choice("warn", "error")
	v.RefuseUnbounded = text == "error"
	return text, err
}

func statementTimeout(v *Values, a assignment) (text string, err error) {
	v.StatementTimeout, text, err = a.timeout()
	return text, err
}

func idleSessionTimeout(v *Values, a assignment) (text string, err error) {
	v.IdleSessionTimeout, text, err = a.timeout()
	return text, err
}

func idleTransactionTimeout(v *Values, a assignment) (text string, err error) {
	v.IdleTransactionTimeout, text, err = a.timeout()
	return text, err
}

// synchronousCommit takes any level, since each promises no more than a commit does.
func synchronousCommit(v *Values, a assignment) (string, error) {
	if text, err := boolean(v, a); err == nil {
		return text, nil
	}
	return a.choice("on", "off", "local", "remote_write", "remote_apply")
}

func lockTimeout(_ *Values, a assignment) (string, error) {
	_, text, err := a.timeout()
	return text, err
}

type timeUnit struct {
	name   string
	length time.Duration
}

var timeUnits = []timeUnit{
	{"d", 24 * time.Hour}, {"h", time.Hour}, {"min", time.Minute},
	{"s", time.Second}, {"ms", time.Millisecond}, {"us", time.Microsecond},
}

// timeout reads a number of milliseconds or of a named unit, and spells it in
// the largest unit that divides it.
func (a assignment) timeout() (time.Duration, string, error) {
	text := strings.TrimSpace(a.text)
	number := strings.TrimRightFunc(text, unicode.IsLetter)
	name := text[len(number):]
	if name == "" {
		name = "ms"
	}
	unit := slices.IndexFunc(timeUnits, func(u timeUnit) bool { return u.name == name })
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || unit < 0 {
		return 0, "", a.invalid(`Valid units for this parameter are "us", "ms", "s", "min", "h", and "d".`)
	}
	millis := math.RoundToEven(n * float64(timeUnits[unit].length) / float64(time.Millisecond))
	if millis < 0 || millis > math.MaxInt32 {
		return 0, "", a.invalid(fmt.Sprintf("Use 0 to %d milliseconds.", math.MaxInt32))
	}
	d := time.Duration(millis) * time.Millisecond
	if d == 0 {
		return 0, "0", nil
	}
	largest := timeUnits[slices.IndexFunc(timeUnits, func(u timeUnit) bool { return d%u.length == 0 })]
	return d, fmt.Sprintf("%d%s", int64(d/largest.length), largest.name), nil
}

func timeZone(v *Values, a assignment) (text string, err error) {
	if quoted, ok := strings.CutPrefix(strings.ToUpper(a.text), "INTERVAL"); ok {
		v.Zone, err = intervalZone(a, strings.Trim(quoted, " '"))
	} else if v.Zone, err = types.LoadZone(a.text); err != nil {
		err = a.invalid("Use a name such as 'UTC' or 'Europe/Berlin'.")
	}
	if err != nil {
		return "", err
	}
	return v.Zone.String(), nil
}

// intervalZone reads an offset east of Greenwich.
func intervalZone(a assignment, interval string) (*time.Location, error) {
	const microsPerDay = 24 * 3600 * 1e6
	span, err := types.ParseSpan([]byte(interval))
	if err != nil || span.Days != 0 || span.Months != 0 || span.Micros <= -microsPerDay || span.Micros >= microsPerDay {
		return nil, a.invalid("Use an interval of less than a day.")
	}
	return types.FixedZone(span.Micros / 1e6), nil
}
