package flow

import (
	"slices"
	"sync"

	"freshet/sql/types"
	"freshet/sql/vec"
)

// inboxBatches bounds what waits for one worker at one exchange, from this machine
// and from each other one. A sender that finds it reached waits, so a fan-out is
// never buffered whole.
const inboxBatches = 8

// shift is the workers that one goroutine runs. They finish each node together.
type shift []*worker

// post carries batches between the workers of a graph.
//
// A shift that waits at an exchange takes in its own mail for that exchange
// and later ones. That cannot re-enter an operator, because all operators on its
// stack come before the exchange. Nor can shifts deadlock: the one that waits
// at the latest exchange is served by any other.
type post struct {
	courier Courier // nil if all workers are here

	// Of the present run.
	shifts, others int

	mu      sync.Mutex
	changed sync.Cond
	inboxes [][]letter     // for each worker
	ready   []int          // for each exchange, the shifts here that have sent all
	arrived []int          // likewise the other machines
	untaken map[slot]int   // the counted letters that are on other machines
	spare   [][]*vec.Batch // for each exchange
	err     error
}

// slot is one worker's side of an exchange.
type slot struct{ node, worker int }

// letter holds a batch, or else rows from another machine.
type letter struct {
	node  int
	batch *vec.Batch
	rows  vec.Chunk
	taken func() // may be nil
}

func newPost(nodes, workers int, courier Courier) *post {
	p := &post{courier: courier, inboxes: make([][]letter, workers), ready: make([]int, nodes), spare: make([][]*vec.Batch, nodes)}
	if p.changed.L = &p.mu; courier != nil {
		p.arrived, p.untaken = make([]int, nodes), map[slot]int{}
	}
	return p
}

// alone reports whether one goroutine runs all workers, so that there is no mail.
func (p *post) alone() bool { return p.shifts == 1 && p.others == 0 }

func (p *post) emptyBatch(node int, columns []types.Type) *vec.Batch {
	p.mu.Lock()
	defer p.mu.Unlock()
	spare := p.spare[node]
	if len(spare) == 0 {
		return vec.NewBatch(columns)
	}
	p.spare[node] = spare[:len(spare)-1]
	return spare[len(spare)-1]
}

func (p *post) recycle(node int, b *vec.Batch) {
	b.Reset()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spare[node] = append(p.spare[node], b)
}

// open delivers a letter on its worker.
func (p *post) open(w *worker, l letter) error {
	if l.batch != nil {
		defer p.recycle(l.node, l.batch)
		return w.deliver(l.node, l.batch)
	}
	if l.taken != nil {
		l.taken()
	}
	return w.emitChunk(l.node, l.rows, nil)
}

// send hands b over to another worker's side of an exchange.
func (p *post) send(from *worker, to, node int, b *vec.Batch) error {
	switch w := from.graph.byID[to]; {
	case w == nil:
		return p.sendAway(from, slot{node, to}, b)
	case w.shift[0] == from.shift[0]:
		return p.open(w, letter{node: node, batch: b})
	}
	return p.receive(from.shift, node, func() bool {
		waiting := 0
		for _, l := range p.inboxes[to] {
			if l.node == node && l.batch != nil {
				waiting++
			}
		}
		if waiting >= inboxBatches {
			return false
		}
		p.inboxes[to] = append(p.inboxes[to], letter{node: node, batch: b})
		p.changed.Broadcast()
		return true
	})
}

// sendAway counts only full batches. Of the others a worker has one in each run.
func (p *post) sendAway(from *worker, to slot, b *vec.Batch) error {
	l := Letter{Node: to.node, Worker: to.worker, Counted: b.Full(), Rows: vec.AppendChunk(nil, b)}
	if p.recycle(to.node, b); l.Counted {
		err := p.receive(from.shift, to.node, func() bool {
			if p.untaken[to] >= inboxBatches {
				return false
			}
			p.untaken[to]++
			return true
		})
		if err != nil {
			return err
		}
	}
	return p.courier.Send(l)
}

// meet follows the last that a shift sends at an exchange, and returns when it has
// all rows that any worker had for it.
func (p *post) meet(s shift, node int) error {
	if p.alone() {
		return nil
	}
	p.mu.Lock()
	p.ready[node]++
	last := p.ready[node] == p.shifts
	p.changed.Broadcast()
	p.mu.Unlock()
	if last && p.others > 0 {
		if err := p.courier.Arrive(node); err != nil {
			return err
		}
	}
	return p.receive(s, node, func() bool { return p.ready[node] == p.shifts && (p.others == 0 || p.arrived[node] == p.others) })
}

// receive takes in a shift's mail for the exchanges from node on, until there is none
// and done, which runs under the lock, returns true.
func (p *post) receive(s shift, node int, done func() bool) error {
	for !p.alone() {
		was := s[0].charge(s[0].graph.waiting())
		w, l, err := p.next(s, node, done)
		s[0].charge(was)
		if w == nil {
			return err
		}
		if err := p.open(w, l); err != nil {
			return err
		}
	}
	return nil
}

func (p *post) next(s shift, node int, done func() bool) (*worker, letter, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.err == nil {
		for _, w := range s {
			inbox := p.inboxes[w.id]
			if i := slices.IndexFunc(inbox, func(l letter) bool { return l.node >= node }); i >= 0 {
				l := inbox[i]
				p.inboxes[w.id] = slices.Delete(inbox, i, i+1)
				p.changed.Broadcast()
				return w, l, nil
			}
		}
		if done() {
			break
		}
		p.changed.Wait()
	}
	return nil, letter{}, p.err
}

// change runs under the lock, and wakes all who wait.
func (p *post) change(apply func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	apply()
	p.changed.Broadcast()
}

// abort ends the run on all workers, unless err is nil.
func (p *post) abort(err error) {
	if err != nil {
		p.change(func() {
			if p.err == nil {
				p.err = err
			}
		})
	}
}

// reset prepares for the next run, and returns why this one was aborted.
func (p *post) reset() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.ready)
	clear(p.arrived)
	return p.err
}
