package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"freshet/cmd/blackbox/launch"
	"freshet/cmd/freshet-bench/nexmark"
)

// costQueries are those whose costs are measured, unless some are named.
var costQueries = []string{"q0", "q4", "q5", "q8", "q17"}

// reportCosts gives CPU time and bytes, which mean something even when all processes share two cores.
func (b *bench) reportCosts(ctx context.Context) error {
	var uploaded atomic.Int64
	store := countUploads(b.services.Store.Address, &uploaded)
	defer store.Close()
	t := table{{
		"For each event", "Single server, CPU µs", "Leader, CPU µs", "Follower 1, CPU µs", "Follower 2, CPU µs", "etcd, CPU µs", "Store, CPU µs",
		"Bytes between nodes", "Bytes to the store",
	}}
	queries := b.queries
	if slices.Equal(queries, nexmark.Queries) {
		queries = costQueries
	}
	for _, query := range queries {
		data, row := b.dataFor(query), []string{query}
		add := func(format string, total float64) { row = append(row, fmt.Sprintf(format, total/float64(data.Events))) }
		// The checkpoint keeps a short run from leaving out the cost of saving its state.
		measure := func(s *server, processes ...*launch.Process) error {
			spent, err := cpuDuring(processes, func() error {
				return s.run(ctx, createSink("k", nexmark.Freshet.Query(query)), "FLUSH", "CHECKPOINT")
			})
			for _, cpu := range spent {
				add("%.2f", float64(cpu.Microseconds()))
			}
			return err
		}
		if err := b.withSources(ctx, data, false, func(s *server) error { return measure(s, s.Process) }); err != nil {
			return err
		}
		err := b.withClusterSources(ctx, data, []string{"AWS_ENDPOINT_URL_S3=" + store.URL}, func(c *cluster) error {
			const sent = "SELECT sum(sent_bytes) FROM freshet.nodes HAVING count(sent_bytes) = 3"
			var before, after float64
			if err := c.scan(ctx, sent, &before); err != nil {
				return err
			}
			uploaded.Store(0)
			f := c.followers()
			if err := measure(c.server, c.leader.Process(), f[0].Process(), f[1].Process(), b.services.Etcd.Process(), b.services.Store.Process()); err != nil {
				return err
			}
			err := c.scan(ctx, sent, &after)
			add("%.1f", after-before)
			add("%.1f", float64(uploaded.Load()))
			return err
		})
		if err != nil {
			return err
		}
		fmt.Fprintln(b.progress, row)
		t = append(t, row)
	}
	t.write(b.out)
	return nil
}

// cpuDuring returns the CPU time that each process takes while work runs.
func cpuDuring(processes []*launch.Process, work func() error) ([]time.Duration, error) {
	spent := make([]time.Duration, len(processes))
	read := func() error {
		for i, p := range processes {
			usage, err := p.Usage()
			if err != nil {
				return err
			}
			spent[i] = usage.CPU - spent[i]
		}
		return nil
	}
	for _, step := range []func() error{read, work, read} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return spent, nil
}

// countUploads starts a proxy to the store. A listing would miss the objects that are deleted again.
func countUploads(address string, bytes *atomic.Int64) *httptest.Server {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy.ErrorLog = log.New(io.Discard, "", 0) // killed nodes leave requests unfinished
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		bytes.Add(r.ContentLength) // which S3 requires
		proxy.ServeHTTP(w, r)
	}))
}
