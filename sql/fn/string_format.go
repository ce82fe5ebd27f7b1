package fn

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"freshet/sql"
	"freshet/sql/ast"
	"freshet/sql/form"
	"freshet/sql/types"
	"freshet/sql/vec"
)

func init() {
	register(
		def("||", sig{tText, Anything, tText}, concatAsText).zoned(),
		def("||", sig{Anything, tText, tText}, concatAsText).zoned(),
		def("concat", sig{Anything, tText}, concatenate(false)).variadic().seesNulls().zoned().doc("Concatenates the text forms, skipping NULLs."),
		def("concat_ws", sig{tText, Anything, tText}, concatenate(true)).variadic().seesNulls().zoned().doc("Concatenates with a separator, skipping NULLs."),
		def("format", sig{tText, tText}, formatRows).seesNulls().doc("Fills in `%s`, `%I` and `%L`, with optional positions and widths."),
		def("format", sig{tText, Anything, tText}, formatRows).variadic().seesNulls().zoned(),
		def("quote_ident", sig{tText, tText}, build1(appendIdentifier)).doc("Quotes a name where SQL needs it."),
		def("quote_literal", sig{tText, tText}, quoteRows).doc("Quotes a value as a SQL string."),
		def("quote_literal", sig{Anything, tText}, quoteRows).zoned(),
		def("quote_nullable", sig{tText, tText}, quoteRows).seesNulls().doc("Quotes a value as a SQL string, or returns the word NULL."),
		def("quote_nullable", sig{Anything, tText}, quoteRows).seesNulls().zoned(),
	)
}

// appendAsText appends what a cast to text makes of a value.
func (c *Call) appendAsText(dst []byte, v *vec.Vector, row int) []byte {
	switch {
	case v.Type.Is(types.Bool):
		dst, _ = appendBoolWord(dst, v.Ints[row])
		return dst
	case CategoryOf(v.Type) == Strings:
		return append(dst, v.Bytes(row)...)
	}
	return form.AppendText(dst, v, row, c.Env.Zone)
}

func concatAsText(c *Call) {
	buildRows(c, func(dst []byte, i int) ([]byte, error) {
		return c.appendAsText(c.appendAsText(dst, c.Args[0], i), c.Args[1], i), nil
	})
}

func concatenate(separated bool) Kernel {
	return func(c *Call) {
		buildRowsWithNulls(c, func(dst []byte, i int) ([]byte, error) {
			parts, separator, first := c.Args, []byte(nil), true
			if separated {
				if parts[0].IsNull(i) {
					return nil, errNull
				}
				parts, separator = parts[1:], parts[0].Bytes(i)
			}
			for _, v := range parts {
				if v.IsNull(i) || len(dst)-len(c.Out.Data) > vec.MaxValueBytes {
					continue
				}
				if !first {
					dst = append(dst, separator...)
				}
				dst, first = form.AppendText(dst, v, i, c.Env.Zone), false
			}
			return dst, nil
		})
	}
}

func appendIdentifier(dst, name []byte) ([]byte, error) {
	return append(dst, ast.QuoteIdent(string(name))...), nil
}

func appendLiteral(dst, text []byte) []byte {
	if bytes.IndexByte(text, '\\') >= 0 {
		dst = append(dst, 'E')
	}
	dst = append(dst, '\'')
	for _, c := range text {
		if dst = append(dst, c); c == '\'' || c == '\\' {
			dst = append(dst, c)
		}
	}
	return append(dst, '\'')
}

func quoteRows(c *Call) {
	var text []byte
	buildRowsWithNulls(c, func(dst []byte, i int) ([]byte, error) {
		if c.Args[0].IsNull(i) {
			return append(dst, "NULL"...), nil
		}
		text = c.appendAsText(text[:0], c.Args[0], i)
		return appendLiteral(dst, text), nil
	})
}

var (
	errSpecifier = sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "invalid format() specifier").
			WithHint(`Write %%[position$][-][width] and s, I or L. For a single "%%" use "%%%%".`)
	errTooFewToFormat = errorf(sql.InvalidParameterValue, "too few arguments for format()")
	errNullIdentifier = errorf(sql.NullValueNotAllowed, "null values cannot be formatted as an SQL identifier")
)

func formatRows(c *Call) {
	f := templateFiller{Call: c}
	buildRowsWithNulls(c, func(dst []byte, i int) ([]byte, error) {
		if c.Args[0].IsNull(i) {
			return nil, errNull
		}
		f.row, f.rest, f.last = i, c.Args[0].Bytes(i), 0
		return f.fill(dst)
	})
}

// templateFiller runs format() on one row.
type templateFiller struct {
	*Call
	row  int
	rest []byte // of the template
	last int    // the argument used last
	text []byte
}

func (f *templateFiller) fill(dst []byte) (_ []byte, err error) {
	for limit := len(dst) + vec.MaxValueBytes; err == nil && len(dst) <= limit; {
		plain, rest, found := bytes.Cut(f.rest, []byte("%"))
		if dst, f.rest = append(dst, plain...), rest; !found {
			break
		}
		if f.skip('%') {
			dst = append(dst, '%')
		} else {
			dst, err = f.specifier(dst)
		}
	}
	return dst, err
}

func (f *templateFiller) skip(c byte) (found bool) {
	f.rest, found = bytes.CutPrefix(f.rest, []byte{c})
	return found
}

func (f *templateFiller) number() (n int64) {
	for ; len(f.rest) > 0 && f.rest[0]-'0' <= 9; f.rest = f.rest[1:] {
		n = min(n*10+int64(f.rest[0]-'0'), 2*vec.MaxValueBytes)
	}
	return n
}

// position reads an optional n$, and returns n or 0.
func (f *templateFiller) position() int {
	before := f.rest
	if n := f.number(); n > 0 && f.skip('$') {
		return int(n)
	}
	f.rest = before
	return 0
}

// take returns the argument at a position, or the next one for 0.
func (f *templateFiller) take(position int) (*vec.Vector, error) {
	if f.last++; position > 0 {
		f.last = position
	}
	if f.last >= len(f.Args) {
		return nil, errTooFewToFormat
	}
	return f.Args[f.last], nil
}

// width reads the flags and the width, which is negative to justify left.
func (f *templateFiller) width() (width int64, err error) {
	left := false
	for f.skip('-') {
		left = true
	}
	if !f.skip('*') {
		width = f.number()
	} else if v, missing := f.take(f.position()); missing != nil {
		return 0, missing
	} else if !v.IsNull(f.row) {
		width, err = types.ParseInt(form.AppendText(f.text[:0], v, f.row, f.Env.Zone), types.Int4)
	}
	if left {
		width = min(width, -width)
	}
	return width, err
}

func (f *templateFiller) specifier(dst []byte) ([]byte, error) {
	position := f.position()
	width, err := f.width()
	if err != nil {
		return nil, err
	}
	if len(f.rest) == 0 || !slices.Contains([]byte("sIL"), f.rest[0]) {
		return nil, errSpecifier
	}
	v, err := f.take(position)
	if err != nil {
		return nil, err
	}
	text, err := f.convert(v, f.rest[0])
	if f.rest = f.rest[1:]; err != nil {
		return nil, err
	}
	return pad(dst, text, max(width, -width, int64(utf8.RuneCount(text))), []byte(" "), width > 0)
}

func (f *templateFiller) convert(v *vec.Vector, verb byte) ([]byte, error) {
	switch null := v.IsNull(f.row); {
	case null && verb == 'I':
		return nil, errNullIdentifier
	case null && verb == 'L':
		return []byte("NULL"), nil
	case null:
		return nil, nil
	}
	f.text = form.AppendText(f.text[:0], v, f.row, f.Env.Zone)
	switch verb {
	case 'I':
		return appendIdentifier(nil, f.text)
	case 'L':
		return appendLiteral(nil, f.text), nil
	}
	return f.text, nil
}
