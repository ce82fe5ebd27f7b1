package cluster

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"freshet/exec/cluster/roster"
)

// watch is what a node has seen of the others, over all of its sessions.
type watch struct {
	mu      sync.Mutex
	sight   sight
	changed chan struct{} // nil while nobody waits

	deposed context.Context // of the leader in sight
	depose  context.CancelFunc
}

// sight is immutable.
type sight struct {
	roster.View
	since  time.Time            // the start of the session
	lapsed map[string]time.Time // when each member that has been seen since then was last unlisted
	former string               // the last leader but this one
}

func (s sight) member(name string) (roster.Member, bool) {
	i := slices.IndexFunc(s.Members, func(m roster.Member) bool { return m.Name == name })
	if i < 0 {
		return roster.Member{}, false
	}
	return s.Members[i], true
}

// follow keeps up with a session until the result is called.
func (w *watch) follow(session *roster.Session) (stop func()) {
	ctx, cancel := context.WithCancel(session.Context())
	w.mu.Lock()
	w.sight.since, w.sight.lapsed = time.Now(), nil
	w.mu.Unlock()
	view, changed := session.View()
	w.see(view)
	var following sync.WaitGroup
	following.Go(func() {
		for {
			select {
			case <-changed:
				view, changed = session.View()
				w.see(view)
			case <-ctx.Done():
				w.see(roster.View{})
				return
			}
		}
	})
	return func() {
		cancel()
		following.Wait()
	}
}

func (w *watch) see(view roster.View) {
	w.mu.Lock()
	defer w.mu.Unlock()
	was := w.sight
	now := sight{View: view, since: was.since, lapsed: map[string]time.Time{}, former: was.former}
	maps.Copy(now.lapsed, was.lapsed)
	for _, m := range was.Members {
		if _, listed := now.member(m.Name); !listed {
			now.lapsed[m.Name] = time.Now()
		}
	}
	before, led := was.member(was.Leader)
	if after, leads := now.member(now.Leader); before.Incarnation != after.Incarnation {
		if led {
			now.former = was.Leader
			w.depose()
		}
		if leads {
			w.deposed, w.depose = context.WithCancel(context.Background())
		}
	}
	if w.sight = now; w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}

// look returns the present sight, and a channel that is closed when there is another.
func (w *watch) look() (sight, <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.lookLocked()
}

func (w *watch) lookLocked() (sight, <-chan struct{}) {
	if w.changed == nil {
		w.changed = make(chan struct{})
	}
	return w.sight, w.changed
}

func (w *watch) awaitLeader(ctx context.Context) (address string, deposed context.Context, err error) {
	for {
		w.mu.Lock()
		s, changed := w.lookLocked()
		deposed = w.deposed
		w.mu.Unlock()
		if leader, ok := s.member(s.Leader); ok {
			return leader.Address, deposed, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return "", nil, context.Cause(ctx)
		}
	}
}
