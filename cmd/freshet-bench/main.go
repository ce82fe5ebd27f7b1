// Freshet-bench measures a freshet binary on NEXMark, alone, beside Apache Flink
// or as a cluster.
//
// It generates the data, checks the answers against PostgreSQL's, and prints the
// tables of docs/performance.md. It sees the server only as a client does.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"freshet/cmd/blackbox/rig"
	"freshet/cmd/freshet-bench/nexmark"
)

// bench is one run of the benchmark.
type bench struct {
	binary, cache string
	state         string
	queries       []string
	parts         []string
	events        int64
	workers, runs int
	watch         time.Duration

	brief      bool
	flink      bool
	flinkLimit time.Duration
	chart      string
	profiles   string

	cluster      bool
	sizes        []float64 // in gigabytes
	leaseTimeout time.Duration
	nodeMemory   string
	services     *rig.Services // nil unless cluster

	scratch       string
	cached        map[nexmark.DataSet]time.Time // when its files were last read
	out, progress io.Writer
}

type part struct {
	name string
	run  func(*bench, context.Context) error
}

// parts are what the benchmark can do, in its order.
var parts = []part{
	{"answers", (*bench).checkAnswers},
	{"queries", (*bench).reportQueries},
	{"untidy", (*bench).reportUntidy},
	{"latency", (*bench).reportLatency},
	{"idle", (*bench).reportIdle},
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := command().ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "freshet-bench:", err)
		os.Exit(1)
	}
}

func command() *cobra.Command {
	b := &bench{cached: map[nexmark.DataSet]time.Time{}}
	c := &cobra.Command{
		Use: "freshet-bench [QUERY...]", Short: "Measure Freshet on NEXMark", SilenceErrors: true, SilenceUsage: true,
		ValidArgs: nexmark.Queries, Args: cobra.OnlyValidArgs,
		RunE: func(c *cobra.Command, queries []string) error {
			if b.queries = queries; len(queries) == 0 {
				b.queries = nexmark.Queries
			}
			if b.cluster && !c.Flags().Changed("events") {
				b.events /= 5
			}
			b.out, b.progress = c.OutOrStdout(), c.ErrOrStderr()
			return b.run(c.Context())
		},
	}
	cache, _ := os.UserCacheDir() // without one, the default is below the working directory
	flags := c.Flags()
	flags.StringVar(&b.binary, "freshet", "bin/freshet", "`path` of the server")
	flags.StringVar(&b.cache, "cache", filepath.Join(cache, "freshet", "bench"), "`directory` for data sets (8 GB) and Flink")
	flags.StringVar(&b.state, "state", "", "`directory` for the state of both systems; by default the cache")
	flags.StringSliceVar(&b.parts, "parts", nil, fmt.Sprintf("what to run, if not all: %s; or with --cluster %s", partNames(parts), partNames(clusterParts)))
	flags.Int64Var(&b.events, "events", 10_000_000, "size of the timed data set; with --cluster the default is a fifth")
	flags.IntVar(&b.workers, "workers", 2, "the server's --workers; Flink's parallelism is always 2")
	flags.IntVar(&b.runs, "runs", 1, "how often to time Freshet for each figure, which is the median")
	flags.DurationVar(&b.watch, "watch", 10*time.Second, "how long to watch the idle server, or a cluster before it is rebalanced")
	flags.BoolVar(&b.brief, "brief", false, "time each query only as a sink")
	flags.BoolVar(&b.flink, "flink", false, "time Flink too; needs a JDK 17 and micromamba")
	flags.DurationVar(&b.flinkLimit, "flink-limit", 5*time.Minute, "stop a Flink job after this long, and count it as that")
	flags.StringVar(&b.chart, "chart", "", "SVG `file` for a chart of the queries' times")
	flags.StringVar(&b.profiles, "profiles", "", "`directory` that gets a CPU profile of each server")
	flags.BoolVar(&b.cluster, "cluster", false, "measure a cluster on this machine; needs etcd and SeaweedFS")
	flags.Float64SliceVar(&b.sizes, "sizes", []float64{0.2, 2}, "`gigabytes` of state to rebalance; failovers have the smallest")
	flags.DurationVar(&b.leaseTimeout, "lease-timeout", 10*time.Second, "the nodes' --lease-timeout")
	flags.StringVar(&b.nodeMemory, "node-memory", "1GiB", "the nodes' --memory")
	c.MarkFlagsMutuallyExclusive("cluster", "flink")
	return c
}

func partNames(parts []part) string {
	var names []string
	for _, part := range parts {
		names = append(names, part.name)
	}
	return strings.Join(names, ", ")
}

func (b *bench) run(ctx context.Context) (err error) {
	offered := parts
	if b.cluster {
		offered = clusterParts
	}
	for _, name := range b.parts {
		if !slices.ContainsFunc(offered, func(p part) bool { return p.name == name }) {
			return fmt.Errorf("--parts: %q is none of %s", name, partNames(offered))
		}
	}
	if !(slices.Min(b.sizes) > 0) {
		return errors.New("--sizes must be above 0")
	}
	if b.events < minEvents || b.runs < 1 {
		return fmt.Errorf("--events must be at least %d, and --runs at least 1", minEvents)
	}
	if b.cache, err = filepath.Abs(b.cache); err != nil {
		return err
	}
	if err := os.MkdirAll(b.cache, 0o777); err != nil {
		return err
	}
	if b.state, err = filepath.Abs(cmp.Or(b.state, b.cache)); err != nil {
		return err
	}
	if b.scratch, err = os.MkdirTemp(b.state, "run-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.scratch)) }()
	if b.cluster {
		if b.services, err = rig.StartServices(); err != nil {
			return err
		}
		defer b.services.Close()
	}
	for _, part := range offered {
		if len(b.parts) == 0 || slices.Contains(b.parts, part.name) {
			if err := part.run(b, ctx); err != nil {
				return fmt.Errorf("%s: %w", part.name, err)
			}
		}
	}
	return nil
}
