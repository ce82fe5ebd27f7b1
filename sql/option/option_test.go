package option

import (
	"strings"
	"testing"
	"time"

	"freshet/sql"
)

func TestReader(t *testing.T) {
	for _, test := range []struct {
		set  Set
		want string // in the message or the hint
	}{
		{Set{"path": "a", "follow": "OFF", "rows": "5", "every": "2 minutes", "unit": "Seconds"}, ""},
		{Set{}, `"path" is required`},
		{Set{"pth": "a"}, `Did you mean "path"?`},
		{Set{"path": "a", "zzzzzz": "1"}, "The options here are every, follow, path, rows, unit."},
		{Set{"path": "a", "follow": "maybe"}, "true or false"},
		{Set{"path": "a", "rows": "11"}, "from 1 to 10"},
		{Set{"path": "a", "every": "-1 second"}, "a positive interval"},
		{Set{"path": "a", "unit": "days"}, "one of seconds, hours"},
	} {
		r := Read(test.set)
		path, follow, rows := r.Required("path"), r.Bool("follow", true), r.Int("rows", 1, 1, 10)
		every, unit := r.Duration("every", time.Second), r.Choice("unit", "hours", "seconds", "hours")
		err := r.Finish()
		if test.want == "" {
			if err != nil || path != "a" || follow || rows != 5 || every != 2*time.Minute || unit != "seconds" {
				t.Errorf("%v: got %v %v %v %v %v (%v)", test.set, path, follow, rows, every, unit, err)
			}
			continue
		}
		if err == nil {
			t.Errorf("%v was accepted", test.set)
		} else if e := sql.AsError(err); e.Code != sql.InvalidParameterValue || !strings.Contains(e.Message+" "+e.Hint, test.want) {
			t.Errorf("%v: got %+v, want %q", test.set, e, test.want)
		}
	}
}

func TestSpelling(t *testing.T) {
	r := Read(Set{"b": "1"})
	if got := r.String(r.Spelling("a", "b"), ""); got != "1" || r.Finish() != nil {
		t.Errorf("by the other name: %q, %v", got, r.Finish())
	}
	r = Read(Set{"a": "1", "b": "2"})
	if r.Lookup(r.Spelling("a", "b")); r.Finish() == nil {
		t.Error("both names were taken")
	}
}
