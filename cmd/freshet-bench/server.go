package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"

	"freshet/cmd/blackbox/launch"
	"freshet/cmd/freshet-bench/nexmark"
)

// server is a fresh process on an empty data directory, with a connection to it.
type server struct {
	*launch.Process
	conn     *pgconn.PgConn
	data     string
	profiled bool
}

// withServer runs work on a server whose connectors see the folder files. It has
// its default settings, unless oneCore confines it to one worker and one thread.
func (b *bench) withServer(ctx context.Context, files string, oneCore bool, work func(*server) error) (err error) {
	s := &server{profiled: b.profiles != ""}
	if s.data, err = os.MkdirTemp(b.scratch, "data-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(s.data)) }()
	settleDisk()
	cmd := exec.CommandContext(ctx, b.binary, launch.ServeArgs(s.data, files)...)
	cmd.Env = plainEnv()
	workers := b.workers
	if oneCore {
		workers, cmd.Env = 1, append(cmd.Env, "GOMAXPROCS=1")
	}
	cmd.Args = append(cmd.Args, "--workers", fmt.Sprint(workers))
	if s.profiled {
		cmd.Args = append(cmd.Args, "--cpu-profile", filepath.Join(b.profiles, filepath.Base(s.data)+".prof"))
	}
	var log launch.Log
	if s.Process, err = launch.Start(cmd, &log); err != nil {
		return fmt.Errorf("%w\n%s", err, log.String())
	}
	defer func() {
		if err = errors.Join(err, s.stop()); err != nil {
			err = fmt.Errorf("%w\nthe server's log:\n%s", err, log.String())
		}
	}()
	if s.conn, err = s.connect(ctx); err != nil {
		return err
	}
	defer s.conn.Close(ctx)
	return work(s)
}

// plainEnv is the environment without what would change a server's settings.
func plainEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "FRESHET_") })
}

// withSources is withServer for a server that knows the sources of a data set.
func (b *bench) withSources(ctx context.Context, d nexmark.DataSet, oneCore bool, work func(*server) error) error {
	dir, err := b.folder(d)
	if err != nil {
		return err
	}
	return b.withServer(ctx, dir, oneCore, func(s *server) error {
		if err := s.run(ctx, nexmark.Freshet.Schema()); err != nil {
			return err
		}
		return work(s)
	})
}

// stop kills the server, which spares its last checkpoint, unless it has a profile to write.
func (s *server) stop() error {
	if s.profiled {
		return s.End(syscall.SIGTERM)
	}
	return s.Kill()
}

func (s *server) connect(ctx context.Context) (*pgconn.PgConn, error) {
	return pgconn.Connect(ctx, "postgres://freshet@"+s.Addr+"/freshet?sslmode=disable")
}

// run sends the statements of some scripts one by one.
func (s *server) run(ctx context.Context, scripts ...string) error {
	for statement := range strings.SplitSeq(strings.Join(scripts, ";\n"), ";\n") {
		if _, err := s.column(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// column returns the first value of each row of a statement.
func (s *server) column(ctx context.Context, statement string) (values []string, err error) {
	results, err := s.conn.Exec(ctx, statement).ReadAll()
	if err != nil {
		return nil, fmt.Errorf("%w, in: %s", err, statement)
	}
	for _, result := range results {
		for _, row := range result.Rows {
			values = append(values, string(row[0]))
		}
	}
	return values, nil
}

func createView(name, query string) string {
	return "CREATE MATERIALIZED VIEW " + name + " AS " + query
}

func createSink(name, query string) string {
	return "CREATE SINK " + name + " AS " + query + " WITH (connector = 'blackhole')"
}

// settleDisk finishes what earlier runs have written and deleted, which would stall this one's syncs.
func settleDisk() { _ = exec.Command("sync").Run() } // without it, figures are only noisier
