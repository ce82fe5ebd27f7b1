package pgwire

import (
	"fmt"
	"io"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

func TestEncryptionIsDeclined(t *testing.T) {
	p := dial(t, start(t))
	for _, request := range []pgproto3.FrontendMessage{&pgproto3.GSSEncRequest{}, &pgproto3.SSLRequest{}} {
		packet, _ := request.Encode(nil)
		p.write(string(packet))
		answer := make([]byte, 1)
		if _, err := io.ReadFull(p.socket, answer); err != nil || answer[0] != 'N' {
			t.Fatalf("%T: got %q, %v", request, answer, err)
		}
	}
	p.exchange("FATAL 0A000, closed", &pgproto3.SSLRequest{})
}

func TestStartupPackets(t *testing.T) {
	address := start(t)
	for _, c := range []struct {
		version    uint32
		parameters map[string]string
		want       string
	}{
		{3 << 16, map[string]string{"user": "ann"}, "AuthenticationOk"},
		{3<<16 | 9999, map[string]string{"user": "ann"}, "NegotiateProtocolVersion, AuthenticationOk"},
		{3 << 16, map[string]string{"user": "ann", "_pq_.new": "on"}, "NegotiateProtocolVersion, AuthenticationOk"},
		{2 << 16, map[string]string{"user": "ann"}, "FATAL 0A000"},
		{3 << 16, map[string]string{"database": "shop"}, "FATAL 28000"},
		{3 << 16, map[string]string{"user": "ann", "replication": "database"}, "FATAL 0A000"},
		{3 << 16, map[string]string{"user": "ann", "TimeZone": "Nowhere"}, "FATAL 22023"},
		{3 << 16, map[string]string{"user": "ann", "options": "-x"}, "FATAL 42601"},
	} {
		dial(t, address).exchange(c.want, &pgproto3.StartupMessage{ProtocolVersion: c.version, Parameters: c.parameters})
	}
	browser := dial(t, address)
	browser.write("GET ")
	browser.exchange("FATAL 08P01, closed")
}

func TestStartupSettingsAreTheDefaults(t *testing.T) {
	conn, err := tryConnect(t, start(t), "timezone=Asia/Tokyo&max_protocol_version=3.2&options=-c%20statement_timeout%3D5min")
	if err != nil {
		t.Fatal(err)
	}
	wantValue(t, conn, "5min ann shop", "SELECT concat_ws(' ', current_setting('statement_timeout'), current_user, current_database())")
	p := newPeer(t, conn.PgConn().Conn())
	p.exchange("SET, TimeZone=UTC, ready I", query("SET TIME ZONE 'UTC'"))
	p.exchange("BEGIN, RESET, TimeZone=Asia/Tokyo, ready T", query("BEGIN; RESET ALL"))
	p.exchange("ROLLBACK, TimeZone=UTC, ready I", query("ROLLBACK"))
	p.exchange("SET, COMMIT, ready I", query("SET client_min_messages = error; COMMIT"))
}

func TestOptions(t *testing.T) {
	settings := map[string]string{"timezone": "UTC"}
	err := addOptions(settings, ` -c a.b=1  -ca.b=2 --application-name=my\ app\\ -c TimeZone=CET`)
	if got, want := fmt.Sprint(settings), `map[a.b:2 application_name:my app\ timezone:UTC]`; err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func FuzzParseLogin(f *testing.F) {
	f.Add("user\x00ann\x00options\x00-c a=b --c=\\ \x00\x00")
	f.Add("\x00")
	f.Fuzz(func(t *testing.T, body string) {
		if login, _, err := parseLogin(body); err == nil && (login.User == "" || login.Database == "") {
			t.Errorf("accepted %+v", login)
		}
	})
}
