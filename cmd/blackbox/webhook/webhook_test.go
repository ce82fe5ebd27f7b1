//go:build integration

package webhook

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"freshet/cmd/blackbox"
)

func TestMain(m *testing.M) { blackbox.Main(m) }

// service applies upserts, once for each idempotency key.
type service struct {
	t *testing.T

	mu      sync.Mutex
	trouble func(http.ResponseWriter)
	bodies  map[string]string
	rows    map[string]string
	applied map[string]bool // by epoch and row
	repeats int
}

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		return // the server was killed
	}
	if r.Header.Get("Authorization") != "Bearer open-sesame" {
		http.Error(w, "who are you?", http.StatusUnauthorized)
		return
	}
	key := r.Header.Get("Idempotency-Key")
	if first, repeated := s.bodies[key]; repeated {
		if s.repeats++; first != string(body) {
			s.t.Errorf("one key for both %s and %s", first, body)
		}
	} else {
		s.bodies[key] = string(body)
		s.apply(r.Header.Get("Freshet-Epoch"), body)
	}
	if s.trouble != nil {
		s.trouble(w)
	}
}

func (s *service) apply(epoch string, body []byte) {
	var changes []struct{ Key, Value json.RawMessage }
	if err := json.Unmarshal(body, &changes); err != nil || len(changes) > 7 {
		s.t.Errorf("%s: %v", body, err)
	}
	for _, c := range changes {
		if s.applied[epoch+string(c.Key)] {
			s.t.Errorf("the change of %s in epoch %s came again under another idempotency key", c.Key, epoch)
		}
		s.applied[epoch+string(c.Key)] = true
		if s.rows[string(c.Key)] = string(c.Value); string(c.Value) == "null" {
			delete(s.rows, string(c.Key))
		}
	}
}

func (s *service) set(trouble func(http.ResponseWriter)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trouble = trouble
}

func start(t *testing.T, token string) (*blackbox.Server, *service, *httptest.Server) {
	s := &service{t: t, bodies: map[string]string{}, rows: map[string]string{}, applied: map[string]bool{}}
	far, server := httptest.NewServer(s), blackbox.Start(t)
	t.Cleanup(far.Close)
	server.Connect().Must(`CREATE TABLE t (n int) WITH (connector = 'generator', rows_per_second = 2000, rows = 8000, fields.n.min = 0, fields.n.max = 49);
		CREATE TABLE more (n int);
		CREATE MATERIALIZED VIEW v AS SELECT n, count(*) AS c FROM (SELECT n FROM t UNION ALL SELECT n FROM more) u GROUP BY n HAVING count(*) % 3 <> 0;
		CREATE SINK k FROM v WITH (connector = 'webhook', url = '` + far.URL + `', batch_rows = 7, header.authorization = 'Bearer ` + token + `') FORMAT UPSERT`)
	return server, s, far
}

func (s *service) expectView(conn *blackbox.Conn) {
	s.t.Helper()
	for conn.Must("SELECT count(*) FROM t").Rows[0] != "8000" {
		time.Sleep(50 * time.Millisecond)
	}
	want := conn.Must(`FLUSH; SELECT '{"n":' || n || ',"c":' || c || '}' AS j FROM v ORDER BY j`).Rows
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := slices.Sorted(maps.Values(s.rows)); !slices.Equal(got, want) {
		s.t.Errorf("the service holds %v, and the view %v", got, want)
	}
}

func TestNothingIsLostAcrossKillsAndOutages(t *testing.T) {
	t.Parallel()
	server, s, far := start(t, "open-sesame")
	s.set(func(w http.ResponseWriter) {
		switch rand.N(20) {
		case 0:
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusTooManyRequests)
		case 1:
			panic(http.ErrAbortHandler) // it has the request, but its answer is lost
		}
	})
	for i := range 8 {
		time.Sleep(rand.N(400 * time.Millisecond))
		far.CloseClientConnections()
		server.Crash()
		server.Flags = []string{"--workers", fmt.Sprint(1 + i%3)}
		server.Start()
	}
	s.set(nil)
	if s.expectView(server.Connect()); s.repeats == 0 {
		t.Error("no request was repeated, so the keys were not tried")
	}
}

func TestNothingIsLostAcrossRestartsOfTheService(t *testing.T) {
	t.Parallel()
	server, s, far := start(t, "open-sesame")
	conn := server.Connect()
	for i := range 3 {
		time.Sleep(rand.N(300 * time.Millisecond))
		far.CloseClientConnections()
		far.Close()
		conn.Must(fmt.Sprintf("INSERT INTO more VALUES (%d); CHECKPOINT", 100+i)) // in case the generator has ended
		awaitState(t, conn, "failing")
		listener, err := net.Listen("tcp", far.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		far = &httptest.Server{Listener: listener, Config: &http.Server{Handler: s}}
		far.Start()
		t.Cleanup(far.Close)
		awaitState(t, conn, "running")
	}
	s.expectView(conn)
}

func awaitState(t *testing.T, conn *blackbox.Conn, state string) {
	t.Helper()
	for began := time.Now(); conn.Must("SELECT state FROM freshet.sinks").Rows[0] != state; time.Sleep(20 * time.Millisecond) {
		if time.Since(began) > blackbox.Patience {
			t.Fatalf("the sink is not %s", state)
		}
	}
}

func TestRefusalIsShownAndMended(t *testing.T) {
	t.Parallel()
	server, s, far := start(t, "wrong-word")
	conn := server.Connect()
	awaitState(t, conn, "failing")
	if _, err := conn.Run("FLUSH", ""); err == nil || !strings.Contains(err.Error(), "401 Unauthorized") {
		t.Errorf("FLUSH: %v", err)
	}
	if shown := conn.Must("SHOW CREATE SINK k").Rows[0] + server.Log(); strings.Contains(shown, "wrong-word") {
		t.Errorf("the token is shown: %s", shown)
	}
	conn.Must("ALTER SINK k SET (header.authorization = 'Bearer open-sesame')")
	s.expectView(conn)

	far.Close()
	for options, want := range map[string]string{
		"url = '" + far.URL + "'": "08006", "url = 'file:///x'": "22023", "url = '" + far.URL + `', header.x = E'a\nb: c'`: "22023",
	} {
		if _, err := conn.Run("CREATE SINK other FROM v WITH (connector = 'webhook', "+options+")", ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", options, err, want)
		}
	}
}
