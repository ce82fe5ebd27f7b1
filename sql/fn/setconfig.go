package fn

import (
	"strings"

	"freshet/sql"
)

func init() {
	register(def("set_config", sig{tText, tText, tBool, tText}, setConfig).volatile().seesNulls().
		doc("Changes a setting, with true only for this transaction, and returns its value."))
}

func setConfig(c *Call) {
	buildRowsWithNulls(c, func(dst []byte, i int) ([]byte, error) {
		if c.Args[0].IsNull(i) {
			return nil, errorf(sql.NullValueNotAllowed, "SET requires parameter name")
		}
		if c.Env.Assign == nil {
			return nil, errorf(sql.FeatureNotSupported, "set_config can only be called in a session's statement")
		}
		var value *string
		if !c.Args[1].IsNull(i) {
			value = new(string(c.Args[1].Bytes(i)))
		}
		name := strings.ToLower(string(c.Args[0].Bytes(i)))
		if err := c.Env.Assign(name, value, !c.Args[2].IsNull(i) && c.Args[2].Ints[i] != 0); err != nil {
			return nil, err
		}
		text, err := c.Env.setting(name)
		return append(dst, text...), err
	})
}
