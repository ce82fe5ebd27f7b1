package bind

import (
	"slices"
	"strings"

	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/expr"
	"freshet/sql/fn"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// The bounds of type modifiers.
const (
	maxNumericDigits  = 38
	maxStringLength   = 10 << 20
	maxFractionDigits = 6
)

// typeSubstitutes names what to use for those types of PostgreSQL that Freshet lacks.
var typeSubstitutes = map[string]string{
	"serial": "integer", "serial4": "integer", "smallserial": "smallint", "serial2": "smallint", "bigserial": "bigint", "serial8": "bigint",
	"timetz": "time or timestamptz", "money": "numeric", "bit": "bytea", "varbit": "bytea", "xml": "text", "inet": "text", "cidr": "text",
	"macaddr": "text", "tsvector": "text",
}

// Type resolves the name of a type.
func Type(name ast.TypeName) (types.Type, error) {
	t, ok := types.ByInternalName(name.Name)
	if substitute := typeSubstitutes[name.Name]; !ok && substitute != "" {
		return t, Unsupported(name.Pos, "type "+name.Name, "Use "+substitute+".")
	}
	if !ok || isUnknown(t) || name.Schema != "" && name.Schema != builtinSchema {
		return t, sql.Errorf(sql.UndefinedObject, name.Pos, "type %q does not exist", ast.Name{Schema: name.Schema, Name: name.Name})
	}
	if name.Fields != "" {
		return t, Unsupported(name.Pos, "an interval type with fields", "Use plain interval, and date_trunc to drop the smaller fields.")
	}
	if name.Array && (t.Array || types.ArrayOf(t).OID() == 0) {
		return t, sql.Errorf(sql.UndefinedObject, name.Pos, "could not find array type for data type %s", t)
	}
	t.Array = t.Array || name.Array
	if len(name.Modifiers) == 0 {
		return t, nil
	}
	t, err := withModifiers(t, name.Modifiers)
	return t, at(err, name.Pos)
}

func withModifiers(t types.Type, modifiers []int32) (types.Type, error) {
	invalid := func(format string, limit int) error {
		return sql.Errorf(sql.InvalidParameterValue, sql.NoPos, format, t.InternalName(), limit)
	}
	t.Sized, t.Precision = true, modifiers[0]
	if len(modifiers) > 2 || len(modifiers) == 2 && t.ID != types.Numeric {
		return t, sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "invalid type modifier")
	}
	switch t.ID {
	case types.Numeric:
		if t.Precision < 1 || t.Precision > maxNumericDigits {
			return t, invalid("precision for type %s must be between 1 and %d", maxNumericDigits)
		}
		if len(modifiers) == 2 {
			if modifiers[1] < -maxNumericDigits || modifiers[1] > maxNumericDigits {
				return t, invalid("scale for type %s must be between -%[2]d and %[2]d", maxNumericDigits)
			}
			t.Scale = int16(modifiers[1])
		}
	case types.Varchar, types.Char:
		if t.Precision < 1 || t.Precision > maxStringLength {
			return t, invalid("length for type %s must be between 1 and %d", maxStringLength)
		}
	case types.Time, types.Timestamp, types.TimestampTZ, types.Interval:
		if t.Precision < 0 {
			return t, invalid("precision for type %s must be between 0 and %d", maxFractionDigits)
		}
		t.Precision = min(t.Precision, maxFractionDigits)
	default:
		return t, sql.Errorf(sql.SyntaxError, sql.NoPos, "type modifier is not allowed for type %q", t.InternalName())
	}
	return t, nil
}

func (c clause) explicitCast(e *ast.Cast) (*expr.Expr, error) {
	name := e.Type
	literal, isLiteral := e.Arg.(*ast.Literal)
	qualified := name.Fields != "" && !name.Array && isLiteral && literal.Kind == ast.StringLiteral
	if qualified {
		name.Fields = ""
	}
	t, err := Type(name)
	if err != nil {
		return nil, err
	}
	if isLiteral && t.Kind() == types.KindFloat {
		if value := c.b.storedLiteral(literal, t); value != nil {
			return value, nil // as 1e300 is no numeric
		}
	}
	var arg *expr.Expr
	if array, isArray := e.Arg.(*ast.Array); isArray && t.Array {
		arg, err = c.array(array, new(t.Elem()))
	} else if qualified {
		arg, err = qualifiedInterval(literal, e.Type.Fields)
	} else {
		arg, err = c.expr(e.Arg)
	}
	if err != nil {
		return nil, err
	}
	if t.Array && t.Bounds == types.FromOne && arg.Type.Bounds != types.FromOne {
		t.Bounds = types.FromZero
	}
	return c.b.cast(arg, t, fn.Explicit, e.Pos)
}

// qualifiedInterval reads a literal such as INTERVAL '1 2' DAY TO HOUR.
func qualifiedInterval(literal *ast.Literal, fields string) (*expr.Expr, error) {
	first, last, isRange := strings.Cut(fields, " to ")
	if !isRange {
		last = first
	}
	span, err := types.ParseSpanFields([]byte(literal.Text), first, last)
	return expr.Constant(&vec.Vector{Type: types.Of(types.Interval), Spans: []types.Span{span}}, 0), at(err, literal.Pos)
}

func (c clause) collate(e *ast.Collate) (*expr.Expr, error) {
	arg, err := c.expr(e.Arg)
	if err != nil {
		return nil, err
	}
	return arg, CheckCollation(e.Collation, arg.Type)
}

// CheckCollation accepts the names of byte order, for the types that hold text.
func CheckCollation(name ast.Name, t types.Type) error {
	if !slices.Contains([]types.ID{types.Unknown, types.Text, types.Varchar, types.Char, types.Name, types.NodeTree}, t.ID) {
		return sql.Errorf(sql.DatatypeMismatch, name.Pos, "collations are not supported by type %s", t.Unsized())
	}
	if !slices.Contains([]string{"C", "POSIX", "default", "ucs_basic"}, name.Name) || name.Schema != "" && name.Schema != builtinSchema {
		return Unsupported(name.Pos, "collation "+ast.QuoteIdent(name.Name), `Text sorts by bytes, as with COLLATE "C".`)
	}
	return nil
}
