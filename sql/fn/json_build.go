package fn

import (
	"freshet/sql"
	"freshet/sql/form"
	"freshet/sql/types"
)

func init() {
	for _, t := range (sig{tJSON, tJSONB}) {
		name := t.InternalName()
		register(defJSON("to_"+name, sig{Anything, t}, writeJSONValue).zoned().doc("Converts any value to JSON."))
		for _, args := range []sig{{t}, {Anything, t}} {
			array := defJSON(name+"_build_array", args, writeJSONArray).doc("Makes a JSON array of the arguments.")
			object := defJSON(name+"_build_object", args, writeJSONObject).doc("Makes a JSON object of alternating keys and values.")
			array.Variadic, object.Variadic = len(args) > 1, len(args) > 1
			register(array.seesNulls().zoned(), object.seesNulls().zoned())
		}
	}
	register(defJSON("array_to_json", sig{AnyArray, tJSON}, writeJSONValue).zoned().doc("Converts an array to a JSON array."))
}

// jsonWriter appends one row's result as JSON in any layout.
type jsonWriter func(w *workspace, c *Call, dst []byte, row int) ([]byte, error)

// defJSON describes a function that writes JSON. A jsonb result is put in normal
// form afterwards, and either kind is held to the limit on depth.
func defJSON(name string, s sig, write jsonWriter) Function {
	return defWithSpace(name, s, func(w *workspace, c *Call) {
		buildRowsWithNulls(c, func(dst []byte, row int) (_ []byte, err error) {
			if w.text, err = write(w, c, w.text[:0], row); err != nil {
				return nil, err
			}
			if c.Out.Type.Is(types.JSONB) {
				return types.AppendJSONB(dst, w.text)
			}
			return append(dst, w.text...), types.CheckJSON(w.text)
		})
	})
}

func writeJSONValue(_ *workspace, c *Call, dst []byte, row int) ([]byte, error) {
	return form.AppendJSON(dst, c.Args[0], row, c.Env.Zone), nil
}

func writeJSONArray(_ *workspace, c *Call, dst []byte, row int) ([]byte, error) {
	dst = append(dst, '[')
	for _, element := range c.Args {
		dst = form.AppendJSON(nextJSONItem(dst), element, row, c.Env.Zone)
	}
	return append(dst, ']'), nil
}

func writeJSONObject(w *workspace, c *Call, dst []byte, row int) ([]byte, error) {
	if len(c.Args)%2 != 0 {
		return dst, sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "argument list must have even number of elements").
			WithHint("The arguments must consist of alternating keys and values.")
	}
	dst = append(dst, '{')
	for i := 0; i < len(c.Args); i += 2 {
		key := c.Args[i]
		switch {
		case key.IsNull(row):
			return dst, errorf(sql.InvalidParameterValue, "argument %d: key must not be null", i+1)
		case key.Type.Array || key.Type.Is(types.JSON) || key.Type.Is(types.JSONB):
			return dst, errorf(sql.InvalidParameterValue, "key value must be scalar, not array, composite, or json")
		}
		w.key = form.AppendJSON(w.key[:0], key, row, c.Env.Zone)
		if dst = nextJSONItem(dst); w.key[0] == '"' {
			dst = append(dst, w.key...)
		} else {
			dst = types.AppendJSONString(dst, w.key)
		}
		dst = form.AppendJSON(append(dst, " : "...), c.Args[i+1], row, c.Env.Zone)
	}
	return append(dst, '}'), nil
}

// nextJSONItem appends a comma, unless a container has just been opened.
func nextJSONItem(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '[' || last == '{' {
		return dst
	}
	return append(dst, ", "...)
}

func appendJSONMember(dst, key, value []byte) []byte {
	return append(append(append(nextJSONItem(dst), key...), ": "...), value...)
}
