package postgres

import (
	"fmt"
	"strings"
	"testing"

	"freshet/sql"
	"freshet/sql/option"
)

func TestRead(t *testing.T) {
	for _, c := range []struct {
		options option.Set
		want    string
	}{
		{option.Set{"url": "postgres://app@db/shop", "table": "Orders"}, `app@db:5432/shop  prefer "public"."orders"`},
		{option.Set{"url": "postgresql://app:p%40ss@[::1]:6000?sslmode=require", "table": `s."A""b.c"`}, `app@[::1]:6000/app p@ss require "s"."A""b.c"`},
		{option.Set{"url": "postgres://a:old@db/d", "password": "new", "schema.name": "S", "table.name": "T"}, `a@db:5432/d new prefer "S"."T"`},
		{option.Set{"hostname": "db", "username": "a", "database.name": "d", "ssl.mode": "disabled", "table": "t"}, `a@db:5432/d  disable "public"."t"`},
		{option.Set{"url": "postgres:///d", "user": "a", "table": "t"}, "the options must name a host and a user"},
		{option.Set{"url": "postgres://db/d", "table": "t"}, "the options must name a host and a user"},
		{option.Set{"url": "postgres://a@db/d?passfile=x", "table": "t"}, `unknown parameter "passfile" in option "url"`},
		{option.Set{"url": "postgres://a@db/d", "table": "t; DROP TABLE u"}, `invalid value "t; DROP TABLE u" for option "table"`},
		{option.Set{"url": "postgres://a@db/d"}, `option "table" is required`},
	} {
		s, name, err := Read(option.Read(c.options))
		got := fmt.Sprint(s, " ", s.password, " ", s.sslMode, " ", name.SQL())
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%v: got %s, want %s", c.options, got, c.want)
		}
	}
}

func TestUnescapedPasswordIsNotRepeated(t *testing.T) {
	for _, password := range []string{"hunter2%", "12/hunter2", "12?hunter2", "12#hunter2", "hunter2 x", "hunter2/x"} {
		_, _, err := Read(option.Read(option.Set{"url": "postgres://app:" + password + "@db/shop", "user": "app", "table": "t"}))
		if err == nil || strings.Contains(fmt.Sprint(*sql.AsError(err)), "hunter2") {
			t.Errorf("%s: got %v", password, err)
		}
	}
}

func TestEnvironmentPlaysNoPart(t *testing.T) {
	for _, name := range []string{
		"HOST", "PORT", "DATABASE", "USER", "PASSWORD", "PASSFILE", "APPNAME", "CONNECT_TIMEOUT", "SSLMODE", "SSLKEY", "SSLCERT", "SSLCERTMODE", "SSLSNI",
		"SSLROOTCERT", "SSLPASSWORD", "SSLNEGOTIATION", "TARGETSESSIONATTRS", "TZ", "OPTIONS", "MINPROTOCOLVERSION", "MAXPROTOCOLVERSION", "CHANNELBINDING", "REQUIREAUTH",
	} {
		t.Setenv("PG"+name, "leaked")
	}
	s, _, err := Read(option.Read(option.Set{"url": "postgres://app@db/shop", "table": "t"}))
	if err != nil {
		t.Fatal(err)
	}
	c, err := s.config()
	if err != nil {
		t.Fatal(err)
	}
	if text := fmt.Sprintf("%+v", *c); strings.Contains(text, "leaked") || c.Password != "" || c.Host != "db" {
		t.Errorf("got %s", text)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("postgres://a:b@c:1/d?sslmode=disable", `s."t"`)
	f.Fuzz(func(t *testing.T, url, table string) {
		_, name, err := Read(option.Read(option.Set{"url": url, "table": table}))
		if names := SplitNames(name.SQL(), "."); err == nil && (len(names) != 2 || name != Name{names[0], names[1]}) {
			t.Errorf("%q is quoted as %s, which reads as %q", table, name.SQL(), names)
		}
	})
}
