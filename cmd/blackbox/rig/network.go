package rig

import (
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
)

// network is the proxies of a cluster. A link is held up while the node that its proxy
// belongs to is cut off, or the one that dialled it. Nothing is lost or reset, as with
// a cable that is pulled: the ends have only their timeouts to go by.
type network struct {
	mu        sync.Mutex
	changed   sync.Cond
	closed    bool
	cutOff    map[*Node]bool
	links     map[*link]bool
	listeners []net.Listener
	running   sync.WaitGroup
}

type link struct {
	owner, dialler *Node // the latter is known once it has been cut off
	near, far      net.Conn
}

func (w *network) init() {
	w.changed.L, w.cutOff, w.links = &w.mu, map[*Node]bool{}, map[*link]bool{}
}

// proxy returns an address that leads to target.
func (w *network) proxy(owner *Node, target string) (string, error) {
	listener, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		return "", err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.listeners = append(w.listeners, listener)
	w.running.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			w.running.Go(func() { w.carry(&link{owner: owner, near: near}, target) })
		}
	})
	return listener.Addr().String(), nil
}

func (w *network) carry(l *link, target string) {
	defer l.near.Close()
	w.mu.Lock()
	w.links[l] = true
	for n := range w.cutOff {
		_ = w.attribute(n) // it worked for cut, so the node has gone, and its links with it
	}
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.links, l)
	}()
	if !w.awaitPassage(l) {
		return
	}
	var err error
	if l.far, err = net.Dial("tcp", target); err != nil {
		return
	}
	var back sync.WaitGroup
	back.Go(func() { w.pump(l, l.near, l.far) })
	w.pump(l, l.far, l.near)
	back.Wait()
}

// pump copies until either side fails, and then closes the side that it writes to,
// which ends the other pump.
func (w *network) pump(l *link, to, from net.Conn) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, readErr := from.Read(buffer)
		if !w.awaitPassage(l) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}

func (w *network) awaitPassage(l *link) (open bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for !w.closed && (w.cutOff[l.owner] || w.cutOff[l.dialler]) {
		w.changed.Wait()
	}
	return !w.closed
}

func (w *network) cut(n *Node) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cutOff[n] = true
	return w.attribute(n)
}

func (w *network) heal(n *Node) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.cutOff, n)
	w.changed.Broadcast()
}

func (w *network) isCut(n *Node) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.cutOff[n]
}

// attribute marks the links that a node has dialled. All nodes dial from one address,
// and in TLS, so only the kernel can tell.
func (w *network) attribute(n *Node) error {
	p := n.Process()
	if p == nil {
		return nil
	}
	dialled, err := connectionsOf(p.PID)
	for l := range w.links {
		if dialled[[2]int{l.near.RemoteAddr().(*net.TCPAddr).Port, l.near.LocalAddr().(*net.TCPAddr).Port}] {
			l.dialler = n
		}
	}
	return err
}

// connectionsOf returns the local and remote ports of a process's TCP sockets.
func connectionsOf(pid int) (map[[2]int]bool, error) {
	dir := fmt.Sprintf("/proc/%d/", pid)
	files, err := os.ReadDir(dir + "fd")
	if err != nil {
		return nil, fmt.Errorf("cutting a node off needs Linux: %w", err)
	}
	held := map[string]bool{}
	for _, file := range files {
		target, _ := os.Readlink(dir + "fd/" + file.Name()) // it may have been closed
		held[target] = true
	}
	table, err := os.ReadFile(dir + "net/tcp")
	found := map[[2]int]bool{}
	for line := range strings.Lines(string(table)) {
		if f := strings.Fields(line); len(f) > 9 && held["socket:["+f[9]+"]"] {
			var host uint32
			var ends [2]int
			if _, err := fmt.Sscanf(f[1]+" "+f[2], "%x:%x %x:%x", &host, &ends[0], &host, &ends[1]); err != nil {
				return nil, err
			}
			found[ends] = true
		}
	}
	return found, err
}

func (w *network) close() {
	w.mu.Lock()
	w.closed = true
	for _, listener := range w.listeners {
		listener.Close()
	}
	for l := range w.links {
		l.near.Close()
	}
	w.changed.Broadcast()
	w.mu.Unlock()
	w.running.Wait()
}
