//go:build integration

package main

import (
	"strings"
	"syscall"
	"testing"
)

func TestPsqlOverTLS(t *testing.T) {
	flags, certificate := selfSigned(t)
	c := newCast(t, flags...)
	run := func(password, script string) string {
		target := "postgres://ann@" + c.Addr + "/any?sslmode=verify-full&channel_binding=require&sslrootcert=" + certificate
		cmd := psql(t, target)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // without a terminal, \password reads the script
		cmd.Env, cmd.Stdin = append(cmd.Environ(), "PGPASSWORD="+password), strings.NewReader(script)
		output, _ := cmd.CombinedOutput() // it says what failed
		return string(output)
	}
	for _, step := range []struct{ password, script, want string }{
		{"wrong", "", `password authentication failed for user "ann"`},
		{"ann", "\\password\n\u2168 \u00e9\n\u2168 \u00e9\n\\conninfo\n", "SSL connection"},
		{"ann", "", "password authentication failed"},
		{"IX e\u0301", "ALTER USER ann PASSWORD '\u2167\u00a0'; SELECT 'in as ' || current_user;", "in as ann"},
		{"VIII ", "SELECT 'in as ' || current_user;", "in as ann"},
	} {
		if got := run(step.password, step.script); !strings.Contains(got, step.want) {
			t.Fatalf("%+v: got %s", step, got)
		}
	}
}
