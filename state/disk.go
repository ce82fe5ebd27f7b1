package state

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/rs/zerolog"

	"freshet/state/durable"
	"freshet/state/scratch"
)

// Config describes a store on disk.
type Config struct {
	FS          vfs.FS
	Path        string
	Create      bool          // make an empty store if there is none
	MemoryBytes int64         // for the tables and Pebble's block cache together
	Cache       *pebble.Cache // if set, a block cache that several stores share
	Uploaded    bool          // each file that a compaction writes will be sent elsewhere
	Log         zerolog.Logger

	// Fail is called at most once, from any goroutine, when the store is damaged
	// or the state of its files is unknown. It writes nothing afterwards.
	Fail func(error)
}

const (
	// retryDelay spaces out compactions that fail, which Pebble retries at once.
	retryDelay = time.Second

	minBlockCacheBytes = 4 << 20

	// Every second checkpoint can rewrite the whole level below level 0, however little
	// it adds. A small one costs more levels, and leaves the bulk of the files alone.
	uploadedBaseBytes = 512 << 10
)

// disk is Pebble, set up so that an ingest is its only write.
type disk struct {
	config      Config
	fs          vfs.FS
	db          *pebble.DB
	options     *pebble.Options
	stagingPath string // holds a checkpoint's files until they are ingested
	scratch     *scratch.Dir

	rush      rush
	ingesting sync.Mutex // keeps Link from falling between two checkpoints

	failed  atomic.Pointer[error]
	stopped chan struct{} // closed once failed is set
	backOff atomic.Bool
	closing chan struct{}

	opening atomic.Bool

	throttled      atomic.Bool
	throttledNanos atomic.Int64
}

// Open opens the store in a directory. It holds the last checkpoint.
func Open(c Config) (*Store, error) {
	s := &Store{current: 1, budget: budget{totalBytes: c.MemoryBytes}}
	d := &disk{config: c, stagingPath: c.FS.PathJoin(c.Path, "staging"), closing: make(chan struct{}), stopped: make(chan struct{})}
	d.fs = errorfs.Wrap(c.FS, errorfs.InjectorFunc(d.admit))
	cacheBytes := BlockCacheBytes(c.MemoryBytes)
	if c.Cache != nil {
		cacheBytes = c.Cache.MaxSize()
	}
	d.options = d.pebbleOptions(cacheBytes)
	err := d.open()
	if err != nil {
		return nil, fmt.Errorf("open the state store %s: %w", c.Path, err)
	}
	s.disk, s.base = d, newBase(d.db)
	if s.epoch, err = d.start(); err != nil {
		return nil, errors.Join(fmt.Errorf("open the state store %s: %w", c.Path, err), s.Close())
	}
	return s, nil
}

// open opens Pebble. If that cannot write its manifest it retries for ever, with
// no way to cancel it. It is then left behind, where admit keeps it from writing.
func (d *disk) open() error {
	// On a full disk, an unfinished checkpoint may hold the space that is needed.
	if err := d.fs.RemoveAll(d.stagingPath); err != nil {
		return err
	}
	var err error
	if d.scratch, err = scratch.Open(d.config.FS, d.fs.PathJoin(d.config.Path, "scratch")); err != nil {
		return err
	}
	opened := make(chan error, 1)
	go func() {
		var err error
		d.opening.Store(true)
		d.db, err = pebble.Open(d.config.Path, d.options)
		d.opening.Store(false)
		opened <- err
	}()
	select {
	case err := <-opened:
		return err
	case <-d.stopped:
		return d.failure()
	}
}

func (d *disk) pebbleOptions(cacheBytes int64) *pebble.Options {
	o := &pebble.Options{
		FS:                 d.fs,
		Comparer:           comparer,
		ErrorIfNotExists:   !d.config.Create,
		FormatMajorVersion: pebble.FormatValueSeparation,
		DisableWAL:         true,
		MemTableSize:       256 << 10, // it stays empty
		Cache:              d.config.Cache,
		CacheSize:          max(cacheBytes, minBlockCacheBytes),
		Logger:             pebbleLogger{d},
		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) {
				if errors.Is(err, errInterrupted) || errors.Is(err, context.Canceled) { // as a fetch is at a close
					return
				}
				d.backOff.Store(true)
				d.config.Log.Warn().Err(err).Msg("background work of the state store failed and will be retried")
			},
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				d.fail(fmt.Errorf("file %s is damaged: %w", info.Path, info.Details))
			},
		},
	}
	o.Experimental.DisableIngestAsFlushable = func() bool { return true }
	o.MaxManifestFileSize = 256 << 10                   // each Link copies it
	o.LBaseMaxBytes = max(d.config.MemoryBytes, 64<<20) // about what level 0 gathers from a few checkpoints
	if d.config.Uploaded {
		o.LBaseMaxBytes = uploadedBaseBytes
	}
	fileBytes := compactedFileBytes(o.CacheSize)
	o.TargetFileSizes[0] = min(8<<20, fileBytes)
	for level := range o.Levels {
		o.Levels[level].FilterPolicy = bloom.FilterPolicy(10)
		o.Levels[level].BlockSize = 8 << 10
		o.Levels[level].IndexBlockSize = 128 << 10
		if level > 0 {
			o.TargetFileSizes[level] = min(2*o.TargetFileSizes[level-1], fileBytes)
		}
	}
	o.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	o.EnsureDefaults()
	return o
}

// start prepares for the next checkpoint, and returns the epoch of the last.
func (d *disk) start() (epoch uint64, err error) {
	if err := d.fs.MkdirAll(d.stagingPath, 0o700); err != nil {
		return 0, err
	}
	record, closer, err := d.db.Get(epochKey)
	if errors.Is(err, pebble.ErrNotFound) {
		return 0, d.failure()
	} else if err != nil {
		return 0, err
	}
	defer closer.Close()
	return decodeEpoch(record)
}

// admit stands before every file operation of the store.
//
// After a failed write to its manifest Pebble expects the process to die. If it
// went on, it would delete files that the manifest may name. So nothing is
// written after a failure, and the next start finds one checkpoint or the other.
func (d *disk) admit(op errorfs.Op) error {
	d.awaitCalm(op)
	if d.interrupts(op) {
		return errInterrupted
	}
	if op.Kind == errorfs.OpCreate && d.backOff.Swap(false) {
		d.pause(retryDelay)
	}
	// Pebble panics if it cannot sync its directory, and letting it does no harm.
	harmless := op.Kind.ReadOrWrite() == errorfs.OpIsRead || op.Kind == errorfs.OpFileClose || op.Path == d.config.Path
	if err := d.failure(); err != nil && !harmless {
		return err
	}
	// Pebble points a marker file at a new manifest without syncing the directory
	// in between, so a power cut could keep the marker and lose the manifest.
	if op.Kind == errorfs.OpCreate && strings.HasPrefix(d.config.FS.PathBase(op.Path), "marker.") {
		return durable.SyncDir(d.config.FS, d.config.Path)
	}
	return nil
}

func (d *disk) pause(delay time.Duration) {
	select {
	case <-time.After(delay):
	case <-d.closing:
	}
}

func (d *disk) fail(err error) {
	err = fmt.Errorf("state store %s: %w", d.config.Path, err)
	if !d.failed.CompareAndSwap(nil, &err) {
		return
	}
	if d.config.Fail != nil {
		d.config.Fail(err)
	}
	close(d.stopped)
}

func (d *disk) failure() error {
	if err := d.failed.Load(); err != nil {
		return *err
	}
	return nil
}

// estimateBytes returns 0 if Pebble cannot tell.
func (d *disk) estimateBytes(s span) int64 {
	size, _ := d.db.EstimateDiskUsage(s.from, s.to)
	return int64(size)
}

// DiskBytes returns the size of the files that make up the last checkpoint.
func (s *Store) DiskBytes() int64 {
	if s.disk == nil {
		return 0
	}
	return s.disk.db.Metrics().Total().TablesSize
}

// Close closes the store, and loses the changes since the last checkpoint. No
// checkpoint may be writing, and all snapshots must have been released.
func (s *Store) Close() error {
	if s.disk == nil {
		return nil
	}
	s.closeBase()
	s.removeSpillFiles(s.current)
	close(s.disk.closing)
	if err := s.disk.db.Close(); err != nil {
		return fmt.Errorf("close the state store %s: %w", s.disk.config.Path, err)
	}
	return nil
}

type pebbleLogger struct{ disk *disk }

func (l pebbleLogger) Infof(format string, args ...any) {
	l.disk.config.Log.Debug().Msgf(format, args...)
}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.disk.config.Log.Warn().Msgf(format, args...)
}

func (l pebbleLogger) Fatalf(format string, args ...any) { l.disk.fail(fmt.Errorf(format, args...)) }
