package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"time"

	"freshet/cmd/blackbox/launch"
	"freshet/cmd/blackbox/rig"
	"freshet/cmd/freshet-bench/nexmark"
)

// clusterParts replace parts under --cluster. Those that leave the store busy come last.
var clusterParts = []part{
	{"answers", (*bench).checkAnswers},
	{"latency", (*bench).reportCommits},
	{"queries", (*bench).reportCosts},
	{"failover", (*bench).reportFailovers},
	{"rebalance", (*bench).reportRebalances},
}

const (
	pollInterval = 100 * time.Millisecond
	// movePatience is how long the shards may take to get where they belong.
	movePatience = 10 * time.Minute
)

// cluster is fresh nodes, with a connection to the leader.
type cluster struct {
	*rig.Cluster
	*server
	leader *rig.Node
}

// withCluster runs work once some new nodes share the shards evenly. Of config, it
// uses Files and Env.
func (b *bench) withCluster(ctx context.Context, nodes int, config rig.Config, work func(*cluster) error) (err error) {
	if config.Dir, err = os.MkdirTemp(b.scratch, "nodes-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(config.Dir)) }()
	config.Flags = []string{"--workers", fmt.Sprint(b.workers), "--lease-timeout", b.leaseTimeout.String(), "--memory", b.nodeMemory}
	config.Command = func(args ...string) *exec.Cmd {
		cmd := exec.Command(b.binary, args...)
		cmd.Env = plainEnv()
		return cmd
	}
	c := new(cluster)
	if c.Cluster, err = b.services.NewCluster(config); err != nil {
		return err
	}
	settleDisk()
	defer func() {
		c.disconnect(ctx)
		if err = errors.Join(err, c.Close()); err != nil {
			for _, n := range c.Nodes() {
				err = fmt.Errorf("%w\nthe log of %s:\n%s", err, n.Name, n.Log())
			}
		}
	}()
	if _, err := c.Add(nodes); err != nil {
		return err
	}
	if err := c.settle(ctx, nodes); err != nil {
		return err
	}
	return work(c)
}

// withClusterSources is withSources on three nodes.
func (b *bench) withClusterSources(ctx context.Context, d nexmark.DataSet, env []string, work func(*cluster) error) error {
	dir, err := b.folder(d)
	if err != nil {
		return err
	}
	return b.withCluster(ctx, 3, rig.Config{Files: dir, Env: env}, func(c *cluster) error {
		if err := c.run(ctx, nexmark.Freshet.Schema()); err != nil {
			return err
		}
		return work(c)
	})
}

// settle connects to whichever node leads now, and waits until some number of nodes share the shards.
func (c *cluster) settle(ctx context.Context, nodes int) (err error) {
	c.disconnect(ctx)
	if c.leader, err = c.Leader(); err != nil {
		return err
	}
	if c.server, err = dial(ctx, c.leader.Process()); err != nil {
		return err
	}
	return c.await(ctx, fmt.Sprintf("SELECT count(*) = %d AND max(parcels) - min(parcels) <= 1 FROM freshet.nodes WHERE state = 'active'", nodes))
}

func (c *cluster) disconnect(ctx context.Context) {
	if c.server != nil {
		_ = c.conn.Close(ctx) // its node may be dead
		c.server = nil
	}
}

func (c *cluster) followers() []*rig.Node {
	return slices.DeleteFunc(c.Nodes(), func(n *rig.Node) bool { return n == c.leader })
}

func dial(ctx context.Context, p *launch.Process) (s *server, err error) {
	s = &server{Process: p}
	if s.conn, err = s.connect(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

// await repeats a query until it says true.
func (s *server) await(ctx context.Context, query string) error {
	for began := time.Now(); time.Since(began) < movePatience; time.Sleep(pollInterval) {
		if values, err := s.column(ctx, query); err != nil || values[0] == "t" {
			return err
		}
	}
	return fmt.Errorf("still false after %v: %s", movePatience, query)
}

// scan reads the numbers in the one row of a query.
func (s *server) scan(ctx context.Context, query string, into ...*float64) error {
	result := s.conn.ExecParams(ctx, query, nil, nil, nil, nil).Read()
	err := result.Err
	if err == nil && len(result.Rows) == 0 {
		err = errors.New("there is no row")
	}
	for i := 0; i < len(into) && err == nil; i++ {
		*into[i], err = strconv.ParseFloat(string(result.Rows[0][i]), 64)
	}
	if err != nil {
		return fmt.Errorf("%w, in: %s", err, query)
	}
	return nil
}
