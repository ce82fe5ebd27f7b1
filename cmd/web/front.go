package web

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"github.com/rs/zerolog"

	"freshet/exec/cluster/door"
)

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
			Rewrite: func(p *httputil.ProxyRequest) { p.Out.URL.Scheme, p.Out.URL.Host = "http", "leader" },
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
