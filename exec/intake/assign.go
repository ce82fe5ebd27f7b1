package intake

import (
	"cmp"
	"slices"
	"time"

	"freshet/exec/connector"
)

// lookahead is how many free partitions are looked at for one whose node has a slot.
const lookahead = 127

// lending is a reader's use of a cluster.
type lending struct {
	recipe *Recipe
	roll   *Roll
	posts  []*post // one for each of its hosts

	// partitions is how many there are to share: none if they are read in order.
	partitions int
	scarce     bool
}

// newLending returns nil for a reader that stays on this machine.
func (p *pump) newLending() *lending {
	if _, lends := p.scan.(connector.Lender); !lends || p.Spread == nil {
		return nil
	}
	r := &Recipe{Relation: p.Relation, Secrets: map[string]string{}, Columns: p.Columns, Filter: p.Filter, Zone: p.Zone, Output: p.Output}
	for _, name := range p.Relation.Connector.Secrets {
		r.Secrets[name] = p.Env.Access().Secrets[name]
	}
	p.reader.mu.Lock()
	defer p.reader.mu.Unlock()
	p.reader.nodes = map[string]string{}
	return &lending{recipe: r}
}

// muster brings the posts up to date, and reports whether the nodes have changed.
func (l *lending) muster(roll *Roll) (changed bool) {
	if l.roll == roll {
		return false
	}
	l.posts = slices.DeleteFunc(l.posts, func(p *post) bool {
		if p.gone = !slices.Contains(roll.Hosts, p.Host); p.gone {
			p.close()
		}
		return p.gone
	})
	for _, h := range roll.Hosts {
		if !slices.ContainsFunc(l.posts, func(p *post) bool { return p.Host == h }) {
			l.posts = append(l.posts, &post{Host: h})
		}
	}
	l.roll = roll
	return true
}

// load is a node's partitions for each worker, with some more: those of this reader,
// and then those of all.
func (p *post) load(more int) (own, all float64) {
	return float64(p.assigned+more) / float64(p.workers), float64(p.partitions.Load()+int64(more)) / float64(p.workers)
}

// lightest returns the node that is best given one more partition. Of equals the leader
// is last, since it has the most else to do.
func lightest(posts []*post) *post {
	leads := func(p *post) int {
		if p.open == nil {
			return 1
		}
		return 0
	}
	return slices.MinFunc(posts, func(a, b *post) int {
		ownA, allA := a.load(1)
		ownB, allB := b.load(1)
		return cmp.Or(cmp.Compare(ownA, ownB), cmp.Compare(allA, allB), leads(a)-leads(b))
	})
}

func (p *partition) move(to *post) {
	if from := p.post; from != nil {
		from.assigned--
		from.partitions.Add(-1)
	}
	if p.post = to; to != nil {
		to.assigned++
		to.partitions.Add(1)
	}
	p.release()
}

// assign follows a poll. It shares the partitions that may have more to read among the
// nodes, by their workers, and moves no more than that takes.
func (p *pump) assign() {
	l, now := p.lending, time.Now()
	changed := l.muster(p.Spread.Roll())
	barred := func(p *post) bool { return p.gone || now.Before(p.barredUntil) }
	usable := slices.DeleteFunc(slices.Clone(l.posts), barred)
	var live []*partition
	l.partitions = 0
	for _, part := range p.tracker.partitions {
		shared := !part.ordered && part.phase <= connector.CaughtUp && len(usable) > 0
		if part.post != nil && (!shared || barred(part.post)) {
			if part.move(nil); part.phase <= connector.CaughtUp {
				p.show(part, "")
			}
		}
		if part.Gone {
			p.show(part, "")
		} else if !part.ordered {
			l.partitions++
		}
		if shared {
			live = append(live, part)
		}
	}
	p.noteScarcity()
	if len(live) == 0 {
		return
	}
	to := lightest(usable)
	give := func(part *partition) {
		part.move(to)
		p.show(part, to.name)
		to = lightest(usable)
	}
	for _, part := range live {
		if part.post == nil {
			give(part)
		}
	}
	for _, warm := range []bool{false, true} {
		for _, part := range live {
			own, all := part.post.load(0)
			// Other readers count only when the nodes change, or their ups and downs would move this one's.
			if ownThere, allThere := to.load(1); part.warm == warm && (ownThere < own || changed && ownThere == own && allThere < all) {
				give(part)
			}
		}
	}
}

func (p *pump) noteScarcity() {
	l := p.lending
	scarce := Scarce(l.partitions, l.roll.Nodes)
	if scarce && !l.scarce {
		p.Log.Warn().Str("source", p.Relation.DisplayName()).Int("partitions", l.partitions).Int("nodes", l.roll.Nodes).
			Msg("a source has fewer partitions than there are nodes to read it")
	}
	l.scarce = scarce
}

// Scarce reports whether some nodes get none of Status.Partitions.
func Scarce(partitions, nodes int) bool { return partitions > 0 && partitions < nodes }

// closeStations frees all that other nodes keep for the reader.
func (l *lending) closeStations() {
	for _, p := range l.posts {
		p.close()
	}
}

// route returns the node and the slots for the next piece of a partition. The node is
// nil for this one.
func (p *pump) route(part *partition) (*post, chan struct{}) {
	if to := part.away(); to != nil {
		return to, to.slots
	}
	return nil, p.Pool.slots
}

// bypass returns the partition to read next, given the first in line: if that must wait
// for a slot, another may keep its own node busy.
func (p *pump) bypass(first *partition) *partition {
	hasSlot := func(part *partition) bool {
		_, slots := p.route(part)
		return len(slots) < cap(slots)
	}
	if first.ordered || hasSlot(first) {
		return first
	}
	var best *partition
	free := p.tracker.free.members
	for _, part := range free[:min(len(free), lookahead)] {
		if (best == nil || readsBefore(part, best)) && hasSlot(part) {
			best = part
		}
	}
	if best == nil || !p.tracker.admits(best, first) {
		return first
	}
	return best
}

// show notes the node of a partition for Node. The leader may go without a name.
func (p *pump) show(part *partition, node string) {
	if part.node == node {
		return
	}
	r := p.reader
	r.mu.Lock()
	defer r.mu.Unlock()
	if part.node = node; node == "" {
		delete(r.nodes, part.id)
	} else {
		r.nodes[part.id] = node
	}
}

// Node returns the node that reads a partition, or last did. It is empty for the leader,
// unless the reader has chosen that among others.
func (r *Reader) Node(partition string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.nodes[partition]
}
