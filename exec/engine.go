// Package exec is the engine. One goroutine, the loop, turns commits, DDL and
// source input into epochs: it drafts a record, has package machine compute it,
// and journals it while the next one is drafted. An epoch is published, as an
// immutable version, only once it is synced.
//
// Everything else (queries, transactions, subscriptions, sinks) runs on its
// caller's goroutine against published versions, and never holds the loop up.
// Methods that take a context return its cause when it ends.
package exec

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/rs/zerolog"

	"freshet/checkpoint"
	"freshet/checkpoint/backup"
	"freshet/exec/connector"
	"freshet/exec/intake"
	"freshet/exec/machine"
	"freshet/exec/pgcatalog"
	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/fn"
	"freshet/sql/vec"
	"freshet/state/scratch"
)

// Config describes an engine.
type Config struct {
	DataDir            string
	FilesDir           string
	Workers            int // from 1 to state.Shards
	MemoryBytes        int64
	CheckpointInterval time.Duration
	Backup             backup.Store // nil for none
	Log                zerolog.Logger
	Version            string // of the program

	// These are nil on a single server.
	Cluster Cluster
	Shards  machine.Shards
	Spread  intake.Spread
	Home    checkpoint.Home // in place of DataDir and Backup; the engine closes it

	// So are these zero. Generation grows with each engine of a cluster. Change is
	// why this one starts, which it has been doing since Began.
	Generation uint64
	Change     machine.Change
	Began      time.Time

	FS     vfs.FS           // of the data directory and of file sinks; nil means the real one
	Now    func() time.Time // nil means the real clock
	Limits Limits           // the zero value means DefaultLimits
}

// Limits are bounds that tests make small.
type Limits struct {
	ChangelogBytes int64 // of each updating table and view
	// SinkBytes is the backlog of a sink at which writes to its inputs fail. Its
	// sources pause at a quarter of that.
	SinkBytes    int64
	BackfillRows int   // for each scan and epoch
	HoldBytes    int64 // that a sort or the like keeps in memory; 0 means a share of MemoryBytes
	StateBytes   int64 // the budget of the store, if not MemoryBytes
}

// DefaultLimits are the limits of a server.
var DefaultLimits = Limits{ChangelogBytes: 256 << 20, SinkBytes: 1 << 30, BackfillRows: 64 << 10}

// Engine is safe for concurrent use.
type Engine struct {
	config Config
	env    connector.Env

	dir           checkpoint.Home // the loop's, but for the methods that say otherwise
	restored, new bool
	openedAt      time.Time

	requests chan *request
	wake     chan struct{} // a reader may have news for the loop
	stop     chan struct{}
	stopped  chan struct{}

	versions   versions
	connectors connectors
	lookups    lookups
	progress   signal     // a reader or a sink has moved on
	memory     budget     // of transactions and one-off queries
	naming     sync.Mutex // held by DDL from its checks until it has taken effect
	serials    serials
	spilling   *scratch.Policy
	pgcatalog  pgcatalog.Server

	// refusal is why the last epoch was refused, if it was. Then only requests and
	// ticks try again.
	refusal atomic.Pointer[sql.Error]

	failed   chan struct{}
	failOnce sync.Once
	failure  error
}

// Call is what the engine knows of the statement that it runs.
type Call struct {
	Env    fn.Env // the engine sets Epoch and Canceled
	Notice func(sql.Notice)

	Session pgcatalog.Session // may be nil
	Warned  *Warned           // of the connection; nil means no warnings of inexact views

	// Emit takes the rows that the statement returns. Every weight is 1, and the
	// batch is valid only during the call. It may block.
	Emit func(*vec.Batch) error
	// Abort, if set, ends the statement's context and a blocked Emit, from any goroutine.
	Abort func(cause error)

	Runners *Runners // may be nil
}

// Open recovers a data directory and starts the epoch loop.
func Open(c Config) (*Engine, error) {
	if c.FS == nil {
		c.FS = vfs.Default
	}
	if c.Now == nil {
		c.Now = time.Now
	}
	if c.Limits == (Limits{}) {
		c.Limits = DefaultLimits
	}
	e := &Engine{
		config: c, env: connector.Env{FilesDir: c.FilesDir, DataDir: c.DataDir, Now: c.Now, FS: c.FS},
		requests: make(chan *request, maxEpochRequests), wake: make(chan struct{}, 1),
		stop: make(chan struct{}), stopped: make(chan struct{}), failed: make(chan struct{}),
	}
	e.memory.limit, e.versions.maxPinnedBytes = c.MemoryBytes/2, c.MemoryBytes/4
	if c.Cluster != nil {
		e.env.Reign = &connector.Reign{Generation: c.Generation, Leading: e.Leading}
	}
	e.env.Access = func() *catalog.Access { return e.connectors.catalog.Load().Access() }
	e.connectors.pool = intake.NewPool(c.Workers, min(c.MemoryBytes/epochsInMemory, maxEpochBytes))
	began := cmp.Or(c.Began, time.Now())
	dir, err := e.openHome()
	if err != nil {
		return nil, err
	}
	recovery := machine.Recovery{CheckpointEpoch: dir.Epoch()}
	e.dir, e.openedAt = dir, c.Now()
	e.spilling = e.spillPolicy()
	m, err := recoverMachine(c, dir, func(m *machine.Machine, l checkpoint.Leap) error { return e.leap(m, l, recovery, began) })
	if err != nil {
		_ = dir.Close() // the first error says more
		return nil, fmt.Errorf("recovering %s: %w", c.DataDir, err)
	}
	l := newLoop(e, m)
	unborn := l.unborn()
	e.new = l.latest.Epoch == 0
	recovery.ReplayedEpochs, recovery.Mismatches = int64(l.latest.Epoch-recovery.CheckpointEpoch), m.Mismatches()
	go l.run()
	e.noteRecovery(recovery, began)
	if len(unborn) > 0 {
		c.Log.Info().Int("relations", len(unborn)).Msg("dropping those whose CREATE never returned")
		if err := e.drop(&plan.Drop{Relations: unborn, Cascade: true}, nil); err != nil {
			e.config.Log.Warn().Err(err).Msg("could not drop the views and indexes that were still being created")
		}
	}
	return e, nil
}

func (e *Engine) openHome() (checkpoint.Home, error) {
	c := &e.config
	if c.Home != nil {
		return c.Home, nil
	}
	return checkpoint.Open(checkpoint.Config{
		FS: c.FS, Path: c.DataDir, MemoryBytes: cmp.Or(c.Limits.StateBytes, c.MemoryBytes), Log: c.Log, Fail: e.fail, Backup: c.Backup, Now: c.Now,
	})
}

func recoverMachine(c Config, dir checkpoint.Home, leap func(*machine.Machine, checkpoint.Leap) error) (*machine.Machine, error) {
	began, epochs, writable := time.Now(), 0, true
	m, err := machine.Open(machine.Config{
		Store: dir.Store(), Epoch: dir.Epoch(), Workers: c.Workers, Shards: c.Shards, Log: c.Log, System: systemCatalog(),
		ChangelogBytes: c.Limits.ChangelogBytes, BackfillRows: c.Limits.BackfillRows, HoldBytes: c.EpochHoldBytes(),
	})
	if err != nil {
		return nil, err
	}
	c.Log.Debug().Uint64("epoch", dir.Epoch()).Msg("replaying the journal")
	replay := func(epoch uint64, data []byte) error {
		record, err := machine.DecodeRecord(epoch, data)
		if err != nil {
			return fmt.Errorf("the record of epoch %d: %w", epoch, err)
		}
		epochs++
		started := time.Now()
		if err := m.Replay(record); err != nil {
			return err
		}
		dir.Computed(time.Since(started), c.Workers, data)
		defer dir.Tidy()
		if writable && dir.Overloaded() { // the journal may come from a server with more memory
			writable, err = checkpointNow(m, dir)
		}
		return err
	}
	if err = dir.Restore(replay, func(l checkpoint.Leap) error { return leap(m, l) }); err == nil {
		err = dir.Replay(replay)
	}
	if err == nil && m.Mismatches() > 0 { // another replay might not find them
		_, err = checkpointNow(m, dir)
	}
	if err == nil && epochs > 0 {
		c.Log.Info().Int("epochs", epochs).Dur("took", time.Since(began)).Msg("replayed the journal")
	}
	return m, err
}

// Close stops the engine with a checkpoint. All transactions and subscriptions
// must have ended.
func (e *Engine) Close() error {
	close(e.stop)
	<-e.stopped
	select {
	case <-e.failed:
		return e.failure
	default:
		return nil
	}
}

// Failed is closed when the engine can no longer promise durability. The process
// must then stop; Close returns the cause.
func (e *Engine) Failed() <-chan struct{} { return e.failed }

func (e *Engine) fail(cause error) {
	e.failOnce.Do(func() {
		e.failure = cause
		close(e.failed)
	})
}

func (e *Engine) errFailed() error {
	err := sql.Errorf(sql.IOError, sql.NoPos, "the server is stopping: %v", e.failure)
	if e.config.Cluster != nil { // the code that tells drivers and pools to connect again
		err = sql.Errorf(sql.AdminShutdown, sql.NoPos, "the cluster is recovering: %v", e.failure).WithHint("Connect again.")
	}
	return err.WithDetail("A commit that was under way may or may not have taken effect.")
}

// Catalog returns the newest catalog. The pointer changes only when the catalog does.
func (e *Engine) Catalog() *catalog.Catalog { return e.versions.peek().Catalog }

// nudge tells the loop that a reader has news.
func (e *Engine) nudge() {
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

// waitFor waits until event is closed.
func (e *Engine) waitFor(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-e.failed:
		return e.errFailed()
	}
}
