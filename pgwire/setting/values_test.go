package setting

import (
	"strings"
	"testing"

	"freshet/sql"
)

func TestWith(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"statement_timeout", "1500", "1500ms"},
		{"statement_timeout", "1.5 min", "90s"},
		{"statement_timeout", "86400s", "1d"},
		{"statement_timeout", "0h", "0"},
		{"statement_timeout", "-1", "22023"},
		{"statement_timeout", "30d", "22023"},
		{"statement_timeout", "1 week", "22023"},
		{"client_encoding", "'utf-8'", "UTF8"},
		{"client_encoding", "LATIN1", "0A000"},
		{"datestyle", "iso", "ISO, MDY"},
		{"datestyle", "ISO, DMY", "0A000"},
		{"extra_float_digits", "0", "0A000"},
		{"standard_conforming_strings", "true", "on"},
		{"standard_conforming_strings", "off", "0A000"},
		{"standard_conforming_strings", "maybe", "22023"},
		{"search_path", "$user, public", `"$user", public`},
		{"search_path", `Freshet,"My ""own"""`, `freshet, "My ""own"""`},
		{"search_path", "a b", "22023"},
		{"timezone", "america/new_york", "America/New_York"},
		{"timezone", "INTERVAL '-02:30'", "<-02:30>+02:30"},
		{"timezone", "INTERVAL '1 day'", "22023"},
		{"default_transaction_isolation", "REPEATABLE READ", "repeatable read"},
		{"default_transaction_isolation", "serializable", "0A000"},
		{"unbounded_state", "ignore", "22023"},
		{"server_encoding", "UTF8", "55P02"},
		{"work_mem", "1GB", "1GB"},
		{"work_mem", "much", "22023"},
		{"shared_buffer", "1GB", "42704"},
		{"app.tenant", "Acme", "Acme"},
	} {
		before := Defaults("ann")
		initial, _ := before.Get(c.name)
		var got string
		if after, err := before.With(c.name, c.text); err != nil {
			got = string(sql.AsError(err).Code)
		} else {
			got, _ = after.Get(c.name)
		}
		if now, _ := before.Get(c.name); got != c.want || now != initial {
			t.Errorf("%s = %q: got %q, want %q; the old values went from %q to %q", c.name, c.text, got, c.want, initial, now)
		}
	}
}

// RESET assigns what SHOW printed, so that must be taken, and mean the same.
func FuzzShownValueReadsBack(f *testing.F) {
	for i, d := range Definitions {
		f.Add(uint8(i), d.initial)
		f.Add(uint8(i), "5.5")
	}
	f.Fuzz(func(t *testing.T, index uint8, text string) {
		d := Definitions[int(index)%len(Definitions)]
		name := strings.ToLower(d.Name)
		first, err := Defaults("ann").With(name, text)
		if err != nil {
			if text == d.initial && d.assign != nil {
				t.Errorf("%s refuses its own default: %v", name, err)
			}
			return
		}
		shown, _ := first.Get(name)
		second, err := first.With(name, shown)
		if err != nil {
			t.Fatalf("%s = %q shows as %q, which is refused: %v", name, text, shown, err)
		}
		if again, _ := second.Get(name); again != shown || second.StatementTimeout != first.StatementTimeout {
			t.Errorf("%s = %q shows as %q, and then as %q", name, text, shown, again)
		}
	})
}
