// Clusterdemo is `make cluster-demo`: etcd, SeaweedFS and three nodes on loopback, with
// the data and views of `freshet demo`. It starts a node again a while after it has died,
// as a supervisor would, and leaves nothing behind.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"freshet/cmd/blackbox/rig"
)

const (
	nodes        = 3
	leaseTimeout = 3 * time.Second
)

func main() {
	var d demo
	c := &cobra.Command{
		Use: "cluster-demo", Short: "Watch a throwaway cluster fail over and rebalance", Args: cobra.NoArgs, SilenceUsage: true,
		RunE: func(c *cobra.Command, _ []string) error {
			if d.length < 0 || d.restartAfter < 0 {
				return errors.New("--for and --restart-after must not be negative")
			}
			// A terminal's Ctrl-C reaches the children too, and what then fails is no news.
			if err := d.run(c.Context()); c.Context().Err() == nil {
				return err
			}
			return nil
		},
	}
	c.Flags().DurationVar(&d.length, "for", 0, "how long to run once the cluster is up, such as 20s; by default until Ctrl-C")
	c.Flags().DurationVar(&d.restartAfter, "restart-after", 15*time.Second, "how long a node that has died stays away")
	c.Flags().StringVar(&d.binary, "freshet", "bin/freshet", "`path` of the server")
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	// Broken sockets raise SIGPIPE too, so it is by a failed write that the demo learns of a closed output.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	d.quit = stop
	if c.ExecuteContext(ctx) != nil {
		os.Exit(1)
	}
}

type demo struct {
	binary               string
	length, restartAfter time.Duration
	quit                 func()

	cluster *rig.Cluster
	diedAt  map[*rig.Node]time.Time
	told    map[string]bool // the failovers and rebalances that have been shown
}

func (d *demo) say(format string, args ...any) {
	if _, err := fmt.Printf(format+"\n", args...); err != nil {
		d.quit()
	}
}

func (d *demo) run(ctx context.Context) (err error) {
	if d.binary, err = exec.LookPath(d.binary); err != nil {
		return fmt.Errorf("--freshet: %w", err)
	}
	if err := rig.InstallServices(ctx, os.Stderr); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "freshet-cluster-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	d.say("Starting etcd, SeaweedFS and %d nodes on loopback. All their data is removed at the end.\n", nodes)
	services, err := rig.StartServices()
	if err != nil {
		return err
	}
	defer services.Close()
	d.cluster, err = services.NewCluster(rig.Config{
		Command: d.command, Dir: dir, Flags: []string{"--lease-timeout", leaseTimeout.String(), "--memory", "256MiB"},
	})
	if err != nil || ctx.Err() != nil {
		return err
	}
	defer func() { _ = d.cluster.Close() }() // it objects to nodes that have died, which here they may
	if _, err := d.cluster.Add(nodes); err != nil {
		return err
	}
	if err := d.declare(ctx); err != nil {
		return err
	}
	d.invite(filepath.Join(d.cluster.Files, "sales"))
	return d.follow(ctx)
}

// command keeps the user's own settings, such as those of a real cluster, from the nodes.
func (d *demo) command(args ...string) *exec.Cmd {
	cmd := exec.Command(d.binary, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "FRESHET_") || strings.HasPrefix(v, "AWS_") })
	return cmd
}
