package expr

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"freshet/sql/fn"
	"freshet/sql/form"
	"freshet/sql/types"
)

// Format renders e much as SQL spells it, for people to read. Column i is
// called names[i], or #i if there is no such name.
func Format(e *Expr, names []string) string { return formatter(names).whole(e) }

// String renders e with numbered columns.
func (e *Expr) String() string { return Format(e, nil) }

type formatter []string

func (f formatter) whole(e *Expr) string {
	switch e.Op {
	case OpColumn:
		if e.Index >= 0 && e.Index < len(f) && f[e.Index] != "" {
			return f[e.Index]
		}
		return fmt.Sprintf("#%d", e.Index)
	case OpConstant:
		return formatConstant(e)
	case OpParam:
		return fmt.Sprintf("$%d", e.Index+1)
	case OpAnd:
		return join(e.Args, " AND ", f.term)
	case OpOr:
		return join(e.Args, " OR ", f.term)
	case OpCase:
		text, last := "CASE", len(e.Args)-1
		for i := 0; i < last; i += 2 {
			text += " WHEN " + f.whole(e.Args[i]) + " THEN " + f.whole(e.Args[i+1])
		}
		return text + " ELSE " + f.whole(e.Args[last]) + " END"
	case OpAny, OpAll:
		return fmt.Sprintf("%s %s %s (%s)", f.operand(e.Args[0]), e.Function().Name, strings.ToUpper(string(e.Op)), f.whole(e.Args[1]))
	case OpCall:
		return f.call(e)
	}
	return string(e.Op) + "(" + join(e.Args, ", ", f.whole) + ")"
}

func (f formatter) call(e *Expr) string {
	name := e.Name()
	switch {
	case name == fn.CastName:
		return f.operand(e.Args[0]) + "::" + e.Type.String()
	case name == "array":
		return "ARRAY[" + join(e.Args, ", ", f.whole) + "]"
	case name == "subscript" || name == "slice":
		return f.operand(e.Args[0]) + "[" + join(e.Args[1:], ":", f.whole) + "]"
	case !isOperator(name):
		return name + "(" + join(e.Args, ", ", f.whole) + ")"
	case len(e.Args) == 2:
		return join(e.Args, " "+strings.ToUpper(name)+" ", f.operand)
	case name == "not":
		return "NOT " + f.operand(e.Args[0])
	case strings.HasPrefix(name, "is "):
		return f.operand(e.Args[0]) + " " + strings.ToUpper(name)
	}
	return name + f.operand(e.Args[0])
}

// term renders an argument of AND or OR.
func (f formatter) term(e *Expr) string {
	if e.Op == OpAnd || e.Op == OpOr {
		return "(" + f.whole(e) + ")"
	}
	return f.whole(e)
}

// operand renders an argument of an operator.
func (f formatter) operand(e *Expr) string {
	if e.Op == OpAny || e.Op == OpAll || isOperator(e.Name()) {
		return "(" + f.whole(e) + ")"
	}
	return f.term(e)
}

func isOperator(name string) bool {
	return name != "" && (name == "not" || strings.HasPrefix(name, "is ") || !unicode.IsLetter(rune(name[0])))
}

func join(exprs []*Expr, separator string, render func(*Expr) string) string {
	parts := make([]string, len(exprs))
	for i, e := range exprs {
		parts[i] = render(e)
	}
	return strings.Join(parts, separator)
}

func formatConstant(e *Expr) string {
	switch {
	case e.IsNull():
		return "NULL"
	case e.Type.Is(types.Bool):
		return fmt.Sprint(e.IsBool(true))
	}
	text := string(form.AppendText(nil, e.Vector(), 0, time.UTC))
	category := fn.CategoryOf(e.Type)
	if category == fn.Numbers && unicode.IsDigit(rune(text[len(text)-1])) {
		return text
	}
	text = "'" + strings.ReplaceAll(text, "'", "''") + "'"
	if category == fn.Strings || e.Type.ID == types.Unknown || e.Type.Array {
		return text
	}
	return text + "::" + e.Type.InternalName()
}
