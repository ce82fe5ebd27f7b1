package pgcatalog

import (
	"strings"
	"testing"

	"freshet/sql/types"
)

func FuzzNames(f *testing.F) {
	for _, seed := range []string{`a."b""c" . d`, `"`, "abs(int4)", "+(NONE,int)", "numeric(3,1)[]", "(", "é$1 x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if name, rest, ok := cutIdent(text); ok && (name == "" || len(rest) >= len(text) || !strings.HasSuffix(text, rest)) {
			t.Errorf("cutIdent(%q) = %q, %q", text, name, rest)
		}
		if oid, err := findType(text); err == nil {
			if again, err := findType(formatType(oid, -1, false)); err != nil || again != oid {
				t.Errorf("type %q is %d, whose name gives %d, %v", text, oid, again, err)
			}
		}
		for _, kind := range []types.ID{types.RegProcedure, types.RegOperator} {
			if oid, err := findRoutine(kind, text); err == nil {
				if again, err := findRoutine(kind, routineName(routineByOID(oid), kind)); err != nil || again != oid {
					t.Errorf("%q is %d, whose name gives %d, %v", text, oid, again, err)
				}
			}
		}
	})
}
