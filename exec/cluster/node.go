// Package cluster runs one node of several that serve one database.
//
// Every node hosts parcels of the operators' state (package crew) and reads source
// partitions (package spread). The one that etcd elects (package roster) also runs the
// engine, whose journal and checkpoints are in the object store (package archive).
//
// A term is one node's leadership, and a reign is one engine within it. There is one
// way to recover from anything: the reign ends, and the next one musters the nodes,
// opens the last checkpoint and replays.
package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/rs/zerolog"

	"freshet/checkpoint/archive"
	"freshet/checkpoint/retry"
	"freshet/checkpoint/vault"
	"freshet/exec"
	"freshet/exec/cluster/crew"
	"freshet/exec/cluster/peer"
	"freshet/exec/cluster/roster"
	"freshet/exec/cluster/spread"
	"freshet/exec/connector"
)

const (
	// stopPatience is how long a node that stops waits for a last checkpoint.
	stopPatience = 20 * time.Second

	// A node gives up after maxFaults of its own, each within faultMemory of the last.
	// Its shards then go to the others.
	maxFaults   = 3
	faultMemory = time.Minute
)

// Config describes a node.
type Config struct {
	Name    string // if empty, it is made of the host's name and the data directory's identity
	Etcd    roster.Config
	Grace   time.Duration // for which shards wait for their node, if longer than its lease
	Parcels int           // of a new cluster

	Listener net.Listener // for other nodes
	Address  string       // of that, as they know it
	Secret   string       // if empty, one is kept in etcd

	Engine exec.Config // as for a single server; it needs a Backup
}

// Node is safe for concurrent use.
type Node struct {
	config   Config
	log      zerolog.Logger
	self     roster.Member
	roster   *roster.Roster
	site     *vault.Site
	endpoint *peer.Endpoint

	server  *crew.Server // nil until the node may host parcels
	opening sync.WaitGroup

	watch watch
	ready atomic.Bool

	doomed context.Context // ends when the node cannot go on
	doom   context.CancelCauseFunc

	mu        sync.Mutex
	lostAt    time.Time // when it last ceased to be part of a reign; zero if never
	faults    int
	lastFault time.Time
}

// Start opens the data directory, and answers other nodes. Run must follow.
func Start(ctx context.Context, c Config) (n *Node, err error) {
	c.Grace = max(c.Grace, c.Etcd.LeaseTimeout)
	n = &Node{config: c, log: c.Engine.Log}
	n.doomed, n.doom = context.WithCancelCause(context.Background())
	if n.roster, err = roster.New(c.Etcd); err != nil {
		return nil, err
	}
	n.site, err = vault.OpenSite(vault.Config{FS: vfs.Default, Path: c.Engine.DataDir, Store: c.Engine.Backup, MemoryBytes: c.Engine.MemoryBytes, Log: n.log})
	if err != nil {
		return nil, err
	}
	if err := n.listen(ctx); err != nil {
		return nil, errors.Join(err, n.site.Close())
	}
	host, _ := os.Hostname() // the identity alone tells nodes apart
	n.self = roster.Member{
		Name: cmp.Or(c.Name, fmt.Sprintf("%s-%.4s", cmp.Or(host, "node"), n.site.Identity())), Directory: n.site.Identity(),
		Incarnation: rand.Text(), Address: c.Address, Version: c.Engine.Version, Workers: c.Engine.Workers, StartedAt: time.Now(),
		Protocol: peer.Protocol, Key: n.endpoint.Fingerprint(),
	}
	return n, nil
}

func (n *Node) listen(ctx context.Context) (err error) {
	c := &n.config
	if c.Secret == "" {
		if c.Secret, err = n.roster.Secret(ctx); err != nil {
			return err
		}
	}
	n.endpoint, err = peer.New(peer.Config{Listener: c.Listener, Address: c.Address, Secret: c.Secret, Timeout: c.Etcd.LeaseTimeout})
	if err != nil {
		return err
	}
	spread.Serve(n.endpoint, connector.Env{FilesDir: c.Engine.FilesDir, DataDir: c.Engine.DataDir, Now: time.Now}, c.Engine.Workers, n.log)
	return nil
}

// Name returns the node's name.
func (n *Node) Name() string { return n.self.Name }

// Endpoint returns the way to other nodes.
func (n *Node) Endpoint() *peer.Endpoint { return n.endpoint }

// Ready reports whether the node is part of a reign that takes clients.
func (n *Node) Ready() bool {
	s, _ := n.watch.look()
	return n.ready.Load() && s.Leader != ""
}

// Leader waits until there is one, and returns its address and what ends with its term.
func (n *Node) Leader(ctx context.Context) (address string, deposed context.Context, err error) {
	return n.watch.awaitLeader(ctx)
}

func (n *Node) setReady(ready bool) {
	if n.ready.Swap(ready) && !ready {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.lostAt = time.Now()
	}
}

func (n *Node) figures() crew.Figures {
	f := crew.Figures{LeaseTimeout: n.config.Etcd.LeaseTimeout}
	f.SentBytes, f.ReceivedBytes = n.endpoint.Traffic()
	gaps := n.roster.Gaps()
	f.GapP50, f.GapP99, f.GapP999, f.GapMax = gaps.P50, gaps.P99, gaps.P999, gaps.Max
	return f
}

// noteFault counts a failure for which no other node is to blame.
func (n *Node) noteFault(err error) {
	n.log.Error().Err(err).Msg("this node has failed")
	n.mu.Lock()
	defer n.mu.Unlock()
	if time.Since(n.lastFault) > faultMemory {
		n.faults = 0
	}
	if n.faults, n.lastFault = n.faults+1, time.Now(); n.faults >= maxFaults {
		n.doom(err)
	}
}

// Service is what a node does in each of its reigns.
type Service struct {
	// Prepare comes before any node is ready. If it fails while the reign lasts, the node stops.
	Prepare func(context.Context, *exec.Engine) error
	// Serve returns, with all sessions ended, when its context ends.
	Serve func(context.Context, *exec.Engine)
}

// Run takes part in the cluster until ctx ends, and then closes the node.
func (n *Node) Run(ctx context.Context, service Service) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(n.doomed, stop)()
	if err := n.takePart(ctx, service); ctx.Err() == nil {
		n.doom(err)
	}
	n.closeServer()
	n.endpoint.Close()
	return errors.Join(context.Cause(n.doomed), n.site.Close())
}

// takePart hosts no parcel before the node is listed, or a leader would take it for
// whoever had its address before. Nor does it before its backup is known to be the
// cluster's, or checkpoints would name files that are elsewhere.
func (n *Node) takePart(ctx context.Context, service Service) error {
	vouched, err := n.vouch(ctx, false)
	for first := true; err == nil; first = false {
		var session *roster.Session
		if session, err = n.roster.Join(ctx, n.self); err != nil {
			break
		}
		if first {
			n.opening.Go(func() { n.openServer(ctx, vouched) })
		}
		n.attend(ctx, session, service)
		err = ctx.Err()
	}
	return err
}

// vouch checks the backup. For a new cluster, it can only wait for its first leader.
func (n *Node) vouch(ctx context.Context, wait bool) (done bool, err error) {
	id, err := n.roster.Identity(ctx, wait)
	if err != nil || id == "" {
		return false, err
	}
	return true, archive.Vouch(ctx, n.config.Engine.Backup, id, n.log)
}

func (n *Node) openServer(ctx context.Context, vouched bool) {
	if !vouched {
		if _, err := n.vouch(ctx, true); ctx.Err() != nil {
			return
		} else if err != nil {
			n.doom(err)
			return
		}
	}
	c := &n.config
	n.server = crew.Serve(crew.ServerConfig{
		Endpoint: n.endpoint, Site: n.site, Workers: c.Engine.Workers, HoldBytes: c.Engine.EpochHoldBytes(),
		Figures: n.figures, Commenced: n.setReady, StoreFault: n.noteFault,
	})
}

// attend lasts as long as a session, unless ctx ends first.
func (n *Node) attend(ctx context.Context, session *roster.Session, service Service) {
	defer session.Close() // its shards wait for as long as the lease would have lasted
	defer n.watch.follow(session)()
	for ctx.Err() == nil && session.Context().Err() == nil {
		if term, err := session.Campaign(ctx); err == nil {
			n.log.Info().Msg("this node is the leader")
			newLeader(n, term, service).lead(ctx)
			term.Resign()
		}
		retry.Wait(ctx, reignPause)
	}
	if ctx.Err() != nil {
		n.closeServer()
	} else {
		n.log.Warn().Err(context.Cause(session.Context())).Msg("this node has lost its lease, and joins again")
	}
}

// closeServer follows the end of Run's context, or the node's doom.
func (n *Node) closeServer() {
	if n.opening.Wait(); n.server == nil {
		return
	}
	ctx, cancel := context.WithTimeout(n.doomed, stopPatience)
	defer cancel()
	n.server.Close(ctx)
}
