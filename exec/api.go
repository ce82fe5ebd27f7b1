// Package exec is the engine.
package exec

import (
	"context"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/rs/zerolog"

	"freshet/planner/plan"
	"freshet/sql"
	"freshet/sql/catalog"
	"freshet/sql/fn"
	"freshet/sql/vec"
)

// Config describes an engine.
type Config struct {
	DataDir            string
	FilesDir           string
	Workers            int // from 1 to state.Shards
	MemoryBytes        int64
	CheckpointInterval time.Duration
	Log                zerolog.Logger

	FS  vfs.FS           // of the data directory; nil means the real one
	Now func() time.Time // nil means the real clock
}

// Engine is safe for concurrent use.
type Engine struct{}

// Open recovers a data directory and starts the epoch loop.
func Open(c Config) (*Engine, error) { panic("pending") }

// Close stops the engine with a checkpoint. All transactions and subscriptions must have ended.
func (e *Engine) Close() error { panic("pending") }

// Failed is closed when the engine can no longer promise durability. The process must then stop; Close returns the cause.
func (e *Engine) Failed() <-chan struct{} { panic("pending") }

// Catalog returns the newest catalog. The pointer changes only when the catalog does.
func (e *Engine) Catalog() *catalog.Catalog { panic("pending") }

// Call is what the engine knows of the statement that it runs.
type Call struct {
	Env    fn.Env // the engine sets Epoch and Canceled
	Notice func(sql.Notice)

	// Emit takes the rows that the statement returns. Every weight is 1, and the
	// batch is valid only during the call. It may block.
	Emit func(*vec.Batch) error
}

// Define runs a plan.Create, plan.Drop or plan.AdvanceWatermark. It takes effect at once, outside any transaction.
// All methods that take a context return its cause when it ends.
func (e *Engine) Define(ctx context.Context, s plan.Statement, c Call) error { panic("pending") }

// Flush waits until sources are read to their present end, and views and sinks have all of it.
// Given a relation, it waits for that one alone.
func (e *Engine) Flush(ctx context.Context, only *catalog.Relation) error { panic("pending") }

// Checkpoint takes a checkpoint and waits for it.
func (e *Engine) Checkpoint(ctx context.Context) error { panic("pending") }

// Subscribe emits a changelog until ctx ends or Emit fails. It calls idle whenever it is about to wait,
// the first time once it has fixed where it starts and emitted what there is.
func (e *Engine) Subscribe(ctx context.Context, s *plan.Subscribe, c Call, idle func() error) error {
	panic("pending")
}

// Txn is a transaction. It belongs to one goroutine at a time, but a Query that
// is blocked in Emit does not keep other statements from running, or the
// transaction from ending. After a failed write it can only be rolled back.
type Txn struct{}

// Begin starts a transaction. It costs nothing until it is used.
func (e *Engine) Begin() *Txn { panic("pending") }

// RepeatReads makes all later statements read at one epoch.
func (t *Txn) RepeatReads() { panic("pending") }

// Query runs a one-off query.
func (t *Txn) Query(ctx context.Context, q *plan.Query, c Call) error { panic("pending") }

// Write runs an INSERT, UPDATE or DELETE, and returns the number of rows.
func (t *Txn) Write(ctx context.Context, w *plan.Write, c Call) (int64, error) { panic("pending") }

// Copy inserts the batches that read hands to its argument, and returns the number of rows.
func (t *Txn) Copy(ctx context.Context, p *plan.CopyIn, c Call, read func(emit func(*vec.Batch) error) error) (int64, error) {
	panic("pending")
}

// Commit ends the transaction, and returns when its writes are durable and visible. It returns
// how many inserted rows were rejected for their event time, and sends a warning about them.
func (t *Txn) Commit(ctx context.Context, notice func(sql.Notice)) (rejected int64, err error) {
	panic("pending")
}

// Rollback ends the transaction, unless it has ended.
func (t *Txn) Rollback() { panic("pending") }

// WriteAlone runs a write that is a whole transaction, and commits it. It never fails with 40001.
// The count leaves out rows that were rejected.
func (e *Engine) WriteAlone(ctx context.Context, w *plan.Write, c Call) (int64, error) {
	panic("pending")
}
