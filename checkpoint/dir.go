// Package checkpoint makes epochs durable. It owns the data directory: the
// journal of every epoch since the last checkpoint, and the store that holds
// that checkpoint.
//
//	FORMAT      the version of this layout
//	LOCK        held by the server
//	journal/    segments, whose format package journal draws
//	state/      Pebble, written only by one atomic ingest for each checkpoint
//
// Named checkpoints, backups and restores add:
//
//	checkpoints/  for each name, hard links to the files of state/ as they were
//	BACKUP        which backup the directory belongs to
//	outbox/       likewise links, to the checkpoint that is being uploaded
//	fetching/     likewise links, to the files that are still in the backup only
//	restore/      what the first start after a restore has to replay
//
// An epoch is synced in the journal before a checkpoint of it is ingested, and a
// segment is deleted only after that. So at any moment the store and the journal
// together hold every epoch that was reported as durable.
//
// # Crash tests
//
// Every file operation goes through Config.FS. To cut the power, open a directory
// on vfs.NewCrashableMem, take a CrashClone at any moment, and open the clone; the
// first Dir can go on or be closed. Wrapping the file system with errorfs gives
// a hook before each write and sync, in which to clone or to fail. Nothing here
// starts a checkpoint by itself, so a test decides when they happen.
package checkpoint

import (
	"errors"
	"io"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/rs/zerolog"

	"freshet/checkpoint/backup"
	"freshet/checkpoint/journal"
	"freshet/state"
)

// Config describes a data directory.
type Config struct {
	FS          vfs.FS // the real one if nil
	Path        string
	MemoryBytes int64 // the budget of the store; 1 GiB if zero
	Log         zerolog.Logger

	Backup         backup.Store     // nil for none
	BackupInterval time.Duration    // backup.DefaultInterval if zero
	Now            func() time.Time // the real clock if nil

	// Fail is called, from any goroutine, when durability can no longer be
	// promised. Nothing is reported as synced afterwards, and Close still returns.
	Fail func(error)
}

// ErrDiskFull says that the journal cannot grow.
var ErrDiskFull = journal.ErrDiskFull

const defaultMemoryBytes = 1 << 30

// Dir is an open data directory. One goroutine, the one that runs epochs, calls
// its methods.
type Dir struct {
	config  Config
	lock    io.Closer
	store   *state.Store
	journal *journal.Journal

	shelf    *Shelf
	backup   *backup.Writer  // nil without one
	fetcher  *backup.Fetcher // nil if all files were here at the start
	plan     *restorePlan    // nil unless Restore has work
	restored uint64          // how far Restore has come

	running *attempt
	debt    Debt
}

// attempt is a checkpoint between Begin and Finish.
type attempt struct {
	checkpoint *state.Checkpoint
	ended      chan struct{}
	result     Result
}

func (c Config) withDefaults() Config {
	if c.FS == nil {
		c.FS = vfs.Default
	}
	if c.Now == nil {
		c.Now = time.Now
	}
	if c.MemoryBytes <= 0 {
		c.MemoryBytes = defaultMemoryBytes
	}
	return c
}

// Open creates or opens a data directory and locks it against other servers. A
// new one starts from its backup, if that holds anything.
func Open(c Config) (*Dir, error) {
	d := &Dir{config: c.withDefaults(), debt: NewDebt(time.Now())}
	setUp, err := d.config.setUp()
	if err == nil {
		d.lock, err = d.config.claim(setUp)
	}
	if err != nil {
		return nil, err
	}
	if err := d.open(&journal.Failure{Report: c.Fail}); err != nil {
		return nil, errors.Join(err, d.closeStore())
	}
	return d, nil
}

func (d *Dir) open(failure *journal.Failure) (err error) {
	if err := d.openFetcher(failure.Set); err != nil {
		return err
	}
	if d.plan, err = d.config.probe(); err != nil {
		return err
	}
	if d.store, err = state.Open(d.config.storeConfig(failure.Set)); err != nil {
		return err
	}
	if d.shelf, err = openShelf(d.config, d.store); err != nil {
		return err
	}
	checkpoint, err := d.openPlan()
	if err := errors.Join(err, d.openBackup()); err != nil {
		return err
	}
	d.journal, err = journal.Open(d.config.journalConfig(failure), checkpoint)
	return err
}

// Store returns the store, which holds the last checkpoint at first.
func (d *Dir) Store() *state.Store { return d.store }

// Epoch returns the epoch of the last complete checkpoint, or 0.
func (d *Dir) Epoch() uint64 { return d.store.Epoch() }

// Replay calls apply for the record of each epoch after the last checkpoint, in
// order. Apply may keep the record. Replay is called once, before any Append,
// and what it has replayed is durable when it returns. Then the backup starts.
func (d *Dir) Replay(apply func(epoch uint64, record []byte) error) error {
	if d.backup == nil {
		return d.journal.Replay(apply)
	}
	err := d.journal.Replay(func(epoch uint64, record []byte) error {
		d.backup.Add(epoch, record)
		return apply(epoch, record)
	})
	if err == nil {
		err = d.backup.Start(d.journal.Last())
	}
	if err == nil && d.fetcher != nil {
		d.fetcher.Warm()
	}
	return err
}

// Reserve makes sure that a record of that size can be appended. It returns
// ErrDiskFull if not, and may be tried again.
func (d *Dir) Reserve(recordBytes int) error { return d.journal.Reserve(recordBytes) }

// Append journals the next epoch, whose record is the concatenation of parts.
// It returns at once, unless too many bytes wait for the disk. Records that wait
// together share a sync. Then done is called for each, in order and on another
// goroutine, with nil if the record is durable; until then parts must not change.
func (d *Dir) Append(epoch uint64, parts [][]byte, done func(error)) {
	if d.backup == nil {
		d.journal.Append(epoch, parts, done)
		return
	}
	d.journal.Append(epoch, parts, func(err error) {
		if err == nil {
			d.backup.Add(epoch, parts...)
		}
		done(err)
	})
}

// Overloaded reports whether so much memory is dirty or in flight that intake
// should wait for the running checkpoint.
func (d *Dir) Overloaded() bool { return d.store.Overloaded() }

// Result describes a checkpoint that has ended.
type Result struct {
	Epoch      uint64
	Duration   time.Duration
	NewBytes   int64
	TotalBytes int64
	Err        error // if set, the changes stay in memory for the next checkpoint
}

// Begin starts a checkpoint of the store, which is as the last appended epoch
// left it. It copies what is dirty, and does the rest in the background. The
// channel is closed when that has ended, and Finish must then be called before
// the next Begin.
func (d *Dir) Begin() <-chan struct{} {
	if d.running != nil {
		panic("checkpoint: Begin before the last checkpoint's Finish")
	}
	start, epoch := time.Now(), d.last()
	synced := d.journal.Cut()
	a := &attempt{checkpoint: d.store.Begin(epoch), ended: make(chan struct{}), result: Result{Epoch: epoch}}
	d.running = a
	d.debt.Begin(start, time.Since(start))
	d.config.Log.Debug().Uint64("epoch", epoch).Msg("writing a checkpoint")
	go func() {
		defer close(a.ended)
		if a.result.NewBytes, a.result.Err = a.checkpoint.Write(synced); a.result.Err == nil {
			d.journal.Release(epoch)
			if d.backup != nil {
				d.backup.Changed()
			}
		}
		a.result.Duration = time.Since(start)
		d.config.Log.Debug().Uint64("epoch", epoch).Err(a.result.Err).Msg("the checkpoint has ended")
	}()
	return a.ended
}

// Finish ends a checkpoint between two epochs: the store starts to read what
// was ingested, and frees what it no longer needs to hold.
func (d *Dir) Finish() Result {
	a := d.running
	<-a.ended
	d.store.Finish(a.checkpoint)
	if d.running = nil; a.result.Err == nil {
		d.debt.Pay(a.result.Duration)
	}
	a.result.TotalBytes = d.store.DiskBytes()
	return a.result
}

// Tidy evicts clean state if the store is over its budget, and reclaims the
// memory of dead entries. It is called between epochs, and is cheap when there
// is nothing to do.
func (d *Dir) Tidy() { d.store.Tidy() }

// Close waits for the journal and a running checkpoint, and unlocks the
// directory. All snapshots must have been released.
func (d *Dir) Close() error {
	if d.running != nil {
		<-d.running.ended
	}
	err := d.journal.Close()
	if d.backup != nil {
		d.backup.Close()
	}
	return errors.Join(err, d.closeStore())
}

func (d *Dir) closeStore() (err error) {
	if d.fetcher != nil {
		d.fetcher.Close()
	}
	if d.store != nil {
		err = d.store.Close()
	}
	return errors.Join(err, d.lock.Close())
}
