package rig

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"freshet/cmd/blackbox/launch"
)

// Config describes a cluster.
type Config struct {
	Command func(args ...string) *exec.Cmd // returns a run of the freshet binary
	Dir     string                         // for the nodes' data; the caller removes it
	Files   string                         // which all nodes share; by default it is in Dir
	Prefix  string                         // in etcd, such as "/a"; by default a new one
	Backup  string                         // such as "s3://lake/a"; by default a new place
	Flags   []string                       // for serve
	Env     []string
	Proxied bool // sends all of the nodes' traffic but their clients' through this process, for Cut
}

// Cluster is safe for concurrent use.
type Cluster struct {
	Config
	services *Services
	network  network

	mu    sync.Mutex
	nodes []*Node
}

// NewCluster returns one without nodes.
func (s *Services) NewCluster(c Config) (*Cluster, error) {
	name := rand.Text()[:8]
	c.Files, c.Prefix, c.Backup = cmp.Or(c.Files, filepath.Join(c.Dir, "files")), cmp.Or(c.Prefix, "/"+name), cmp.Or(c.Backup, "s3://"+Bucket+"/"+name)
	cluster := &Cluster{Config: c, services: s}
	cluster.network.init()
	return cluster, os.MkdirAll(c.Files, 0o700)
}

// Nodes returns all that were ever added, running or not.
func (c *Cluster) Nodes() []*Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.nodes)
}

// Add starts new nodes, and waits until they are ready.
func (c *Cluster) Add(count int) (nodes []*Node, err error) {
	for range count {
		n, err := c.NewNode()
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, n)
	}
	return nodes, Start(nodes...)
}

// NewNode adds a node that is not started. Their names are n1, n2 and so on.
func (c *Cluster) NewNode() (*Node, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := &Node{
		Name: fmt.Sprint("n", len(c.nodes)+1), Addr: freeAddress(), HTTP: freeAddress(), Flags: slices.Clone(c.Flags), Env: slices.Clone(c.Env),
		cluster: c, listen: freeAddress(), etcd: c.services.Etcd.Address, store: c.services.Store.Address,
	}
	n.Data, n.Peer = filepath.Join(c.Dir, n.Name), n.listen
	if c.Proxied {
		for _, address := range []*string{&n.Peer, &n.etcd, &n.store} {
			var err error
			if *address, err = c.network.proxy(n, *address); err != nil {
				return nil, err
			}
		}
	}
	c.nodes = append(c.nodes, n)
	return n, nil
}

// Leader waits until a node that is neither frozen nor cut off answers a query, and
// returns the one that it names, if that is such a node too.
func (c *Cluster) Leader() (*Node, error) {
	err := errors.New("no node runs")
	for deadline := time.Now().Add(launch.Patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		nodes := slices.DeleteFunc(c.Nodes(), func(n *Node) bool { return !n.Running() || n.frozen.Load() || c.network.isCut(n) })
		for _, asked := range nodes {
			var name string
			name, err = asked.askForLeader()
			if i := slices.IndexFunc(nodes, func(n *Node) bool { return n.Name == name }); i >= 0 {
				return nodes[i], nil
			}
		}
	}
	return nil, errors.Join(errors.New("the cluster has no leader"), err)
}

func (n *Node) askForLeader() (name string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	conn, err := pgconn.Connect(ctx, n.URL())
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, "SELECT max(name) FROM freshet.nodes WHERE role = 'leader'").ReadAll()
	if err != nil {
		return "", err
	}
	return string(results[0].Rows[0][0]), nil
}

// Close kills the nodes. It fails if one had exited unasked.
func (c *Cluster) Close() (err error) {
	for _, n := range c.Nodes() {
		if n.Process() != nil {
			err = errors.Join(err, n.Kill())
		}
	}
	c.network.close()
	return err
}

// Node is a data directory, and the process that serves it now. One goroutine at a time
// may change it, while any may look at it.
type Node struct {
	Name, Data       string
	Addr, HTTP, Peer string   // for clients, for the console, and as other nodes know it
	Flags, Env       []string // for the next start

	cluster             *Cluster
	listen, etcd, store string
	process             atomic.Pointer[launch.Process]
	frozen              atomic.Bool
	log                 launch.Log
}

// Start starts stopped nodes, and waits until they are ready. They start side by side,
// since none is ready before the owners of all shards are there, or overdue.
func Start(nodes ...*Node) error {
	for _, n := range nodes {
		if err := n.Begin(); err != nil {
			return err
		}
	}
	for _, n := range nodes {
		if err := n.Await(); err != nil {
			return err
		}
	}
	return nil
}

// Begin starts a stopped node, and does not wait.
func (n *Node) Begin() error {
	if n.Process() != nil {
		return n.failed(errors.New("it has not been stopped"))
	}
	c := n.cluster
	cmd := c.Command(append([]string{
		"serve", "--data", n.Data, "--files", c.Files, "--listen", n.Addr, "--http", n.HTTP, "--backup", c.Backup,
		"--cluster", "http://" + n.etcd + c.Prefix, "--node-name", n.Name, "--peer-listen", n.listen, "--peer-advertise", n.Peer,
	}, n.Flags...)...)
	cmd.Env = slices.Concat(cmd.Environ(), storeEnv(n.store), n.Env)
	process, err := launch.Begin(cmd, &n.log)
	n.process.Store(process)
	return n.failed(err)
}

// Await follows Begin, and waits until the node is ready. After an error it is stopped.
func (n *Node) Await() error {
	err := n.Process().Await()
	if err != nil {
		n.release()
		text := n.Log()
		err = fmt.Errorf("%w\n%s", err, text[max(0, len(text)-2000):])
	}
	return n.failed(err)
}

// Stop sends SIGTERM, and requires a clean exit.
func (n *Node) Stop() error {
	return n.end(func(p *launch.Process) error { return p.End(syscall.SIGTERM) })
}

// Kill sends SIGKILL, and fails if the node had exited by itself.
func (n *Node) Kill() error { return n.end((*launch.Process).Kill) }

// Wait waits for a node that should exit by itself, and returns how it did.
func (n *Node) Wait() error { return n.end(func(p *launch.Process) error { return p.End(0) }) }

var errStopped = errors.New("it is stopped")

func (n *Node) end(how func(*launch.Process) error) error {
	if p := n.release(); p != nil {
		return n.failed(how(p))
	}
	return n.failed(errStopped)
}

func (n *Node) release() *launch.Process {
	n.frozen.Store(false)
	return n.process.Swap(nil)
}

// Wipe removes the data directory of a stopped node.
func (n *Node) Wipe() error { return os.RemoveAll(n.Data) }

// Freeze sends SIGSTOP.
func (n *Node) Freeze() error { return n.signal(syscall.SIGSTOP) }

// Thaw sends SIGCONT.
func (n *Node) Thaw() error { return n.signal(syscall.SIGCONT) }

func (n *Node) signal(signal syscall.Signal) error {
	p := n.Process()
	if p == nil {
		return n.failed(errStopped)
	}
	n.frozen.Store(signal == syscall.SIGSTOP)
	return n.failed(p.Signal(signal))
}

// Cut holds up all that passes between the node and etcd, the store and other nodes, in
// both directions. Its clients still reach it. It needs Config.Proxied, and Linux.
func (n *Node) Cut() error {
	if !n.cluster.Proxied {
		return errors.New("only the nodes of a proxied cluster can be cut off")
	}
	return n.failed(n.cluster.network.cut(n))
}

// Heal ends a Cut. What was held up arrives, however late.
func (n *Node) Heal() { n.cluster.network.heal(n) }

// Process returns nil while the node is stopped.
func (n *Node) Process() *launch.Process { return n.process.Load() }

// Running reports whether the node has a process that has not exited.
func (n *Node) Running() bool {
	p := n.Process()
	return p != nil && !hasExited(p)
}

// Log returns what the node has logged, over all its starts.
func (n *Node) Log() string { return n.log.String() }

// URL returns a connection string.
func (n *Node) URL() string { return "postgres://freshet@" + n.Addr + "/freshet?sslmode=disable" }

func (n *Node) failed(err error) error {
	if err != nil {
		return fmt.Errorf("node %s: %w", n.Name, err)
	}
	return nil
}
