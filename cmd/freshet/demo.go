package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"freshet/cmd/freshet/sample"
)

const (
	demoSubscription = `COPY (SUBSCRIBE sales) TO STDOUT`
	demoRowFormat    = "%6s %5s  %-23s %-8s %7s %10s\n"
	// demoFlushTimeout bounds the wait for the sink once the demo is to end.
	demoFlushTimeout = 30 * time.Second
)

func demoCommand() *cobra.Command {
	var length time.Duration
	c := &cobra.Command{
		Use:   "demo",
		Short: "Watch a windowed view of generated events, on a throwaway server",
		Args:  cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			if length < 0 {
				return errors.New("--for must not be negative")
			}
			dir, err := os.MkdirTemp("", "freshet-demo-")
			if err != nil {
				return err
			}
			d := demo{out: c.OutOrStdout(), dir: dir, length: length}
			return errors.Join(d.run(c.Context()), os.RemoveAll(dir))
		},
	}
	c.Flags().DurationVar(&length, "for", 0, "how long to show changes, such as 10s; by default until Ctrl-C")
	return c
}

// demo is an ordinary client of a server in the same process.
type demo struct {
	out     io.Writer
	dir     string
	length  time.Duration
	address string
	console string
}

func (d *demo) run(ctx context.Context) error {
	o := defaultServeOptions()
	o.data, o.files = filepath.Join(d.dir, "data"), d.dir
	log := newLog(zerolog.WarnLevel)
	n, err := listen(o, log)
	if err != nil {
		o.listen, o.http = "127.0.0.1:0", "127.0.0.1:0"
		if n, err = listen(o, log); err != nil {
			return err
		}
	}
	d.address, d.console = n.sqlListener.Addr().String(), n.webListener.Addr().String()

	// The server outlasts Ctrl-C, so that the sink can be flushed.
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan error)
	go func() { stopped <- n.run(serving) }()
	if err = d.declare(context.WithoutCancel(ctx)); err == nil {
		err = d.follow(ctx)
	}
	if err == nil {
		err = d.reportSink(context.WithoutCancel(ctx))
	}
	stop()
	return errors.Join(<-stopped, err)
}

func (d *demo) connected(ctx context.Context, work func(*pgconn.PgConn) error) error {
	conn, err := pgconn.Connect(ctx, "postgres://freshet@"+d.address+"/freshet?sslmode=disable")
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return work(conn)
}

func (d *demo) declare(ctx context.Context) error {
	fmt.Fprintf(d.out, "Freshet is running in %s, which is removed at the end.\n\n", d.dir)
	return d.connected(ctx, func(conn *pgconn.PgConn) error {
		for _, statement := range sample.Statements {
			fmt.Fprintf(d.out, "%s;\n\n", statement)
			if err := conn.Exec(ctx, statement).Close(); err != nil {
				return err
			}
		}
		return nil
	})
}

func (d *demo) follow(ctx context.Context) error {
	host, port, err := net.SplitHostPort(d.address)
	if err != nil {
		return err
	}
	fmt.Fprintf(d.out, `Watch it in the console at http://%s, or join in from another terminal and build on it:

  psql -h %s -p %s
  CREATE MATERIALIZED VIEW totals AS SELECT product, sum(revenue) FROM sales GROUP BY product;
  COPY (SUBSCRIBE totals) TO STDOUT;

Each window appears below as it closes. Ctrl-C ends the demo.

%s;
`, d.console, host, port, demoSubscription)
	fmt.Fprintf(d.out, demoRowFormat, "epoch", "diff", "window_start", "product", "orders", "revenue")
	if d.length > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, d.length)
		defer cancel()
	}
	err = d.connected(ctx, func(conn *pgconn.PgConn) error {
		_, err := conn.CopyTo(ctx, changelogTable{d.out}, demoSubscription)
		return err
	})
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// changelogTable aligns rows of COPY text, which come one to a Write.
type changelogTable struct{ out io.Writer }

func (t changelogTable) Write(row []byte) (int, error) {
	var values []any
	for value := range strings.SplitSeq(strings.TrimSuffix(string(row), "\n"), "\t") {
		values = append(values, value)
	}
	_, err := fmt.Fprintf(t.out, demoRowFormat, values...)
	return len(row), err
}

func (d *demo) reportSink(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, demoFlushTimeout)
	defer cancel()
	if err := d.connected(ctx, func(conn *pgconn.PgConn) error { return conn.Exec(ctx, "FLUSH").Close() }); err != nil {
		return err
	}
	folder := filepath.Join(d.dir, "sales")
	files, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	var lines int
	var last []byte
	for _, file := range files {
		if strings.ContainsAny(file.Name()[:1], "._") { // not yet whole
			continue
		}
		text, err := os.ReadFile(filepath.Join(folder, file.Name()))
		if err != nil {
			return err
		}
		for last = range bytes.Lines(text) {
			lines++
		}
	}
	fmt.Fprintf(d.out, "\nThe sink wrote %d changes to sales/.\n", lines)
	if lines > 0 {
		fmt.Fprintf(d.out, "The last: %s", last)
	}
	return nil
}
