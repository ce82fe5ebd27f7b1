package pgwire

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http/httptest"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"freshet/sql"
)

func TestRefuse(t *testing.T) {
	certified := httptest.NewUnstartedServer(nil)
	certified.StartTLS()
	certified.Close()
	secure := &tls.Config{Certificates: certified.TLS.Certificates}
	for mode, secure := range map[string]*tls.Config{"disable": secure, "require": secure, "prefer": nil} {
		config, err := pgconn.ParseConfig("postgres://u@127.0.0.1/d?sslmode=" + mode)
		if err != nil {
			t.Fatal(err)
		}
		config.DialFunc = func(context.Context, string, string) (net.Conn, error) {
			client, server := net.Pipe()
			go func() {
				defer server.Close()
				Refuse(server, secure, sql.Errorf(sql.CannotConnectNow, sql.NoPos, "not now"))
			}()
			return client, nil
		}
		_, err = pgconn.ConnectConfig(t.Context(), config)
		if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != "57P03" {
			t.Errorf("%s: %v", mode, err)
		}
	}
}
