package intake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/rs/zerolog"

	"freshet/exec/connector"
	"freshet/exec/connector/registry"
	"freshet/sql/catalog"
)

// Station reads pieces for a Reader on another node. It holds nothing that could be
// lost, and refuses a piece at any trouble, which that reader then meets by itself.
// Calls for different partitions may overlap.
type Station struct {
	decoding
	env      connector.Env
	relation *catalog.Relation
	lender   connector.Lender
	err      error // of opening
	sieves   sync.Pool
}

// NewStation does not wait for the outside. A failure to open is the refusal of each piece.
func NewStation(env connector.Env, r *Recipe, pool *Pool, log zerolog.Logger) *Station {
	env.Access = func() *catalog.Access { return &catalog.Access{Secrets: r.Secrets} }
	s := &Station{decoding: decoding{pool: pool, log: log}, env: env, relation: r.Relation}
	s.sieves.New = func() any { return s.layout.newSieve() }
	s.err = s.open(r)
	return s
}

func (s *Station) open(r *Recipe) error {
	source, err := registry.NewSource(s.env, r.Relation)
	if err != nil {
		return err
	}
	if s.layout, err = newLayout(Config{Relation: r.Relation, Columns: r.Columns, Filter: r.Filter, Zone: r.Zone, Output: r.Output}); err != nil {
		return err
	}
	if s.scan, err = source.Open(s.layout.decoded, nil); err != nil {
		return err
	}
	if s.lender, _ = s.scan.(connector.Lender); s.lender == nil {
		return fmt.Errorf("connector %q is read only by the leader", r.Relation.Connector.Name)
	}
	return nil
}

// Read reads one piece.
func (s *Station) Read(ctx context.Context, o Order) Outcome {
	done, err := s.borrow(ctx, o)
	if err != nil && !errors.Is(err, connector.ErrWaiting) {
		return Outcome{Refusal: cmp.Or(registry.Conceal(s.env, s.relation, err).Error(), "it has failed")}
	}
	out := Outcome{
		Slice: done.slice, Receipt: s.lender.Receipt(o.Partition), Watermark: done.times.watermark, Newest: done.times.newest,
		Parts: done.parts, Wasted: done.wasted, Widens: s.layout.widens(),
	}
	if err != nil {
		out.Waiting = registry.Conceal(s.env, s.relation, err).Error()
	}
	return out
}

func (s *Station) borrow(ctx context.Context, o Order) (done piece, err error) {
	if s.err != nil {
		return done, s.err
	}
	if err := s.lender.Borrow(ctx, o.Partition, o.Loan, o.Continues); err != nil {
		return done, err
	}
	select {
	case s.pool.slots <- struct{}{}:
	case <-ctx.Done():
		return done, context.Cause(ctx)
	}
	s.layout.widen(o.Widens)
	done = piece{id: o.Partition, offset: o.Offset, budget: o.Budget}
	s.split(ctx, &done, o.Stretches)
	for i := range done.sieves {
		done.sieves[i] = s.sieves.Get().(*sieve)
		done.sieves[i].begin(o.Name, eventTimes{o.Watermark, o.Newest}, o.Now)
	}
	if s.read(ctx, &done); done.bug != nil {
		return done, done.bug
	}
	for _, used := range done.sieves {
		s.sieves.Put(used)
	}
	return done, done.err
}

// Forget frees what is kept of a partition that is no longer read here.
func (s *Station) Forget(partition string) {
	if s.err == nil {
		s.lender.Forget(partition)
	}
}

// Close follows all other calls.
func (s *Station) Close() {
	if s.scan != nil {
		s.scan.Close()
	}
}
