//go:build integration

package fence

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/minio/minio-go/v7"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"freshet/cmd/blackbox/rig"
	"freshet/exec/connector"
	"freshet/sql/option"
	"freshet/sql/pgtest"
)

// steppingConn is the server's end of a connection. A client that is frozen
// before a request, or before it has seen the answer, looks the same from there.
type steppingConn struct {
	net.Conn
	step func()
}

func (c steppingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.step()
	}
	return n, err
}

func (c steppingConn) Write(p []byte) (int, error) {
	c.step()
	return c.Conn.Write(p)
}

// relay returns an address that leads to another through steppingConns.
func relay(t *testing.T, address string, step func()) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	context.AfterFunc(t.Context(), func() { listener.Close() })
	pass := func(to, from net.Conn) {
		defer context.AfterFunc(t.Context(), func() { from.Close() })()
		_, _ = io.Copy(to, from)
		to.Close()
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", address)
			if err != nil {
				client.Close()
				continue
			}
			go pass(server, steppingConn{client, step})
			go pass(steppingConn{client, step}, server)
		}
	}()
	return listener.Addr().String()
}

// objectRows returns the rows of the visible CSV files in a folder of the store.
func objectRows(t *testing.T, store *rig.Store, folder string) (rows []string) {
	for o := range store.Client.ListObjectsIter(t.Context(), rig.Bucket, minio.ListObjectsOptions{Prefix: folder + "/part-"}) {
		check(t, o.Err)
		object, err := store.Client.GetObject(t.Context(), rig.Bucket, o.Key, minio.GetObjectOptions{})
		check(t, err)
		data, err := io.ReadAll(object)
		object.Close()
		check(t, err)
		rows = append(rows, strings.Fields(string(data))[1:]...)
	}
	return rows
}

func raceInStore(t *testing.T, store *rig.Store) {
	transport := &http.Transport{}
	defer transport.CloseIdleConnections()
	var steps [nextReign + 1]atomic.Pointer[func()]
	var endpoints [nextReign + 1]string
	for reign := formerReign; reign <= nextReign; reign++ {
		proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: store.Address})
		proxy.Transport = transport
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			step := *steps[reign].Load()
			step()
			answer := httptest.NewRecorder()
			proxy.ServeHTTP(answer, r)
			if r.Method == http.MethodGet { // what it has learnt grows stale
				step()
			}
			maps.Copy(w.Header(), answer.Header())
			w.WriteHeader(answer.Code)
			_, _ = answer.Body.WriteTo(w)
		}))
		defer server.Close()
		endpoints[reign] = server.URL
	}
	raceEverywhere(t, stride(47), false, func(name string) target {
		return target{
			sink: func(reign *connector.Reign, step func()) (connector.Sink, error) {
				steps[reign.Generation].Store(&step)
				return newSink(reign, relation("s3", "csv", option.Set{
					"path": "s3://" + rig.Bucket + "/" + name, "endpoint": endpoints[reign.Generation], "access_key_id": rig.AccessKey, "secret_access_key": rig.SecretKey,
				}), name)
			},
			rows: func() []string { return objectRows(t, store, name) },
		}
	})
}

// column returns the first values of the last statement's rows.
func column(t *testing.T, conn *pgconn.PgConn, text string) (values []string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	results, err := conn.Exec(ctx, text).ReadAll()
	check(t, err)
	for _, row := range results[len(results)-1].Rows {
		values = append(values, string(row[0]))
	}
	return values
}

func TestPostgres(t *testing.T) {
	t.Parallel()
	pg := pgtest.Start(t)
	conn := pg.Connect(t)
	direct, err := url.Parse(pg.URL)
	check(t, err)
	raceEverywhere(t, stride(11), false, func(name string) target {
		sinkAt := func(reign *connector.Reign, u url.URL) (connector.Sink, error) {
			return newSink(reign, relation("postgres", "", option.Set{"url": u.String(), "sslmode": "disable", "table": name}), name)
		}
		created, err := sinkAt(nil, *direct)
		check(t, err)
		check(t, created.(connector.RemoteSink).Check(t.Context()))
		return target{
			sink: func(reign *connector.Reign, step func()) (connector.Sink, error) {
				u := *direct
				if reign.Generation == formerReign {
					u.Host = relay(t, u.Host, step)
				}
				return sinkAt(reign, u)
			},
			rows: func() []string { return column(t, conn, "SELECT v FROM "+name+" ORDER BY v") },
		}
	})
}

// steppingListener gives its connections the step that is set when they come, if any.
type steppingListener struct {
	net.Listener
	step *atomic.Pointer[func()]
}

func (l steppingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if step := l.step.Load(); err == nil && step != nil {
		conn = steppingConn{conn, *step}
	}
	return conn, err
}

func TestKafka(t *testing.T) {
	t.Parallel()
	var formerStep atomic.Pointer[func()]
	brokers, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.ListenFn(func(network, address string) (net.Listener, error) {
		listener, err := net.Listen(network, address)
		return steppingListener{listener, &formerStep}, err
	}))
	check(t, err)
	defer brokers.Close()
	admin, err := kgo.NewClient(kgo.SeedBrokers(brokers.ListenAddrs()...))
	check(t, err)
	defer admin.Close()
	raceEverywhere(t, stride(23), false, func(name string) target {
		formerStep.Store(nil)
		_, err := kadm.NewClient(admin).CreateTopic(t.Context(), 1, 1, nil, name)
		check(t, err)
		return target{
			sink: func(reign *connector.Reign, step func()) (connector.Sink, error) {
				if formerStep.Store(nil); reign.Generation == formerReign {
					formerStep.Store(&step)
				}
				return newSink(reign, relation("kafka", "json", option.Set{"brokers": brokers.ListenAddrs()[0], "topic": name}), name)
			},
			rows: func() (rows []string) {
				reader, err := kgo.NewClient(kgo.SeedBrokers(brokers.ListenAddrs()...), kgo.ConsumeTopics(name), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
				check(t, err)
				defer reader.Close()
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				for ctx.Err() == nil && !slices.Contains(rows, "e6") {
					for _, record := range reader.PollFetches(ctx).Records() {
						var row struct{ V string }
						check(t, json.Unmarshal(record.Value, &row))
						rows = append(rows, row.V)
					}
				}
				return rows
			},
		}
	})
}
