package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"freshet/checkpoint/retry"
	"freshet/cmd/web"
	"freshet/exec"
	"freshet/exec/cluster"
	"freshet/exec/cluster/door"
	"freshet/exec/cluster/roster"
	"freshet/pgwire"
	"freshet/pgwire/login"
	"freshet/sql"
	"freshet/state"
)

const (
	// secretVariable has no flag, for the same reason as passwordVariable.
	secretVariable = "FRESHET_CLUSTER_SECRET"
	minSecretBytes = 16

	defaultPeerListen   = "127.0.0.1:5456"
	defaultLeaseTimeout = 10 * time.Second
	minLeaseTimeout     = 2 * time.Second
	// defaultParcels divide evenly among 2, 3, 4, 6, 8 and 12 nodes.
	defaultParcels = 24

	readyPoll = 5 * time.Millisecond
)

// clusterOptions describe a node of a cluster.
type clusterOptions struct {
	cluster.Config
	listen string
	flags  *pflag.FlagSet
}

func (o *clusterOptions) addFlags(all *pflag.FlagSet) {
	f := pflag.NewFlagSet("cluster", pflag.ContinueOnError)
	all.StringVar(&o.Etcd.URL, "cluster", "", "`URL` of etcd, as https://HOST:PORT[,HOST:PORT...][/PREFIX]; joins the cluster there, and needs --backup")
	f.StringVar(&o.Etcd.CAFile, "cluster-ca", "", "PEM `file` of the authority that etcd's certificates come from")
	f.StringVar(&o.Etcd.CertFile, "cluster-cert", "", "PEM `file` of a client certificate for etcd")
	f.StringVar(&o.Etcd.KeyFile, "cluster-key", "", "PEM `file` of that certificate's private key")
	f.StringVar(&o.listen, "peer-listen", defaultPeerListen, "`address` for the other nodes of a cluster")
	f.StringVar(&o.Address, "peer-advertise", "", "`address` at which they reach this one, if not that of --peer-listen")
	f.StringVar(&o.Name, "node-name", "", "`name` of this node; by default the host's, and a mark of the data directory")
	f.DurationVar(&o.Etcd.LeaseTimeout, "lease-timeout", defaultLeaseTimeout, "silence after which a node counts as dead, in whole seconds")
	f.DurationVar(&o.Grace, "grace", 0, "how long shards wait for a node that is away, if longer than --lease-timeout")
	f.IntVar(&o.Parcels, "parcels", defaultParcels, "how many parts a new cluster cuts its shards into; bounds the cores that run a view")
	all.AddFlagSet(f)
	o.flags = f
}

var validNodeName = regexp.MustCompile(`^[\w.-]{0,63}$`)

func (o *clusterOptions) check(backup string) (err error) {
	if o.Etcd.URL == "" {
		o.flags.VisitAll(func(f *pflag.Flag) {
			if f.Changed {
				err = fmt.Errorf("--%s needs --cluster", f.Name)
			}
		})
		return err
	}
	switch o.Secret = os.Getenv(secretVariable); {
	case backup == "":
		return errors.New("--cluster needs --backup s3://BUCKET/PREFIX, the same for all nodes: it holds the state and the journal")
	case o.Etcd.LeaseTimeout < minLeaseTimeout || o.Etcd.LeaseTimeout%time.Second != 0:
		return fmt.Errorf("--lease-timeout must be whole seconds, and at least %v", minLeaseTimeout)
	case o.Grace < 0:
		return errors.New("--grace must not be negative")
	case o.Parcels < 1 || o.Parcels > state.Shards:
		return fmt.Errorf("--parcels must be from 1 to %d", state.Shards)
	case !validNodeName.MatchString(o.Name):
		return errors.New("--node-name can have up to 63 letters, digits, dots, hyphens and underscores")
	case o.Secret != "" && len(o.Secret) < minSecretBytes:
		return fmt.Errorf("%s must have at least %d bytes: use a random one", secretVariable, minSecretBytes)
	}
	if _, err := roster.New(o.Etcd); err != nil {
		return fmt.Errorf("--cluster: %w", err)
	}
	return nil
}

// bind takes the port for other nodes.
func (o *clusterOptions) bind() (err error) {
	address, err := net.ResolveTCPAddr("tcp", o.listen)
	if err != nil {
		return fmt.Errorf("--peer-listen: %w", err)
	}
	host, _, unsplit := net.SplitHostPort(o.Address)
	switch {
	case o.Address != "" && (unsplit != nil || host == ""):
		return errors.New("--peer-advertise must be HOST:PORT")
	case o.Address == "" && (address.IP == nil || address.IP.IsUnspecified()):
		return fmt.Errorf("other nodes cannot connect to %s: add --peer-advertise HOST:PORT", o.listen)
	case o.Secret == "" && (!login.IsLoopback(address) || o.Address != "" && !roster.IsLoopback(host)):
		return fmt.Errorf("nodes beyond loopback need %s, the same for all", secretVariable)
	}
	if o.Listener, err = net.Listen("tcp", address.String()); err != nil {
		return fmt.Errorf("--peer-listen: %w", err)
	}
	o.Address = cmp.Or(o.Address, o.Listener.Addr().String())
	return nil
}

var errNoReign = sql.Errorf(sql.CannotConnectNow, sql.NoPos, "the cluster is not taking connections").
	WithHint("It may be recovering, or this node may be cut off or stopping. Try again, or try another node.")

// runInCluster is run for a node of a cluster.
func (n *node) runInCluster(ctx context.Context) error {
	defer n.sqlListener.Close()
	defer tuneCollector(n.memory)()
	started := n.logStart()
	member, script, err := n.startMember(ctx)
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	sqlDoor, webDoor := door.New(member, "sql"), door.New(member, "http")
	if n.webListener != nil {
		defer web.ServeFront(n.webListener, n.tls, n.log, func() bool { return ctx.Err() == nil && member.Ready() }, webDoor).Close()
	}
	var running sync.WaitGroup
	defer running.Wait()
	doors, closeDoors := context.WithCancel(context.WithoutCancel(ctx))
	defer closeDoors()
	defer context.AfterFunc(ctx, func() { n.log.Info().Msg("stopping") })()
	running.Go(func() { sqlDoor.Serve(doors, n.sqlListener, func(c net.Conn) { pgwire.Refuse(c, n.tls, errNoReign) }) })
	running.Go(func() {
		for !member.Ready() {
			if !retry.Wait(doors, readyPoll) {
				return
			}
		}
		n.readiness(started).Str("node", member.Name()).Str("peer", n.cluster.Address).Msg("ready")
	})
	err = member.Run(ctx, cluster.Service{
		Prepare: func(ctx context.Context, engine *exec.Engine) error { return script.runInCluster(ctx, engine, n) },
		Serve: func(ctx context.Context, engine *exec.Engine) {
			defer web.ServeBehind(ctx, webDoor, engine, n.log)()
			pgwire.Serve(ctx, sqlDoor.Listen(ctx, engine.Leading), pgwire.Config{Engine: engine, Log: n.log, TLS: n.tls})
		},
	})
	if err == nil {
		n.log.Info().Msg("stopped")
	}
	return err
}

func (n *node) startMember(ctx context.Context) (_ *cluster.Node, script *initScript, err error) {
	if script, err = readInit(n.initFile); err != nil {
		return nil, nil, err
	}
	o := &n.cluster
	if o.Engine, err = n.engineConfig(); err != nil {
		return nil, nil, err
	}
	if err := o.bind(); err != nil {
		return nil, nil, err
	}
	o.Etcd.Log = n.log
	member, err := cluster.Start(ctx, o.Config)
	if err == nil {
		n.guardDirectory()
	}
	return member, script, err
}
