// Package op holds the operators. An operator is synchronous, belongs to one
// worker, holds no lock, and keeps all durable data in state tables: a new
// instance over the same tables, with any number of workers, goes on where the
// old one stopped.
//
// Every operator obeys the law that its accumulated output equals its query
// over its accumulated input, however the input is cut into batches and epochs
// and in whatever order an epoch's rows come. A retraction may come before the
// insertion that it cancels in the same epoch. An operator retracts exactly the
// rows that it emitted, and never one that it emitted in the same epoch unless
// its input did so. In a one-off query, therefore, nothing is retracted.
package op

import (
	"errors"
	"fmt"
	"slices"

	"freshet/exec/audit"
	"freshet/exec/op/expiry"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/fn"
	"freshet/sql/types"
	"freshet/sql/vec"
	"freshet/state"
	"freshet/state/scratch"
)

// Operator is one worker's instance of a plan node.
type Operator interface {
	// Push applies changes to one input. The batch is not empty, is valid only
	// during the call, and must not be changed.
	Push(input int, in *vec.Batch, out Emitter) error

	// EndEpoch follows all of an epoch's input. It emits the epoch's net changes
	// and whatever the new watermarks complete.
	EndEpoch(out Emitter) error
}

// Emitter takes an operator's output, in batches of about vec.BatchRows at most.
// It ignores an empty batch, and does not keep or change any.
type Emitter func(*vec.Batch) error

// ErrSatisfied is returned by an operator of a one-off query that needs no more
// input, such as a LIMIT that is reached. Operators pass it on like any error.
var ErrSatisfied = errors.New("no more input is needed")

// Epoch is what an operator knows of the running epoch.
type Epoch struct {
	First bool // the first epoch of the view's life, or a one-off query's only one

	Number uint64 // only set for a Waiter

	// Before and After are the watermarks of each column of each input, as the
	// last epoch left them and as this one will. An epoch's rows precede its
	// watermark: they are at or above Before.
	Before, After [][]types.EventTime

	// Clock is the journaled time of the epoch in a view. It never goes back.
	Clock types.EventTime
	TTL   expiry.Time // only in a view that has one

	// KnownFrom, if set, is the time before which a temporal join may lack whole keys.
	KnownFrom *types.EventTime
}

// Findings is what an operator of a view tells the engine, besides its rows.
type Findings struct {
	// Due is the earliest Clock at which an epoch has work without any input, or
	// EndOfTime. An operator lowers it in every EndEpoch.
	Due types.EventTime
	// PartialHistory says that a row asked for a time before all that is known.
	PartialHistory bool

	audit.Findings // revived keys, missed matches, and whether keys are only sampled
}

// Add adds those of another worker.
func (f *Findings) Add(other *Findings) {
	f.Due, f.PartialHistory = min(f.Due, other.Due), f.PartialHistory || other.PartialHistory
	f.Merge(other.Findings)
	for i, count := range other.ByOperator {
		if i == len(f.ByOperator) {
			f.ByOperator = append(f.ByOperator, 0)
		}
		f.ByOperator[i] += count
	}
}

// Config is what an operator is built from.
type Config struct {
	Node   *plan.Node
	Inputs []*plan.Node
	Owner  state.Owner
	Env    *fn.Env
	Epoch  *Epoch // updated in place before each epoch

	Findings *Findings // of the worker, for this epoch

	// Store holds the operator's tables. Table i of Node.State is Tables[i].
	Store  *state.Store
	Tables []state.TableID

	// RowError reports that a row is left out because an expression failed on it.
	// The row's weight counts, so its retraction withdraws the report. A one-off
	// query returns err, and the operator stops.
	RowError func(in *vec.Batch, row int, err error) error

	// Forget takes the retractions of final rows that leave the result in silence.
	Forget Emitter

	// Cull, unless nil, tells which rows the operator need not emit.
	Cull *Cull

	// Reserve accounts for memory that an operator of a one-off query holds
	// outside Store. It fails with 53200 beyond the query's budget.
	Reserve func(bytes int) error

	// Ended is only set in a one-off query. It reports whether an input has
	// emitted all of its rows.
	Ended func(input int) bool

	// Space, if set, takes what an operator of a one-off query has no memory for.
	Space *scratch.Space
}

// New returns the operator of a node that is neither a Scan nor an Exchange,
// which the runner provides.
func New(c Config) (Operator, error) {
	if c.Space != nil {
		return newSpilling(c)
	}
	return newInMemory(c)
}

func newInMemory(c Config) (Operator, error) {
	switch n := c.Node; {
	case n.Expire != nil:
		return newExpireResults(c), nil
	case n.Expiry.Micros > 0:
		return newExpiring(c)
	case n.Values != nil:
		return &values{Config: c}, nil
	case n.Filter != nil:
		return newFilter(c)
	case n.Project != nil:
		return newProject(c)
	case n.Union != nil:
		return union{}, nil
	case n.Windows != nil:
		return newWindows(c), nil
	case n.Combine != nil:
		return newCombine(c)
	case n.Aggregate != nil && n.Aggregate.Window == nil:
		return newAggregate(c)
	case n.Aggregate != nil && n.Aggregate.Window.Session:
		return newSessionAggregate(c)
	case n.Aggregate != nil:
		return newWindowAggregate(c)
	case n.Distinct != nil:
		return newDistinct(c)
	case n.Sort != nil:
		return newSort(c), nil
	case n.Series != nil:
		return newSeries(c)
	case n.Join != nil:
		return newJoin(c)
	case n.IntervalJoin != nil:
		return newIntervalJoin(c, n.IntervalJoin)
	case n.TemporalJoin != nil:
		return newTemporalJoin(c, n.TemporalJoin)
	case n.AsksOutside():
		return newExternalLookup(c, n.LookupJoin)
	case n.LookupJoin != nil:
		return newLookupJoin(c, n.LookupJoin)
	case n.TemporalFilter != nil:
		return newTemporalFilter(c, n.TemporalFilter)
	case n.TopN != nil:
		return newTopN(c)
	case n.Over != nil:
		return newOver(c)
	case n.Sessions != nil:
		return newSessions(c)
	case n.Hold != nil:
		return newHold(c)
	case n.Arrival != nil:
		return newArrival(c), nil
	case n.First != nil:
		return newFirstRows(c)
	}
	return nil, errors.New("the plan has a node that no operator runs")
}

// table returns the state table that the node lists under a name.
func (c *Config) table(name string) (state.TableID, error) {
	for i, s := range c.Node.State {
		if s.Name == name {
			return c.Tables[i], nil
		}
	}
	return state.TableID{}, fmt.Errorf("the plan lacks the state table %q", name)
}

// tables is table for several names.
func (c *Config) tables(names ...string) (ids []state.TableID, err error) {
	ids = make([]state.TableID, len(names))
	for i := 0; i < len(names) && err == nil; i++ {
		ids[i], err = c.table(names[i])
	}
	return ids, err
}

// report hands each of the failed rows of in to RowError.
func (c *Config) report(in *vec.Batch, failed []fn.RowError) error {
	for _, f := range failed {
		if err := c.RowError(in, f.Row, f.Err); err != nil {
			return err
		}
	}
	return nil
}

// interrupted returns an error if the statement should stop.
func (c *Config) interrupted() error {
	select {
	case <-c.Env.Canceled:
		return sql.Errorf(sql.QueryCanceled, sql.NoPos, "canceling statement due to user request")
	default:
		return nil
	}
}

// stateless is the EndEpoch of an operator that holds nothing back.
type stateless struct{}

func (stateless) EndEpoch(Emitter) error { return nil }

// reservation is the most memory that an operator has asked for.
type reservation int

// cover extends r to at least bytes.
func (r *reservation) cover(c *Config, bytes int) error {
	more := bytes - int(*r)
	if more <= 0 || c.Reserve == nil {
		return nil
	}
	*r = reservation(bytes)
	return c.Reserve(more)
}

// flush emits b and empties it.
func flush(b *vec.Batch, out Emitter) error {
	err := out(b)
	b.Reset()
	return err
}

// survivors appends to dst the rows below n that are not among failed, which is
// in row order.
func survivors(dst []uint32, n int, failed []fn.RowError) []uint32 {
	for i := range n {
		if len(failed) > 0 && failed[0].Row == i {
			failed = failed[1:]
			continue
		}
		dst = append(dst, uint32(i))
	}
	return dst
}

// repeat appends n copies of value.
func repeat(dst []int64, value int64, n int) []int64 {
	base := len(dst)
	dst = slices.Grow(dst, n)[:base+n]
	for i := base; i < len(dst); i++ {
		dst[i] = value
	}
	return dst
}
