package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"freshet/state"
)

const (
	defaultListen             = "127.0.0.1:5454"
	defaultHTTP               = "127.0.0.1:5455"
	defaultCheckpointInterval = 10 * time.Second
)

// serveOptions describe a server.
type serveOptions struct {
	data, files        string
	listen, http       string
	workers            int
	memory             byteSize
	checkpointInterval time.Duration
	initFile           string
	backup             string
	tlsCert, tlsKey    string
	password           string
	cluster            clusterOptions
}

func defaultServeOptions() serveOptions {
	return serveOptions{
		files: ".", listen: defaultListen, http: defaultHTTP,
		workers: min(runtime.GOMAXPROCS(0), state.Shards), memory: defaultMemory(os.DirFS("/")),
		checkpointInterval: defaultCheckpointInterval,
	}
}

func (o *serveOptions) check() error {
	switch {
	case o.data == "":
		return errors.New("--data is required: name a directory for the server's state")
	case o.workers < 1 || o.workers > state.Shards:
		return fmt.Errorf("--workers must be from 1 to %d", state.Shards)
	case o.memory < minMemory:
		return fmt.Errorf("--memory must be at least %s", minMemory)
	case o.checkpointInterval <= 0:
		return errors.New("--checkpoint-interval must be positive")
	}
	if info, err := os.Stat(o.files); err != nil || !info.IsDir() {
		return fmt.Errorf("--files: %s is not a directory", o.files)
	}
	return nil
}

func serveCommand() *cobra.Command {
	o := defaultServeOptions()
	var logLevel, cpuProfile string
	c := &cobra.Command{
		Use:   "serve --data DIR",
		Short: "Run the server",
		Long: "Run the server until SIGTERM or SIGINT.\n\n" +
			"Each flag has a variable, which the flag overrides: --checkpoint-interval is FRESHET_CHECKPOINT_INTERVAL.\n" +
			passwordVariable + " gives user postgres a password, which any address beyond loopback needs.\n" +
			secretVariable + " is what the nodes of a cluster know each other by.",
		Args: cobra.NoArgs,
	}
	flags := c.Flags()
	flags.StringVar(&o.data, "data", "", "`directory` of the server's state; made if it is missing")
	flags.StringVar(&o.files, "files", o.files, "`directory` below which file connectors may read and write")
	flags.StringVar(&o.listen, "listen", o.listen, "`address` for PostgreSQL clients; port 0 picks a free one")
	flags.StringVar(&o.http, "http", o.http, "`address` for HTTP: ingest, metrics and probes; empty for none")
	flags.StringVar(&o.tlsCert, "tls-cert", "", "PEM `file` of the certificate, and its chain, for both ports")
	flags.StringVar(&o.tlsKey, "tls-key", "", "PEM `file` of the certificate's private key")
	flags.IntVar(&o.workers, "workers", o.workers, "how many cores run views; can change at any restart")
	flags.Var(&o.memory, "memory", "budget for state and queues; by default half of the machine or container")
	flags.DurationVar(&o.checkpointInterval, "checkpoint-interval", o.checkpointInterval, "time between checkpoints, which bounds what a restart replays")
	flags.StringVar(&o.backup, "backup", "", "`place` of a continuous backup, s3://BUCKET/PREFIX or file://DIR; an empty data directory starts from it")
	flags.StringVar(&o.initFile, "init", "", "`file` of SQL to run when the data directory is new")
	flags.StringVar(&logLevel, "log-level", "info", "least severe `level` to log: debug, info, warn or error")
	flags.StringVar(&cpuProfile, "cpu-profile", "", "`file` that gets a CPU profile of the whole run, for go tool pprof")
	o.cluster.addFlags(flags)

	c.RunE = func(c *cobra.Command, _ []string) error {
		if err := readEnvironment(flags); err != nil {
			return err
		}
		o.password = os.Getenv(passwordVariable)
		if err := cmp.Or(o.check(), o.cluster.check(o.backup)); err != nil {
			return err
		}
		level, err := zerolog.ParseLevel(logLevel)
		if err != nil || level < zerolog.DebugLevel || level > zerolog.ErrorLevel {
			return errors.New("--log-level must be debug, info, warn or error")
		}
		return profiled(cpuProfile, func() error {
			n, err := listen(o, newLog(level))
			if err != nil {
				return err
			}
			if o.cluster.Etcd.URL != "" {
				return logLast(n.log, n.runInCluster(c.Context()))
			}
			return logLast(n.log, n.run(c.Context()))
		})
	}
	return c
}

// readEnvironment fills in the flags that were not given from FRESHET_* variables.
func readEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		name := "FRESHET_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if value := os.Getenv(name); value != "" && !f.Changed && err == nil {
			if err = flags.Set(f.Name, value); err != nil {
				err = fmt.Errorf("%s: %w", name, err)
			}
		}
	})
	return err
}

// profiled runs work, and writes its CPU profile if path is not empty.
func profiled(path string, work func() error) error {
	if path == "" {
		return work()
	}
	file, err := os.Create(path)
	if err != nil {
		return fmt.Errorf("--cpu-profile: %w", err)
	}
	if err = pprof.StartCPUProfile(file); err == nil {
		err = work()
		pprof.StopCPUProfile()
	}
	return errors.Join(err, file.Close())
}
