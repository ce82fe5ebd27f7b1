package form

import (
	"encoding/hex"
	"testing"
	"time"

	"freshet/sql/types"
	"freshet/sql/vec"
)

func TestCatalogTypesKeepTheirForms(t *testing.T) {
	for _, c := range []struct {
		t            types.Type
		text, binary string
	}{
		{types.Of(types.OID), "4294967295", "ffffffff"},
		{types.Of(types.Name), "é", "c3a9"},
		{types.Of(types.Letter), `\351`, "e9"},
		{types.Of(types.Letter), "", "00"},
		{types.Of(types.Void), "", ""},
		{types.Int2Vector, "1 -2", "00000001" + "00000000" + "00000015" + "00000002" + "00000000" + "000000020001" + "00000002fffe"},
		{types.ArrayOf(types.Of(types.OID)), "{7}", "00000001" + "00000000" + "0000001a" + "00000001" + "00000001" + "0000000400000007"},
	} {
		v := vec.New(c.t)
		if err := ParseText(v, []byte(c.text), time.UTC); err != nil {
			t.Fatal(err)
		}
		data := AppendBinary(nil, v, 0)
		if err := ParseBinary(v, data); err != nil {
			t.Fatal(err)
		}
		if text := AppendText(nil, v, 1, time.UTC); string(text) != c.text || hex.EncodeToString(data) != c.binary {
			t.Errorf("%s %q is %x, and then %q", c.t, c.text, data, text)
		}
	}
}
