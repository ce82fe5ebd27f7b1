package fn

import (
	"slices"
	"strings"
	"testing"
	"time"

	"freshet/sql"
	"freshet/sql/form"
	"freshet/sql/types"
	"freshet/sql/vec"
)

// callIn returns the text or SQLSTATE of a call whose arguments are untyped literals.
func callIn(t *testing.T, env *Env, name string, args ...string) string {
	t.Helper()
	r, err := Resolve(name, slices.Repeat(sig{types.Of(types.Unknown)}, len(args)))
	if err != nil {
		t.Fatal(err)
	}
	c := Call{Env: env, Rows: 1, Constant: make([]bool, len(args)), Out: vec.New(r.ResultType)}
	for i, text := range args {
		c.Args = append(c.Args, vec.New(r.ArgTypes[i]))
		if err := form.ParseText(c.Args[i], []byte(text), env.Zone); err != nil {
			t.Fatal(err)
		}
	}
	switch c.Invoke(r.New(), !r.SeesNulls); {
	case len(c.Errors) > 0:
		return string(sql.AsError(c.Errors[0].Err).Code)
	case c.Out.IsNull(0):
		return "NULL"
	}
	return string(form.AppendText(nil, c.Out, 0, env.Zone))
}

func TestSessionFunctions(t *testing.T) {
	settings := map[string]string{
		"current_user": "ann", "current_database": "shop", "backend_pid": "42",
	}
	start, canceled := time.Date(2024, 3, 1, 23, 30, 0, 0, time.UTC), make(chan struct{})
	close(canceled)
	env := &Env{
		Zone: time.FixedZone("", 3600), Now: start, StatementStart: start.Add(time.Second), Epoch: 7, Canceled: canceled,
		Schemas: []string{`My, "own"`, "public"},
		Setting: func(name string) (string, bool) { value, ok := settings[name]; return value, ok },
	}
	for call, want := range map[string]string{
		"current_user":                "ann",
		"current_catalog":             "shop",
		"pg_backend_pid":              "42",
		"current_epoch":               "7",
		"current_schema":              `My, "own"`,
		"current_schemas true":        `{pg_catalog,"My, \"own\"",public}`,
		"current_setting BACKEND_PID": "42",
		"current_setting nothing":     "42704",
		"current_setting nothing yes": "NULL",
		"now":                         "2024-03-02 00:30:00+01",
		"statement_timestamp":         "2024-03-02 00:30:01+01",
		"localtimestamp":              "2024-03-02 00:30:00",
		"localtime":                   "00:30:00",
		"current_date":                "2024-03-02",
		"pg_sleep -1":                 "",
		"pg_sleep 3600":               "57014",
	} {
		words := strings.Fields(call)
		if got := callIn(t, env, words[0], words[1:]...); got != want {
			t.Errorf("%s: got %q, want %q", call, got, want)
		}
	}
	if a, b := callIn(t, env, "gen_random_uuid"), callIn(t, env, "gen_random_uuid"); a == b || a[14] != '4' {
		t.Errorf("%s and %s are not two random UUIDs", a, b)
	}
}
