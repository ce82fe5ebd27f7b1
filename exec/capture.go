package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"freshet/exec/connector/pgcapture"
	"freshet/exec/connector/registry"
	"freshet/exec/intake"
	"freshet/exec/machine"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/catalog"
)

const (
	// upstreamTimeout bounds how long CREATE and DROP wait for a captured database to answer.
	upstreamTimeout = 15 * time.Second

	// loadPatience is how long CREATE waits for a load that makes no progress.
	loadPatience = 10 * time.Second

	// minTransactionBytes may be changed by one upstream transaction, however small the memory budget.
	minTransactionBytes = 256 << 20
)

// captures are the change captures. Tables with the same token share one.
type captures struct {
	byToken map[string]*intake.Capture // the loop's alone

	// placing is held while a table chooses its capture, or leaves it upstream.
	placing sync.Mutex
}

// mates returns the tables that share r's capture, itself included, if it has one.
func mates(v *machine.Version, r *machine.Relation) (tables []*machine.Relation) {
	if r == nil || !pgcapture.Captures(r.Relation) {
		return nil
	}
	for _, other := range v.Relations {
		if other.Token == r.Token {
			tables = append(tables, other)
		}
	}
	return tables
}

func positionOf(r *machine.Relation) []byte { return intake.CapturedPosition(r.Feeds[0].Progress) }

// loading reports whether r is a captured table that may lack rows, or have outdated ones.
func loading(r *machine.Relation) bool {
	return pgcapture.Captures(r.Relation) && !pgcapture.Loaded(positionOf(r))
}

// startReader starts the reader of a source or table for its owner.
func (l *loop) startReader(owner *machine.Relation, c intake.Config) *intake.Reader {
	if !pgcapture.Captures(owner.Relation) {
		return intake.Start(c)
	}
	all := &l.connectors.captures
	if all.byToken == nil {
		all.byToken = map[string]*intake.Capture{}
	}
	maps.DeleteFunc(all.byToken, func(token string, _ *intake.Capture) bool {
		return !slices.ContainsFunc(l.latest.Relations, func(r *machine.Relation) bool { return r.Token == token })
	})
	if all.byToken[owner.Token] == nil {
		all.byToken[owner.Token] = intake.NewCapture(intake.CaptureConfig{
			Token: owner.Token, MaxBytes: int(max(l.config.MemoryBytes/2, minTransactionBytes)),
			Uploaded: l.uploadedPositions(owner),
			Durable: func() (map[catalog.ID][]byte, <-chan struct{}) {
				newer, positions := l.versions.newer.next(), map[catalog.ID][]byte{}
				for _, r := range mates(l.versions.peek(), owner) {
					positions[r.ID] = positionOf(r)
				}
				return positions, newer
			},
		})
	}
	return all.byToken[owner.Token].Join(c)
}

// heldUp reports whether a captured table waits for another of its capture, which
// it must not get ahead of.
func (e *Engine) heldUp(v *machine.Version, id catalog.ID) bool {
	limit, table := e.config.Limits.SinkBytes/4, v.Relation(id)
	if table == nil || table.Token == "" || !slices.ContainsFunc(v.Relations, func(r *machine.Relation) bool { return r.Backlog() > limit }) {
		return false
	}
	return slices.ContainsFunc(mates(v, table), func(r *machine.Relation) bool { return e.connectors.congested(v, r.ID, limit) != nil })
}

// controlsFor has PAUSE and RESUME apply to all tables of a capture.
func controlsFor(v *machine.Version, s plan.Control) []plan.Control {
	controls := []plan.Control{s}
	for _, r := range mates(v, v.Relation(s.Relation)) {
		if r.ID != s.Relation && (s.Action == plan.Pause || s.Action == plan.Resume) {
			controls = append(controls, s)
			controls[len(controls)-1].Relation = r.ID
		}
	}
	return controls
}

func (e *Engine) member(r *machine.Relation) (pgcapture.Member, error) {
	table, err := registry.NewCaptured(e.env, r.Relation)
	return pgcapture.Member{Table: table, Token: r.Token, Position: positionOf(r)}, err
}

// createCaptured follows checkConnector.
func (e *Engine) createCaptured(ctx context.Context, s *plan.Create, c Call) error {
	id, err := e.placeCaptured(ctx, s)
	if err != nil {
		return skipExisting(s, err, c)
	}
	cause := e.awaitLoad(ctx, id, c.Notice)
	r := e.versions.peek().Relation(id)
	switch {
	case cause == nil || r == nil:
		return cause
	case !errors.Is(cause, errStalled) && ctx.Err() == nil && (positionOf(r) == nil || pgcapture.Failure(positionOf(r)) != nil):
		_ = e.drop(&plan.Drop{Relations: []catalog.ID{id}, Cascade: true}, c.Notice) // if this fails, the table stays and shows the cause
		return cause
	}
	c.Notice(sql.Notice{
		Warning: true, Code: sql.Warning, Message: fmt.Sprintf("table %q is created, but does not have all upstream rows yet", r.DisplayName()),
		Detail: "Waiting has ended: " + cause.Error() + ".", Hint: "Loading goes on. FLUSH waits for it, and DROP TABLE ends it.",
	})
	return nil
}

func (e *Engine) placeCaptured(ctx context.Context, s *plan.Create) (catalog.ID, error) {
	table, err := registry.NewCaptured(e.env, s.Relation)
	if err != nil {
		return 0, err
	}
	e.connectors.captures.placing.Lock()
	defer e.connectors.captures.placing.Unlock()
	version := e.versions.peek()
	var peers []pgcapture.Member
	for _, r := range version.Relations {
		if pgcapture.Captures(r.Relation) {
			if peer, err := e.member(r); err == nil {
				peers = append(peers, peer)
			}
		}
	}
	limited, cancel := context.WithTimeout(ctx, upstreamTimeout)
	defer cancel()
	token, err := table.Place(limited, peers)
	if err != nil {
		return 0, cmp.Or(context.Cause(ctx), registry.Conceal(e.env, s.Relation, err))
	}
	for _, r := range version.Relations {
		if paused := pauseOf(r); paused != nil && r.Token == token {
			return 0, fmt.Errorf("the table would share its capture with one that is paused: %w", paused)
		}
	}
	return e.add(s, token, nil)
}

var errStalled = errors.New("the load is held up, by an open transaction or a lock upstream, or by a backlog")

// awaitLoad waits until a new table has the rows that were there before it.
func (e *Engine) awaitLoad(ctx context.Context, id catalog.ID, notice func(sql.Notice)) error {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for reported, moved, changed := time.Now(), time.Now(), uint64(0); ; {
		newer := e.versions.newer.next()
		r, err := e.versions.peek().Usable(id)
		if err != nil {
			return err
		}
		if err := pgcapture.Failure(positionOf(r)); err != nil || !loading(r) {
			return err
		}
		readers, _ := e.connectors.running()
		if i := slices.IndexFunc(readers, func(r *reader) bool { return r.owner == id }); i >= 0 && readers[i].Status().Err != nil {
			return readers[i].Status().Err
		}
		if r.Changed != changed {
			moved, changed = time.Now(), r.Changed
		} else if time.Since(moved) >= loadPatience {
			return errStalled
		}
		if time.Since(reported) >= progressInterval {
			reported = time.Now()
			notice(sql.Notice{Code: sql.SuccessfulCompletion, Message: fmt.Sprintf("loading %q: %d rows", r.DisplayName(), r.Rows)})
		}
		select {
		case <-newer:
		case <-ticker.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-e.failed:
			return e.errFailed()
		}
	}
}

// releaseCaptures cleans up upstream after the captured ones among dropped relations.
func (e *Engine) releaseCaptures(before *machine.Version, dropped []catalog.ID, notice func(sql.Notice)) {
	released := map[string]bool{}
	for _, id := range dropped {
		r := before.Relation(id)
		if !pgcapture.Captures(r.Relation) || released[r.Token] {
			continue
		}
		released[r.Token] = true
		if err := registry.Conceal(e.env, r.Relation, e.release(r)); err != nil {
			cause := sql.AsError(err)
			e.config.Log.Warn().Err(err).Str("hint", cause.Hint).Msg("a dropped table has left something upstream")
			if notice != nil {
				notice(sql.Notice{Warning: true, Code: sql.Warning, Message: cause.Message, Hint: cause.Hint})
			}
		}
	}
}

func (e *Engine) release(r *machine.Relation) error {
	e.connectors.captures.placing.Lock()
	defer e.connectors.captures.placing.Unlock()
	var remaining []*pgcapture.Table
	for _, mate := range mates(e.versions.peek(), r) {
		m, err := e.member(mate)
		if err != nil {
			return err
		}
		remaining = append(remaining, m.Table)
	}
	dropped, err := e.member(r)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), upstreamTimeout)
	defer cancel()
	return pgcapture.Release(ctx, dropped, remaining)
}
