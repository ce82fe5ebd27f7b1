package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"freshet/cmd/web"
	"freshet/exec"
	"freshet/pgwire"
)

// node is a server that has its ports. It takes them before it touches the data
// directory, so a port in use fails at once, and clients that connect during
// recovery wait instead of being refused.
type node struct {
	serveOptions
	log         zerolog.Logger
	tls         *tls.Config // nil if there is no certificate
	sqlListener net.Listener
	webListener net.Listener // nil if there is no HTTP address
}

func listen(o serveOptions, log zerolog.Logger) (n *node, err error) {
	n = &node{serveOptions: o, log: log}
	if n.tls, err = o.loadTLS(); err != nil {
		return nil, err
	}
	if n.sqlListener, err = n.bind(o.listen); err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	if o.http != "" {
		if n.webListener, err = n.bind(o.http); err != nil {
			return nil, errors.Join(fmt.Errorf("--http: %w", err), n.sqlListener.Close())
		}
	}
	return n, nil
}

func (n *node) bind(address string) (net.Listener, error) {
	resolved, err := n.resolve(address)
	if err != nil {
		return nil, err
	}
	return net.Listen("tcp", resolved.String())
}

// run recovers the data directory and serves it until ctx ends or the engine fails.
func (n *node) run(ctx context.Context) (err error) {
	defer n.sqlListener.Close()
	var site *web.Server
	if n.webListener != nil {
		site = web.Serve(n.webListener, n.tls, n.log)
		defer site.Close()
	}
	defer tuneCollector(n.memory)()

	started := n.logStart()
	script, err := loadInit(n.initFile, n.data)
	if err != nil {
		return err
	}
	config, err := n.engineConfig()
	if err != nil {
		return err
	}
	engine, err := exec.Open(config)
	if err != nil {
		return err
	}
	defer func() {
		if err = errors.Join(err, engine.Close()); err == nil {
			n.log.Info().Msg("stopped")
		}
	}()

	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	watcher.Go(func() {
		select {
		case <-ctx.Done():
			n.log.Info().Msg("stopping")
		case <-engine.Failed():
			n.log.Error().Msg("stopping, because the engine has failed")
			stop()
		}
	})

	n.guardDirectory()
	if err := n.secure(ctx, engine); err != nil {
		return err
	}
	if script != nil && !engine.Restored() {
		if err := script.runMarked(ctx, engine, n); err != nil {
			return err
		}
	}
	if site != nil {
		defer site.Attach(ctx, engine)()
	}
	n.readiness(started).Msg("ready")
	pgwire.Serve(ctx, n.sqlListener, pgwire.Config{Engine: engine, Log: n.log, TLS: n.tls})
	return nil
}

func (n *node) logStart() time.Time {
	n.log.Info().Str("version", version()).Str("data", n.data).Int("workers", n.workers).Stringer("memory", n.memory).Msg("starting")
	return time.Now()
}

func (n *node) readiness(started time.Time) *zerolog.Event {
	event := n.log.Info().Stringer("listen", n.sqlListener.Addr())
	if n.webListener != nil {
		event.Stringer("http", n.webListener.Addr())
	}
	return event.Int64("startup_ms", time.Since(started).Milliseconds())
}

func (n *node) engineConfig() (exec.Config, error) {
	data, dataErr := filepath.Abs(n.data)
	files, filesErr := filepath.Abs(n.files)
	if err := errors.Join(dataErr, filesErr); err != nil {
		return exec.Config{}, err
	}
	store, err := openBackup(n.backup, data)
	if err != nil {
		return exec.Config{}, fmt.Errorf("--backup: %w", err)
	}
	return exec.Config{
		DataDir: data, FilesDir: files, Workers: n.workers, MemoryBytes: int64(n.memory),
		CheckpointInterval: n.checkpointInterval, Backup: store, Log: n.log, Version: version(),
	}, nil
}
