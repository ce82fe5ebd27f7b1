package web

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"github.com/rs/zerolog"

	"freshet/exec"
	"freshet/exec/cluster/door"
)

// ServeBehind answers what the fronts of all nodes pass to a leader, until ctx ends. It
// is attached from the start, since their requests have been waiting for it.
func ServeBehind(ctx context.Context, d *door.Door, engine *exec.Engine, log zerolog.Logger) (stop func()) {
	s := &Server{log: log}
	detach := s.Attach(ctx, engine)
	s.start(s.routes(), d.Listen(ctx, engine.Leading), nil)
	return func() {
		detach()
		s.Close()
	}
}

// ServeFront is Serve for the port of a cluster's node. It answers the probes, and
// passes every other request through a door to the Server of the leader.
func ServeFront(listener net.Listener, secure *tls.Config, log zerolog.Logger, ready func() bool, d *door.Door) *Server {
	s := &Server{log: log}
	mux := probes(ready)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		conn := connOf(r)
		client := door.Client{Address: conn.RemoteAddr().(*net.TCPAddr).AddrPort(), Exposed: exposed(conn)}
		_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // the leader knows which requests may last
		(&httputil.ReverseProxy{
			Rewrite: func(p *httputil.ProxyRequest) {
				p.Out.URL.Scheme, p.Out.URL.Host = "http", "leader"
				p.Out.URL.RawQuery = p.In.URL.RawQuery // the proxy would drop in silence the options that do not parse
				p.Out.Header.Del("Expect")             // this server answers it
			},
			Transport: &http.Transport{
				DisableKeepAlives: true, DisableCompression: true,
				DialContext: func(context.Context, string, string) (net.Conn, error) { return d.Dial(r.Context(), client) },
			},
			FlushInterval: -1, ErrorLog: s.http.ErrorLog,
			ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { s.fail(w, errNoLeader) },
		}).ServeHTTP(w, r)
	})
	s.start(mux, listener, secure)
	return s
}
