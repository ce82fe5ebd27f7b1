package format

import (
	"bytes"
	"fmt"
	"strconv"

	"freshet/sql/form"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// jsonValues converts well-formed JSON values. It holds the scratch memory.
type jsonValues struct {
	text     []byte
	binary   []byte
	elements vec.Vector
}

// append appends a value to v.
func (j *jsonValues) append(c *converter, v *vec.Vector, value []byte) error {
	switch {
	case value[0] == 'n':
		v.AppendNull()
		return nil
	case c.connect != nil && !c.typ.Array:
		return j.appendConnect(c, v, value)
	}
	return j.appendNative(c, v, value)
}

// appendNative follows PostgreSQL's json_populate_record: a string holds the text
// form of any type, and a text column takes any JSON as written.
func (j *jsonValues) appendNative(c *converter, v *vec.Vector, value []byte) error {
	switch first := value[0]; {
	case c.typ.Is(types.JSON), c.typ.Is(types.JSONB):
		return form.ParseText(v, value, c.zone)
	case first == '"':
		text, err := j.unquote(value)
		if err != nil {
			return err
		}
		return c.appendText(v, text)
	case c.typ.Array && first == '[':
		return j.appendArray(c, v, value)
	case c.typ.Array:
		return fmt.Errorf("expected a JSON array for type %s: %.40s", c.typ, value)
	case first == '-' || first-'0' < 10:
		return j.appendNumber(c, v, value)
	}
	return form.ParseText(v, value, c.zone)
}

// unquote returns the meaning of a string, which is valid until the next call.
func (j *jsonValues) unquote(value []byte) (text []byte, err error) {
	text = value[1 : len(value)-1]
	if bytes.IndexByte(text, '\\') < 0 {
		return text, nil
	}
	j.text, err = appendUnescaped(j.text[:0], text)
	return j.text, err
}

func (j *jsonValues) appendNumber(c *converter, v *vec.Vector, number []byte) error {
	switch {
	case c.class == timestampClass:
		return c.appendEpoch(v, number)
	case c.typ.Is(types.Date), c.typ.Is(types.Time), c.typ.Is(types.Interval):
		return fmt.Errorf("the number %.40s has no unit; read it as a number, and compute the %s in a generated column", number, c.typ)
	case c.class == integerClass && bytes.ContainsAny(number, ".eE"):
		// JSON has one type of number, so 3.0 and 3e2 are whole numbers.
		if n, exact, ok := scaleNumber(number, 0); ok && exact {
			j.text = strconv.AppendInt(j.text[:0], n, 10)
			number = j.text
		}
	}
	return form.ParseText(v, number, c.zone)
}

func (j *jsonValues) appendArray(c *converter, v *vec.Vector, array []byte) error {
	element := c.forElements()
	j.elements.Type = element.typ
	for i := skipSpace(array, 1); array[i] != ']'; {
		if array[i] == '[' && c.typ.ID != types.JSON && c.typ.ID != types.JSONB {
			return fmt.Errorf("arrays have one dimension; declare the column as jsonb: %.40s", array)
		}
		end := skipValue(array, i, 0)
		j.elements.Reset()
		if err := j.append(element, &j.elements, array[i:end]); err != nil {
			return err
		}
		v.Data = j.elements.AppendValue(v.Data, 0)
		if i = skipSpace(array, end); array[i] == ',' {
			i = skipSpace(array, i+1)
		}
	}
	v.EndValue()
	return nil
}
