package exec

import (
	"context"
	"fmt"

	"freshet/exec/deliver"
	"freshet/exec/machine"
	"freshet/sql"
	"freshet/sql/catalog"
)

// Flush waits until sources are read to their present end, and views and sinks
// have all of it. Given a relation, it waits for that one alone. It fails with
// the cause if a part that it waits for is paused, or fails when tried afresh.
func (e *Engine) Flush(ctx context.Context, only *catalog.Relation) error {
	f := &flush{Engine: e, only: only, attempts: map[catalog.ID]uint64{}, tickets: map[*reader]uint64{}}
	concerned := func(view catalog.ID) bool { return f.concerns(e.versions.peek(), view) }
	ctx, stop := e.watchLookups(ctx, concerned)
	defer stop()
	readers, _ := e.connectors.running()
	for _, r := range readers {
		if f.concerns(e.versions.peek(), r.owner) {
			f.tickets[r] = r.Barrier()
		}
	}
	if err := f.until(ctx, f.sourcesAreRead); err != nil {
		return err
	}
	// The slices that were taken last are in an epoch no later than this request's.
	if err := e.submit(&request{run: func(*draft) error { return nil }}); err != nil {
		return err
	}
	if err := e.awaitLookups(ctx, concerned); err != nil {
		return err
	}
	f.read = e.versions.peek()
	if only != nil {
		if _, err := f.read.Usable(only.ID); err != nil {
			return err
		}
	}
	for _, r := range f.read.Relations {
		if err := r.Err(); err != nil && f.concerns(f.read, r.ID) {
			return err
		}
	}
	return f.until(ctx, f.sinksHaveDelivered)
}

type flush struct {
	*Engine
	only     *catalog.Relation
	tickets  map[*reader]uint64
	attempts map[catalog.ID]uint64 // the first of each sink that counts
	read     *machine.Version      // holds all input
}

func (f *flush) concerns(v *machine.Version, id catalog.ID) bool {
	if f.only == nil {
		return true
	}
	target := v.Relation(f.only.ID)
	return target != nil && target.Reads(id)
}

func (f *flush) until(ctx context.Context, done func() (bool, error)) error {
	for {
		moved := f.progress.next()
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := f.waitFor(ctx, moved); err != nil {
			return err
		}
	}
}

func (f *flush) sourcesAreRead() (bool, error) {
	f.followHeirs()
	version := f.versions.peek()
	_, sinks := f.connectors.running()
	for r, ticket := range f.tickets {
		passed, err := r.Passed(ticket)
		refusal := f.refusal.Load()
		_, gone := version.Usable(r.owner)
		switch paused := pauseOf(version.Relation(r.source.ID)); {
		case gone == nil && paused != nil && r.progressIn(version) != nil && !r.progressIn(version).Finished:
			return false, paused
		case gone != nil, passed:
			delete(f.tickets, r)
		case err != nil:
			return false, failing(r.source, err)
		case refusal != nil:
			return false, refusal
		}
		// A paused source would keep the flush waiting without a word.
		if sink := f.connectors.congested(version, r.owner, f.config.Limits.SinkBytes/4); sink != nil && sinks[sink.ID] != nil {
			if _, err := f.hurry(sink, sinks[sink.ID]); err != nil {
				return false, err
			}
		}
	}
	return len(f.tickets) == 0, nil
}

func (f *flush) sinksHaveDelivered() (bool, error) {
	all := true
	_, sinks := f.connectors.running()
	for _, r := range f.read.Relations {
		if sinks[r.ID] == nil || r.Born == 0 || !f.concerns(f.read, r.ID) {
			continue
		}
		delivered, err := f.hurry(r, sinks[r.ID])
		if err != nil {
			return false, err
		}
		all = all && delivered
	}
	return all, nil
}

// hurry reports whether a sink has delivered all that r holds, and urges it on if not.
func (f *flush) hurry(r *machine.Relation, delivery *deliver.Delivery) (bool, error) {
	status := delivery.Status()
	first, hurried := f.attempts[r.ID]
	switch paused := pauseOf(f.versions.peek().Relation(r.ID)); {
	case paused != nil:
		return false, paused
	case max(status.Delivered, r.Delivered) >= r.End():
		return true, nil
	case hurried && status.Err != nil && status.Attempt >= first:
		return false, failing(r.Relation, status.Err)
	}
	if attempt := delivery.Hurry(r.End()); !hurried {
		f.attempts[r.ID] = attempt
	}
	return false, nil
}

func failing(r *catalog.Relation, cause error) error {
	err := sql.AsError(fmt.Errorf("%s %q is failing: %w", r.Kind, r.DisplayName(), cause))
	if err.Code == sql.InternalError {
		err.Code = sql.IOError
	}
	return err
}
